"""Controller for playground:HopperHop (mjx physics). Call it every 0.02 s.

Equations:
    shared_tanh = tanh(7.8 * knee_qvel + 2.7 * hip_qvel - 36 * rootz_qpos)
    hip_qpos_cos = cos(hip_qpos)
    rooty_qpos_cos = cos(rooty_qpos)
    waist_sum = 3.15 * hip_qpos_cos - 3.01 * rooty_qpos_cos
    waist = tanh(
        0.654 * knee_qvel
        + 2.06 * rootx_qvel
        - 1.08 * rootz_qvel
        + shared_tanh * waist_sum
        - 0.67 * rooty_qpos_cos
    )
    hip_sum = (
        -20.7 * hip_qpos_cos
        + 16 * rooty_qpos_cos
        - 13.3 * waist_qpos
        - 12.4 * ankle_qpos
    )
    hip = tanh(
        shared_tanh * hip_sum
        + 23 * (rootz_qpos + 0.66)
        - 8 * waist_qpos
        + 0.5 * hip_qvel
        + 0.85 * touch_toe_shaped
        - 0.4 * knee_qvel
        + 0.8 * knee_qpos
    )
    knee_sum = -3.63 * rooty_qpos_cos - 1.9 * sin(rooty_qpos) + 0.75 * knee_qpos
    hip_qpos_sin = sin(hip_qpos)
    knee = tanh(
        -3.87 * rooty_qpos_cos
        + 2.58 * rootz_qvel
        + 0.49 * rooty_qvel
        + shared_tanh * knee_sum
        - 2.7 * hip_qpos_sin
        + 0.285 * hip_qvel
    )
    ankle_sum = (
        12 * hip_qpos_sin
        - 1.45 * ankle_qvel
        - 4.86 * ankle_qpos
        + 0.39 * knee_qvel
    )
    ankle = tanh(
        shared_tanh * ankle_sum
        - 1.174 * hip_qvel
        - 1.15 * rooty_qvel
        + 1.04 * rootz_qvel
        + 0.07 * knee_qvel
        + 4.87
    )

How to read them:
    Arithmetic is float32, in the order written.
    An action that comes out as NaN becomes 0.
    A reading that is not finite gives every action its rest.

Observations:
    index  name               unit   used
    0      rootz_qpos         m      yes
    1      rooty_qpos         rad    yes
    2      waist_qpos         rad    yes
    3      hip_qpos           rad    yes
    4      knee_qpos          rad    yes
    5      ankle_qpos         rad    yes
    6      rootx_qvel         m/s    yes
    7      rootz_qvel         m/s    yes
    8      rooty_qvel         rad/s  yes
    9      waist_qvel         rad/s  no
    10     hip_qvel           rad/s  yes
    11     knee_qvel          rad/s  yes
    12     ankle_qvel         rad/s  yes
    13     touch_toe_shaped          yes
    14     touch_heel_shaped         no

Actions:
    index  name   range
    0      waist  -1 to 1
    1      hip    -1 to 1
    2      knee   -1 to 1
    3      ankle  -1 to 1

Frames, zeros and gears:
    rootz_qpos: relative to the parent body along (0, 0, 1), and 0 in the model's
        own pose.
    rooty_qpos, waist_qpos, hip_qpos, knee_qpos, ankle_qpos: relative to the parent
        body about (0, 1, 0), and 0 in the model's own pose.
    rootx_qvel: relative to the parent body along (1, 0, 0).
    rootz_qvel: relative to the parent body along (0, 0, 1).
    rooty_qvel, hip_qvel, knee_qvel, ankle_qvel: relative to the parent body about
        (0, 1, 0).
    touch_toe_shaped: computed from a reading that is as MuJoCo's touch sensor reads
        it.
    waist, knee: 1 gives 30 N m at the joint.
    hip: 1 gives 40 N m at the joint.
    ankle: 1 gives 10 N m at the joint.

Observations that drive each action:
    waist: rootz_qpos, rooty_qpos, hip_qpos, rootx_qvel, rootz_qvel, hip_qvel,
        knee_qvel
    hip: rootz_qpos, rooty_qpos, waist_qpos, hip_qpos, knee_qpos, ankle_qpos,
        hip_qvel, knee_qvel, touch_toe_shaped
    knee: rootz_qpos, rooty_qpos, hip_qpos, knee_qpos, rootz_qvel, rooty_qvel,
        hip_qvel, knee_qvel
    ankle: rootz_qpos, hip_qpos, ankle_qpos, rootz_qvel, rooty_qvel, hip_qvel,
        knee_qvel, ankle_qvel

Mean return 150.8 over 100 fresh episodes; doing nothing scores 0.1.
Median 153.7, standard deviation 19.9, worst 0.0, best 175.7.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
waist is at a limit in 43% of steps, and moves by 0.146 a step.
hip is at a limit in 96% of steps, and moves by 0.148 a step.
knee is at a limit in 55% of steps, and moves by 0.198 a step.
ankle is at a limit in 74% of steps, and moves by 0.234 a step.
It holds up to 15 ms of delay; mass from 0.767x to 1.19x; strength from 0.875x to
    1.25x; friction from 0.469x to 3x, each with the other trained conditions at
    their worst.

What it has read, which in_envelope goes by:
    observation       visited           return if stuck at its mean (else 150.8)
    rootz_qpos        -0.967 to 0.0372  37.97
    rooty_qpos        -6.83 to 6.56     0.01747
    waist_qpos        -0.668 to 0.675   62.29
    hip_qpos          -2.96 to 0.415    0.8749
    knee_qpos         -0.121 to 2.79    147.6
    ankle_qpos        -0.881 to 0.933   75.52
    rootx_qvel        -3.18 to 3.09     101.1
    rootz_qvel        -5.08 to 2.91     37.44
    rooty_qvel        -21.8 to 23.2     41.54
    hip_qvel          -28 to 32.3       24.23
    knee_qvel         -28.4 to 24.2     26.29
    ankle_qvel        -13.9 to 20.8     113
    touch_toe_shaped  0 to 8.15         141.3

Generated by gpcompile from policy sha256:545df28515f11dcf; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "rootz_qpos",
    "rooty_qpos",
    "waist_qpos",
    "hip_qpos",
    "knee_qpos",
    "ankle_qpos",
    "rootx_qvel",
    "rootz_qvel",
    "rooty_qvel",
    "waist_qvel",
    "hip_qvel",
    "knee_qvel",
    "ankle_qvel",
    "touch_toe_shaped",
    "touch_heel_shaped",
)
ACTIONS = ("waist", "hip", "knee", "ankle")
PERIOD = 0.02  # seconds between calls
POLICY_HASH = "545df28515f11dcf"

_USED = [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13]  # the observations that are read
_REST = [0.0, 0.0, 0.0, 0.0]


def act(observation):
    """Observations (..., 15) to float32 actions (..., 4), finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action rests, and all do if a reading is not finite."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (15,):
        raise ValueError(f"expected shape (..., 15), got {observation.shape}")
    batch = observation.shape[:-1]
    observation = observation.reshape(-1, 15)

    rootz_qpos = observation[:, 0]
    rooty_qpos = observation[:, 1]
    waist_qpos = observation[:, 2]
    hip_qpos = observation[:, 3]
    knee_qpos = observation[:, 4]
    ankle_qpos = observation[:, 5]
    rootx_qvel = observation[:, 6]
    rootz_qvel = observation[:, 7]
    rooty_qvel = observation[:, 8]
    hip_qvel = observation[:, 10]
    knee_qvel = observation[:, 11]
    ankle_qvel = observation[:, 12]
    touch_toe_shaped = observation[:, 13]

    shared_tanh = jnp.tanh(7.8 * knee_qvel + 2.7 * hip_qvel - 36.0 * rootz_qpos)
    hip_qpos_cos = jnp.cos(hip_qpos)
    rooty_qpos_cos = jnp.cos(rooty_qpos)
    waist_sum = 3.15 * hip_qpos_cos - 3.01 * rooty_qpos_cos
    waist = jnp.tanh(
        0.654 * knee_qvel
        + 2.06 * rootx_qvel
        - 1.08 * rootz_qvel
        + shared_tanh * waist_sum
        - 0.67 * rooty_qpos_cos
    )
    hip_sum = (
        -20.7 * hip_qpos_cos
        + 16.0 * rooty_qpos_cos
        - 13.3 * waist_qpos
        - 12.4 * ankle_qpos
    )
    hip = jnp.tanh(
        shared_tanh * hip_sum
        + 23.0 * (rootz_qpos + 0.66)
        - 8.0 * waist_qpos
        + 0.5 * hip_qvel
        + 0.85 * touch_toe_shaped
        - 0.4 * knee_qvel
        + 0.8 * knee_qpos
    )
    knee_sum = -3.63 * rooty_qpos_cos - 1.9 * jnp.sin(rooty_qpos) + 0.75 * knee_qpos
    hip_qpos_sin = jnp.sin(hip_qpos)
    knee = jnp.tanh(
        -3.87 * rooty_qpos_cos
        + 2.58 * rootz_qvel
        + 0.49 * rooty_qvel
        + shared_tanh * knee_sum
        - 2.7 * hip_qpos_sin
        + 0.285 * hip_qvel
    )
    ankle_sum = (
        12.0 * hip_qpos_sin - 1.45 * ankle_qvel - 4.86 * ankle_qpos + 0.39 * knee_qvel
    )
    ankle = jnp.tanh(
        shared_tanh * ankle_sum
        - 1.174 * hip_qvel
        - 1.15 * rooty_qvel
        + 1.04 * rootz_qvel
        + 0.07 * knee_qvel
        + 4.87
    )

    action = jnp.stack([waist, hip, knee, ankle], axis=1)
    ok = jnp.isfinite(observation[:, _USED]).all(axis=1)
    action = jnp.where(ok[:, None], action, jnp.float32(_REST))
    failed = jnp.isnan(action)
    ok &= ~failed.any(axis=1)
    action = jnp.where(failed, jnp.float32(_REST), action)
    return action.reshape(*batch, 4), ok.reshape(batch)


def act_named(**readings):
    """Return (a dict of actions, ok), with each signal by its name."""
    action, ok = act_checked(_as_array(readings))
    return _by_name(action), ok


def in_envelope(observation):
    """Whether the used observations are near those that the policy was tested on."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (15,):
        raise ValueError(f"expected shape (..., 15), got {observation.shape}")
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        -1.17, -9.52, -0.938, -3.64, -0.706, -1.25, -4.44, -6.69, -30.9, -40.1, -39.0,
        -20.9, -1.64
    ])
    high = jnp.float32([
        0.24, 9.25, 0.945, 1.1, 3.38, 1.3, 4.35, 4.52, 32.3, 44.4, 34.8, 27.8, 9.79
    ])
    floor = jnp.float32([
        0.106371, 0.751301, 0.074251, 0.325601, 0.306901, 0.102631, 0.349801, 0.558801,
        2.552, 3.553, 3.124, 2.288, 0.896501
    ])
    # fmt: on
    alive = (abs(used) >= floor).any(axis=-1)  # they were never all near 0 at once
    return ((low <= used) & (used <= high)).all(axis=-1) & alive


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
        observation = [0.0] * 15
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
        [-0.3199, -1.489, 2.187, 1.149, 2.346, -1.097, 1.674, 1.479, 2.344, -0.9342,
         -1.205, 2.862, -0.4379],
        [0.54224, 0.49874, 0.55739, 0.24071],
        [0.54229, 0.49902, 0.55746, 0.2409],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: b9d67697e0419631
