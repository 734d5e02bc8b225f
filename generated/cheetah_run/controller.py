"""Controller for playground:CheetahRun (mjx physics). Call it every 0.01 s.

Equations:
    common_tanh = tanh(
        -4.7 * fshin_qvel
        - 560 * rooty_qpos
        - 3.7 * fthigh_qvel
        + 70 * rootz_qvel
        - 17 * rooty_qvel
        - 60 * bfoot_qpos
        + 1300 * (rootz_qpos + 0.07)
        - 44 * fthigh_qpos
    )
    bthigh_sum = (
        -3.4 * fthigh_qpos
        + 2.5 * bshin_qpos
        + 1.2 * rootz_qvel
        + 32 * (rootz_qpos + 0.1)
        - 0.036 * fthigh_qvel
        + 0.8 * bthigh_qpos
        + 0.14 * rootx_qvel
    )
    bthigh = tanh(
        common_tanh * bthigh_sum
        + 4.2 * (fthigh_qpos + 0.54)
        - 0.5 * rooty_qvel
        - 1.5 * rootz_qvel
        - 7.6 * rooty_qpos
        - 0.057 * bshin_qvel
        + 0.15 * rootx_qvel
        - 0.02 * bthigh_qvel
    )
    bshin_sum = (
        -5.6 * bshin_qpos
        - 4.4 * bthigh_qpos
        - 2 * bfoot_qpos
        - 10 * rooty_qpos
        - 0.04 * bfoot_qvel
        + 0.2 * rooty_qvel
        + 0.11 * ffoot_qvel
        - 0.023 * fshin_qvel
        - 0.44 * fthigh_qpos
        - 8.4 * rootz_qpos
        + 0.018 * bshin_qvel
        - 0.57 * ffoot_qpos
        - 0.032 * rootx_qvel
    )
    bshin = tanh(
        -8 * bthigh_qpos
        - 8.6 * bshin_qpos
        - 0.18 * bthigh_qvel
        - 0.23 * bshin_qvel
        + 0.13 * fthigh_qvel
        - 2.4 * bfoot_qpos
        + common_tanh * bshin_sum
        - 46 * (rootz_qpos + 0.046)
        - 11 * rooty_qpos
        + 0.046 * fshin_qvel
        + 0.14 * rooty_qvel
        - 0.017 * bfoot_qvel
        - 0.06 * ffoot_qvel
    )
    bfoot_sum = (
        2.7 * bthigh_qpos
        + 1.8 * fshin_qpos
        + 0.16 * ffoot_qvel
        + 0.27 * rootx_qvel
        - (fthigh_qpos + 0.4)
        + 0.16 * rooty_qvel
        + 0.023 * bthigh_qvel
    )
    bfoot = tanh(
        common_tanh * bfoot_sum
        + 0.085 * bthigh_qvel
        - 1.3 * fshin_qpos
        + fthigh_qpos
    )
    fthigh_sum = (
        5.5 * bthigh_qpos
        + 0.08 * bthigh_qvel
        - 0.23 * ffoot_qvel
        + 0.044 * fthigh_qvel
        + 0.8 * bfoot_qpos
        + 0.037 * bshin_qvel
        - 2 * ffoot_qpos
        - 0.12 * rootx_qvel
        + 10 * rootz_qpos
    )
    fthigh = tanh(
        common_tanh * fthigh_sum
        + 6 * fshin_qpos
        - 2 * bfoot_qpos
        + 10 * rooty_qpos
        - 0.04 * bthigh_qvel
        - 3.5 * ffoot_qpos
        - 18 * (rootz_qpos + 0.05)
    )
    fshin_sum = (
        0.09 * bfoot_qvel
        - 2.9 * fthigh_qpos
        - 1.7 * fshin_qpos
        - 0.25 * rooty_qvel
        + 0.05 * fthigh_qvel
        + 6.4 * rootz_qpos
        - 3.9
    )
    fshin = tanh(
        common_tanh * fshin_sum
        - 5.6 * bthigh_qpos
        - 0.19 * bthigh_qvel
        - 0.12 * fthigh_qvel
        + 2.3 * fthigh_qpos
        - 0.054 * bfoot_qvel
        - 1.2 * rootz_qvel
        - 0.064 * bshin_qvel
        + 2.7 * ffoot_qpos
        - 0.03 * rootx_qvel
    )
    ffoot = tanh(common_tanh * (0.47 * rootz_qvel) + 4)

How to read them:
    Arithmetic is float32, in the order written.
    An action that comes out as NaN becomes 0.
    A reading that is not finite gives every action its rest.

Observations:
    index  name         unit   used
    0      rootz_qpos   m      yes
    1      rooty_qpos   rad    yes
    2      bthigh_qpos  rad    yes
    3      bshin_qpos   rad    yes
    4      bfoot_qpos   rad    yes
    5      fthigh_qpos  rad    yes
    6      fshin_qpos   rad    yes
    7      ffoot_qpos   rad    yes
    8      rootx_qvel   m/s    yes
    9      rootz_qvel   m/s    yes
    10     rooty_qvel   rad/s  yes
    11     bthigh_qvel  rad/s  yes
    12     bshin_qvel   rad/s  yes
    13     bfoot_qvel   rad/s  yes
    14     fthigh_qvel  rad/s  yes
    15     fshin_qvel   rad/s  yes
    16     ffoot_qvel   rad/s  yes

Actions:
    index  name    range
    0      bthigh  -1 to 1
    1      bshin   -1 to 1
    2      bfoot   -1 to 1
    3      fthigh  -1 to 1
    4      fshin   -1 to 1
    5      ffoot   -1 to 1

Frames, zeros and gears:
    rootz_qpos: relative to the parent body along (0, 0, 1), and 0 in the model's
        own pose.
    rooty_qpos, bthigh_qpos, bshin_qpos, bfoot_qpos, fthigh_qpos, fshin_qpos,
        ffoot_qpos: relative to the parent body about (0, 1, 0), and 0 in the
        model's own pose.
    rootx_qvel: relative to the parent body along (1, 0, 0).
    rootz_qvel: relative to the parent body along (0, 0, 1).
    rooty_qvel, bthigh_qvel, bshin_qvel, bfoot_qvel, fthigh_qvel, fshin_qvel,
        ffoot_qvel: relative to the parent body about (0, 1, 0).
    bthigh: 1 gives 120 N m at the joint.
    bshin, fthigh: 1 gives 90 N m at the joint.
    bfoot, fshin: 1 gives 60 N m at the joint.
    ffoot: 1 gives 30 N m at the joint.

Mean return 869.0 over 100 held-out episodes; the zero-action baseline scores 0.1.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
It holds up to 0 ms of delay; mass from 0.646x to 1.12x; strength from 0.95x to
    1.28x; friction from 0.312x to 1.25x, each with the other trained conditions at
    their worst. A factor scales all bodies or all motors alike.

Generated by gpcompile from policy sha256:bdf1d91d72354323; regenerate, do not edit.
"""

import jax.numpy as jnp


def control_law(
    rootz_qpos, rooty_qpos, bthigh_qpos, bshin_qpos, bfoot_qpos, fthigh_qpos, fshin_qpos,
    ffoot_qpos, rootx_qvel, rootz_qvel, rooty_qvel, bthigh_qvel, bshin_qvel, bfoot_qvel,
    fthigh_qvel, fshin_qvel, ffoot_qvel,
):
    """Return the actions before any check or clipping. Call act, which calls this."""
    common_tanh = jnp.tanh(
        -4.7 * fshin_qvel
        - 560.0 * rooty_qpos
        - 3.7 * fthigh_qvel
        + 70.0 * rootz_qvel
        - 17.0 * rooty_qvel
        - 60.0 * bfoot_qpos
        + 1300.0 * (rootz_qpos + 0.07)
        - 44.0 * fthigh_qpos
    )
    bthigh_sum = (
        -3.4 * fthigh_qpos
        + 2.5 * bshin_qpos
        + 1.2 * rootz_qvel
        + 32.0 * (rootz_qpos + 0.1)
        - 0.036 * fthigh_qvel
        + 0.8 * bthigh_qpos
        + 0.14 * rootx_qvel
    )
    bthigh = jnp.tanh(
        common_tanh * bthigh_sum
        + 4.2 * (fthigh_qpos + 0.54)
        - 0.5 * rooty_qvel
        - 1.5 * rootz_qvel
        - 7.6 * rooty_qpos
        - 0.057 * bshin_qvel
        + 0.15 * rootx_qvel
        - 0.02 * bthigh_qvel
    )
    bshin_sum = (
        -5.6 * bshin_qpos
        - 4.4 * bthigh_qpos
        - 2.0 * bfoot_qpos
        - 10.0 * rooty_qpos
        - 0.04 * bfoot_qvel
        + 0.2 * rooty_qvel
        + 0.11 * ffoot_qvel
        - 0.023 * fshin_qvel
        - 0.44 * fthigh_qpos
        - 8.4 * rootz_qpos
        + 0.018 * bshin_qvel
        - 0.57 * ffoot_qpos
        - 0.032 * rootx_qvel
    )
    bshin = jnp.tanh(
        -8.0 * bthigh_qpos
        - 8.6 * bshin_qpos
        - 0.18 * bthigh_qvel
        - 0.23 * bshin_qvel
        + 0.13 * fthigh_qvel
        - 2.4 * bfoot_qpos
        + common_tanh * bshin_sum
        - 46.0 * (rootz_qpos + 0.046)
        - 11.0 * rooty_qpos
        + 0.046 * fshin_qvel
        + 0.14 * rooty_qvel
        - 0.017 * bfoot_qvel
        - 0.06 * ffoot_qvel
    )
    bfoot_sum = (
        2.7 * bthigh_qpos
        + 1.8 * fshin_qpos
        + 0.16 * ffoot_qvel
        + 0.27 * rootx_qvel
        - (fthigh_qpos + 0.4)
        + 0.16 * rooty_qvel
        + 0.023 * bthigh_qvel
    )
    bfoot = jnp.tanh(common_tanh * bfoot_sum + 0.085 * bthigh_qvel - 1.3 * fshin_qpos + fthigh_qpos)
    fthigh_sum = (
        5.5 * bthigh_qpos
        + 0.08 * bthigh_qvel
        - 0.23 * ffoot_qvel
        + 0.044 * fthigh_qvel
        + 0.8 * bfoot_qpos
        + 0.037 * bshin_qvel
        - 2.0 * ffoot_qpos
        - 0.12 * rootx_qvel
        + 10.0 * rootz_qpos
    )
    fthigh = jnp.tanh(
        common_tanh * fthigh_sum
        + 6.0 * fshin_qpos
        - 2.0 * bfoot_qpos
        + 10.0 * rooty_qpos
        - 0.04 * bthigh_qvel
        - 3.5 * ffoot_qpos
        - 18.0 * (rootz_qpos + 0.05)
    )
    fshin_sum = (
        0.09 * bfoot_qvel
        - 2.9 * fthigh_qpos
        - 1.7 * fshin_qpos
        - 0.25 * rooty_qvel
        + 0.05 * fthigh_qvel
        + 6.4 * rootz_qpos
        - 3.9
    )
    fshin = jnp.tanh(
        common_tanh * fshin_sum
        - 5.6 * bthigh_qpos
        - 0.19 * bthigh_qvel
        - 0.12 * fthigh_qvel
        + 2.3 * fthigh_qpos
        - 0.054 * bfoot_qvel
        - 1.2 * rootz_qvel
        - 0.064 * bshin_qvel
        + 2.7 * ffoot_qpos
        - 0.03 * rootx_qvel
    )
    ffoot = jnp.tanh(common_tanh * (0.47 * rootz_qvel) + 4.0)

    return [bthigh, bshin, bfoot, fthigh, fshin, ffoot]


OBSERVATIONS = (
    "rootz_qpos", "rooty_qpos", "bthigh_qpos", "bshin_qpos", "bfoot_qpos", "fthigh_qpos",
    "fshin_qpos", "ffoot_qpos", "rootx_qvel", "rootz_qvel", "rooty_qvel", "bthigh_qvel",
    "bshin_qvel", "bfoot_qvel", "fthigh_qvel", "fshin_qvel", "ffoot_qvel",
)
ACTIONS = ("bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot")
PERIOD = 0.01  # seconds between calls
POLICY_HASH = "bdf1d91d72354323"

# fmt: off
_USED = [  # the observations that the law reads
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
]
# fmt: on
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]  # the actions after a fault


def act(observation):
    """Return the actions (..., 6) for observations (..., 17). They are finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action is at rest, and so is every action after a bad reading."""
    observation = _check_observation(observation)
    readings = observation[..., _USED]
    action = _join(control_law(*_split(readings)), observation)

    ok = jnp.isfinite(readings).all(axis=-1)
    action = jnp.where(ok[..., None], action, jnp.float32(_REST))
    failed = jnp.isnan(action)
    ok &= ~failed.any(axis=-1)
    action = jnp.where(failed, jnp.float32(_REST), action)
    return action, ok


def act_named(**readings):
    """Return (a dict of actions, ok), with each signal by its name."""
    action, ok = act_checked(_as_array(readings))
    return _by_name(action), ok


def in_envelope(observation):
    """Tell whether the used observations are near those that the policy was tested on."""
    observation = _check_observation(observation)
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        -0.254, -0.368, -0.865, -1.12, -1.12, -1.39, -1.11, -0.335, -3.46, -3.06, -8.58, -28.0,
        -32.1, -35.5, -30.4, -35.8, -19.4
    ])
    high = jnp.float32([
        0.2, 0.516, 1.12, 1.1, 1.16, 0.512, 1.31, 0.792, 14.8, 3.39, 6.06, 24.0, 33.8, 36.4, 41.9,
        36.6, 22.8
    ])
    floor = jnp.float32([
        0.037801, 0.077801, 0.166601, 0.160201, 0.165801, 0.222001, 0.192201, 0.126001, 2.42,
        0.492001, 1.296, 4.1, 4.86, 5.22, 6.3, 5.24, 3.34
    ])
    # fmt: on
    alive = (abs(used) >= floor).any(axis=-1)  # no test had all readings near 0
    return ((low <= used) & (used <= high)).all(axis=-1) & alive


def in_envelope_named(**readings):
    """Call in_envelope with each reading by its name."""
    return in_envelope(_as_array(readings))


def _as_array(readings):
    """Return named readings as an observation. An unused reading may be left out."""
    names = OBSERVATIONS
    needed = [names[index] for index in _USED]
    unknown = readings.keys() - names
    missing = set(needed) - readings.keys()
    if unknown or missing:
        raise TypeError(f"unknown readings {sorted(unknown)}, missing {sorted(missing)}")
    values = [jnp.asarray(readings.get(name, 0), jnp.float32) for name in names]
    return jnp.stack(jnp.broadcast_arrays(*values), axis=-1)


def _by_name(action):
    """Return the actions as a dict."""
    return {name: action[..., index][()] for index, name in enumerate(ACTIONS)}


def _check_observation(observation):
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (len(OBSERVATIONS),):
        raise ValueError(f"expected shape (..., 17), got {observation.shape}")
    return observation


def _split(array):
    """Return the columns of an array (..., n), each of shape (..., 1)."""
    return [array[..., k : k + 1] for k in range(array.shape[-1])]


def _join(columns, observation):
    """Return columns or constants as one array, with the observation's batch shape."""
    shape = (*observation.shape[:-1], 1)
    return jnp.concatenate([jnp.full(shape, x, jnp.float32) for x in columns], axis=-1)


def self_test():
    """Raise AssertionError if this machine disagrees with the recorded vectors."""
    for values, lowest, highest, expected_ok in _VECTORS:
        observation = [0.0] * len(OBSERVATIONS)
        for place, index in enumerate(_USED):
            observation[index] = values[place]
        action, ok = act_checked(observation)
        inside = (jnp.float32(lowest) <= action) & (action <= jnp.float32(highest))
        if not inside.all() or ok != expected_ok:
            raise AssertionError(f"{observation} gave {action} with ok={ok}")


# Each vector: the used observations, the lowest and highest correct actions, and ok.
# fmt: off
_VECTORS = [
    (
        [-1.374, -2.4, 1.131, 12.16, -12.4, -12.6, -2.511, -1.007, -0.5686, -8.836, 7.55, -4.468,
         -2.414, 1.431, -0.2723, 25.42, -14.15],
        [-0.08744, 0.58652, -0.28573, 0.60919, -0.1103, -0.15176],
        [-0.08719, 0.58684, -0.28566, 0.6093, -0.11012, -0.15172],
        True,
    ),
    (
        [-0.1239, 0.3426, 2.251, 3.231, -14.04, -3.901, -9.27, -4.614, -11.48, -7.998, 6.69, -14.52,
         -17.87, -0.1016, 9.748, 8.859, 12.15],
        [-0.82188, -0.52963, 0.94871, -0.9442, -1.0, 0.89654],
        [-0.81869, -0.5266, 0.94941, -0.94354, -0.99998, 0.89722],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 553a8952414f7773
