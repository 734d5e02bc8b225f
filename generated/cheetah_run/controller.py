"""Controller for playground:CheetahRun (mjx physics). Call it every 0.01 s.

Equations:
    bthigh = tanh(
        -2.186 * rooty_qvel
        - 0.3171 * fshin_qvel
        - 0.4651 * fthigh_qvel
        - 146.8 * (rootz_qpos * ffoot_qpos)
        - 5.937 * ffoot_qpos
        + 4.139 * rootz_qvel
        - 9.222 * (ffoot_qpos * rootz_qvel)
        + 1.153 * (rootz_qvel * rooty_qvel)
        + 0.3511 * (rootx_qvel - 5.927)
        - 2.556 * rooty_qpos
    )
    bshin = tanh(
        12.67 * ffoot_qpos
        - 48.75 * rootz_qpos
        - 10.25 * bshin_qpos
        - 1.107 * rootx_qvel
        + 2.853 * rootz_qvel
        + 10.6 * (rootz_qpos * rooty_qvel)
        - 78.86 * (rootz_qpos * fthigh_qpos)
    )
    bfoot = tanh(
        0.613 * bthigh_qvel
        + 6.825 * bthigh_qpos
        + 0.717 * (bfoot_qpos * fshin_qvel)
        - 0.3913 * (rootz_qvel * fshin_qvel)
        - 0.1155 * bfoot_qvel
        + 4.413 * bshin_qpos
        + 14.03 * rootz_qpos
    )
    fthigh = tanh(
        8.255 * fshin_qpos
        + 0.2712 * ffoot_qvel
        - 0.2201 * fthigh_qvel
        + 1.45 * (rooty_qpos * fthigh_qvel)
    )
    shared_product = ffoot_qpos * rootx_qvel
    fshin = tanh(
        -0.06373 * (rootx_qvel * bfoot_qvel)
        + 0.9317 * shared_product
        - 0.1651 * (rooty_qvel * bfoot_qvel)
        - 5.478 * bthigh_qpos
        + 1.101 * rootx_qvel
        + 0.6912 * (fthigh_qpos * bshin_qvel)
        - 5.496
    )
    ffoot = tanh(
        -2.321 * (bthigh_qpos * rootx_qvel)
        - 2.307 * shared_product
        - 9.081 * (rootz_qpos * rootx_qvel)
        - 4.916 * bfoot_qpos
        - 1.188
    )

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

Observations that drive each action:
    bthigh: rootz_qpos, rooty_qpos, ffoot_qpos, rootx_qvel, rootz_qvel, rooty_qvel,
        fthigh_qvel, fshin_qvel
    bshin: rootz_qpos, bshin_qpos, fthigh_qpos, ffoot_qpos, rootx_qvel, rootz_qvel,
        rooty_qvel
    bfoot: rootz_qpos, bthigh_qpos, bshin_qpos, bfoot_qpos, rootz_qvel, bthigh_qvel,
        bfoot_qvel, fshin_qvel
    fthigh: rooty_qpos, fshin_qpos, fthigh_qvel, ffoot_qvel
    fshin: bthigh_qpos, fthigh_qpos, ffoot_qpos, rootx_qvel, rooty_qvel, bshin_qvel,
        bfoot_qvel
    ffoot: rootz_qpos, bthigh_qpos, bfoot_qpos, ffoot_qpos, rootx_qvel

Mean return 743.0 over 100 fresh episodes; doing nothing scores 0.1.
Median 751.7, standard deviation 46.4, worst 330.5, best 776.0.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
bthigh is at a limit in 87% of steps, and moves by 0.123 a step.
bshin is at a limit in 88% of steps, and moves by 0.115 a step.
bfoot is at a limit in 76% of steps, and moves by 0.213 a step.
fthigh is at a limit in 55% of steps, and moves by 0.251 a step.
fshin is at a limit in 88% of steps, and moves by 0.217 a step.
ffoot is at a limit in 87% of steps, and moves by 0.113 a step.
It holds up to 0 ms of delay; mass from 0.825x to 1.09x; strength from 0.95x to
    1.25x; friction from 0.5x to 1.5x, each with the other trained conditions at
    their worst.

What it has read, which in_envelope goes by:
    observation  visited          return if stuck at its mean (else 743)
    rootz_qpos   -0.591 to 0.571  32.65
    rooty_qpos   -0.598 to 12.8   606
    bthigh_qpos  -0.713 to 1.04   134.2
    bshin_qpos   -1.01 to 0.887   214.5
    bfoot_qpos   -1.17 to 0.924   645.7
    fthigh_qpos  -1.12 to 0.295   348.4
    fshin_qpos   -1.04 to 1.08    237.3
    ffoot_qpos   -0.638 to 0.665  45.1
    rootx_qvel   -3.33 to 10.6    514.6
    rootz_qvel   -4.14 to 4.16    95.99
    rooty_qvel   -10.1 to 11      369.8
    bthigh_qvel  -24.6 to 22.5    233.2
    bshin_qvel   -32.3 to 29.6    476.7
    bfoot_qvel   -35.7 to 31.9    314.9
    fthigh_qvel  -22.8 to 31      103
    fshin_qvel   -30.1 to 30.2    201.2
    ffoot_qvel   -20 to 23.3      614.9

Generated by gpcompile from policy sha256:12c93e5992f4cb32; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "rootz_qpos",
    "rooty_qpos",
    "bthigh_qpos",
    "bshin_qpos",
    "bfoot_qpos",
    "fthigh_qpos",
    "fshin_qpos",
    "ffoot_qpos",
    "rootx_qvel",
    "rootz_qvel",
    "rooty_qvel",
    "bthigh_qvel",
    "bshin_qvel",
    "bfoot_qvel",
    "fthigh_qvel",
    "fshin_qvel",
    "ffoot_qvel",
)
ACTIONS = ("bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot")
PERIOD = 0.01  # seconds between calls
POLICY_HASH = "12c93e5992f4cb32"

_USED = [
    0,
    1,
    2,
    3,
    4,
    5,
    6,
    7,
    8,
    9,
    10,
    11,
    12,
    13,
    14,
    15,
    16,
]  # the observations that are read
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]


def act(observation):
    """Observations (..., 17) to float32 actions (..., 6), finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action rests, and all do if a reading is not finite."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (17,):
        raise ValueError(f"expected shape (..., 17), got {observation.shape}")
    batch = observation.shape[:-1]
    observation = observation.reshape(-1, 17)

    rootz_qpos = observation[:, 0]
    rooty_qpos = observation[:, 1]
    bthigh_qpos = observation[:, 2]
    bshin_qpos = observation[:, 3]
    bfoot_qpos = observation[:, 4]
    fthigh_qpos = observation[:, 5]
    fshin_qpos = observation[:, 6]
    ffoot_qpos = observation[:, 7]
    rootx_qvel = observation[:, 8]
    rootz_qvel = observation[:, 9]
    rooty_qvel = observation[:, 10]
    bthigh_qvel = observation[:, 11]
    bshin_qvel = observation[:, 12]
    bfoot_qvel = observation[:, 13]
    fthigh_qvel = observation[:, 14]
    fshin_qvel = observation[:, 15]
    ffoot_qvel = observation[:, 16]

    bthigh = jnp.tanh(
        -2.186 * rooty_qvel
        - 0.3171 * fshin_qvel
        - 0.4651 * fthigh_qvel
        - 146.8 * (rootz_qpos * ffoot_qpos)
        - 5.937 * ffoot_qpos
        + 4.139 * rootz_qvel
        - 9.222 * (ffoot_qpos * rootz_qvel)
        + 1.153 * (rootz_qvel * rooty_qvel)
        + 0.3511 * (rootx_qvel - 5.927)
        - 2.556 * rooty_qpos
    )
    bshin = jnp.tanh(
        12.67 * ffoot_qpos
        - 48.75 * rootz_qpos
        - 10.25 * bshin_qpos
        - 1.107 * rootx_qvel
        + 2.853 * rootz_qvel
        + 10.6 * (rootz_qpos * rooty_qvel)
        - 78.86 * (rootz_qpos * fthigh_qpos)
    )
    bfoot = jnp.tanh(
        0.613 * bthigh_qvel
        + 6.825 * bthigh_qpos
        + 0.717 * (bfoot_qpos * fshin_qvel)
        - 0.3913 * (rootz_qvel * fshin_qvel)
        - 0.1155 * bfoot_qvel
        + 4.413 * bshin_qpos
        + 14.03 * rootz_qpos
    )
    fthigh = jnp.tanh(
        8.255 * fshin_qpos
        + 0.2712 * ffoot_qvel
        - 0.2201 * fthigh_qvel
        + 1.45 * (rooty_qpos * fthigh_qvel)
    )
    shared_product = ffoot_qpos * rootx_qvel
    fshin = jnp.tanh(
        -0.06373 * (rootx_qvel * bfoot_qvel)
        + 0.9317 * shared_product
        - 0.1651 * (rooty_qvel * bfoot_qvel)
        - 5.478 * bthigh_qpos
        + 1.101 * rootx_qvel
        + 0.6912 * (fthigh_qpos * bshin_qvel)
        - 5.496
    )
    ffoot = jnp.tanh(
        -2.321 * (bthigh_qpos * rootx_qvel)
        - 2.307 * shared_product
        - 9.081 * (rootz_qpos * rootx_qvel)
        - 4.916 * bfoot_qpos
        - 1.188
    )

    action = jnp.stack([bthigh, bshin, bfoot, fthigh, fshin, ffoot], axis=1)
    ok = jnp.isfinite(observation[:, _USED]).all(axis=1)
    action = jnp.where(ok[:, None], action, jnp.float32(_REST))
    failed = jnp.isnan(action)
    ok &= ~failed.any(axis=1)
    action = jnp.where(failed, jnp.float32(_REST), action)
    return action.reshape(*batch, 6), ok.reshape(batch)


def act_named(**readings):
    """Return (a dict of actions, ok), with each signal by its name."""
    action, ok = act_checked(_as_array(readings))
    return _by_name(action), ok


def in_envelope(observation):
    """Whether the used observations are near those that the policy was tested on."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (17,):
        raise ValueError(f"expected shape (..., 17), got {observation.shape}")
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        -0.824, -3.3, -1.07, -1.4, -1.59, -1.41, -1.47, -0.9, -6.13, -5.81, -14.4,
        -34.1, -44.8, -49.3, -33.6, -42.2, -28.7
    ])
    high = jnp.float32([
        0.804, 15.5, 1.4, 1.27, 1.35, 0.58, 1.51, 0.927, 13.4, 5.83, 15.3, 32.0, 42.1,
        45.5, 41.8, 42.3, 32.0
    ])
    # fmt: on
    return ((low <= used) & (used <= high)).all(axis=-1)


def in_envelope_named(**readings):
    return in_envelope(_as_array(readings))


def _as_array(readings):
    """A reading that the policy does not use may be left out."""
    names = OBSERVATIONS
    needed = [names[index] for index in _USED]
    unknown, missing = readings.keys() - names, set(needed) - readings.keys()
    if unknown or missing:
        raise TypeError(
            f"unknown readings {sorted(unknown)}, missing {sorted(missing)}"
        )
    values = [jnp.asarray(readings.get(name, 0), jnp.float32) for name in names]
    return jnp.stack(jnp.broadcast_arrays(*values), axis=-1)


def _by_name(action):
    return {name: action[..., index][()] for index, name in enumerate(ACTIONS)}


def self_test():
    """Raise AssertionError if this machine disagrees with the recorded vectors."""
    for values, lowest, highest, expected_ok in _VECTORS:
        observation = [0.0] * 17
        for place, index in enumerate(_USED):
            observation[index] = values[place]
        action, ok = act_checked(observation)
        inside = (jnp.float32(lowest) <= action) & (action <= jnp.float32(highest))
        if not inside.all() or ok != expected_ok:
            raise AssertionError(f"{observation} gave {action} with ok={ok}")


# Values of the used observations, the lowest and highest right actions, and ok.
# fmt: off
_VECTORS = [
    (
        [-0.07497, 0.015, -1.07, 1.765, -0.6265, 0.5354, -0.08268, 0.4475, -0.7524,
         1.33, -0.79, 1.035, 0.9539, -1.662, -0.4287, 0.6815, 0.7143],
        [0.37963, -0.33293, -0.37999, -0.38319, -0.61698, 0.28013],
        [0.37968, -0.33287, -0.37994, -0.38316, -0.61695, 0.28016],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: eb73134b5966e01c
