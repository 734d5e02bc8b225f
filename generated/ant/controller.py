"""Controller for ant (spring physics). Call it every 0.05 s.

Equations:
    hip_4 = tanh(
        -2.3 * hip_4_angle
        - 0.21 * hip_4_velocity
        - 10.4 * torso_quat_x
        + 0.13 * hip_1_velocity
        - 5.5 * torso_quat_y
        - 0.23 * torso_velocity_z
        - 0.78 * ankle_1_angle
        - 0.18 * torso_spin_x
        - 1.2 * torso_quat_z
    )
    ankle_4 = tanh(
        -2.41 * ankle_4_angle
        - 1.4 * hip_1_angle
        + 3.16 * torso_height
        + 0.137 * hip_2_velocity
        - 0.9 * hip_2_angle
        - 0.064 * ankle_4_velocity
        + 0.51 * ankle_1_angle
    )
    hip_1 = tanh(
        -2.64 * hip_1_angle
        - 6.48 * torso_height
        + 1.93 * hip_4_angle
        - 0.19 * hip_1_velocity
        + 12 * torso_quat_y
        + 1.62 * ankle_1_angle
        + 0.47 * torso_spin_y
        + 3.27 * ankle_3_angle
        - 5.4 * torso_quat_x
        - 0.2 * torso_spin_z
        - 0.7 * torso_quat_z
        + 6.09
    )
    ankle_1 = tanh(
        5 * torso_quat_y
        + 0.3 * torso_spin_y
        - 0.8 * (ankle_1_angle - 1.03)
        - 0.36 * hip_3_angle
    )
    hip_2 = tanh(
        1.48 * hip_3_angle
        + 0.125 * hip_3_velocity
        - 0.16 * hip_2_velocity
        - 1.27 * hip_2_angle
        + 0.098 * hip_4_velocity
        - 3.3 * torso_quat_y
        + 0.045 * hip_1_velocity
        - 0.47 * ankle_1_angle
    )
    ankle_2 = tanh(
        0.18 * torso_velocity_z
        - 0.46 * ankle_1_angle
        - 1.07 * ankle_2_angle
    )
    hip_3 = tanh(
        6.1 * (torso_height - 0.503)
        - 1.65 * hip_2_angle
        + 0.3 * torso_spin_x
        - 0.05 * hip_3_velocity
        + 0.09 * ankle_3_velocity
    )
    ankle_3 = tanh(
        -1.22 * hip_4_angle
        - 2.9 * (ankle_3_angle + 0.616)
        - 0.06 * ankle_3_velocity
        - 1.6 * torso_quat_z
    )

How to read them:
    Arithmetic is float32, in the order written.
    An action that comes out as NaN becomes 0.
    A reading that is not finite gives every action its rest.

Observations:
    index  name              unit   used
    0      torso_height      m      yes
    1      torso_quat_w             no
    2      torso_quat_x             yes
    3      torso_quat_y             yes
    4      torso_quat_z             yes
    5      hip_1_angle       rad    yes
    6      ankle_1_angle     rad    yes
    7      hip_2_angle       rad    yes
    8      ankle_2_angle     rad    yes
    9      hip_3_angle       rad    yes
    10     ankle_3_angle     rad    yes
    11     hip_4_angle       rad    yes
    12     ankle_4_angle     rad    yes
    13     torso_velocity_x  m/s    no
    14     torso_velocity_y  m/s    no
    15     torso_velocity_z  m/s    yes
    16     torso_spin_x      rad/s  yes
    17     torso_spin_y      rad/s  yes
    18     torso_spin_z      rad/s  yes
    19     hip_1_velocity    rad/s  yes
    20     ankle_1_velocity  rad/s  no
    21     hip_2_velocity    rad/s  yes
    22     ankle_2_velocity  rad/s  no
    23     hip_3_velocity    rad/s  yes
    24     ankle_3_velocity  rad/s  yes
    25     hip_4_velocity    rad/s  yes
    26     ankle_4_velocity  rad/s  yes

Actions:
    index  name     range
    0      hip_4    -1 to 1
    1      ankle_4  -1 to 1
    2      hip_1    -1 to 1
    3      ankle_1  -1 to 1
    4      hip_2    -1 to 1
    5      ankle_2  -1 to 1
    6      hip_3    -1 to 1
    7      ankle_3  -1 to 1

Frames, zeros and gears:
    torso_height: upwards in the world's frame.
    torso_quat_x, torso_quat_y, torso_quat_z: the torso's orientation in the world's
        frame, and (1, 0, 0, 0) when level.
    hip_1_angle, ankle_1_angle, hip_2_angle, ankle_2_angle, hip_3_angle,
        ankle_3_angle, hip_4_angle, ankle_4_angle: relative to the parent link, and
        0 in the model's own pose.
    torso_velocity_z: in the world's frame.
    torso_spin_x, torso_spin_y, torso_spin_z: about the torso's own axis.
    hip_1_velocity, hip_2_velocity, hip_3_velocity, ankle_3_velocity,
        hip_4_velocity, ankle_4_velocity: relative to the parent link.
    hip_4, ankle_4, hip_1, ankle_1, hip_2, ankle_2, hip_3, ankle_3: 1 gives 150 N m
        at the joint.

Observations that drive each action:
    hip_4: torso_quat_x, torso_quat_y, torso_quat_z, ankle_1_angle, hip_4_angle,
        torso_velocity_z, torso_spin_x, hip_1_velocity, hip_4_velocity
    ankle_4: torso_height, hip_1_angle, ankle_1_angle, hip_2_angle, ankle_4_angle,
        hip_2_velocity, ankle_4_velocity
    hip_1: torso_height, torso_quat_x, torso_quat_y, torso_quat_z, hip_1_angle,
        ankle_1_angle, ankle_3_angle, hip_4_angle, torso_spin_y, torso_spin_z,
        hip_1_velocity
    ankle_1: torso_quat_y, ankle_1_angle, hip_3_angle, torso_spin_y
    hip_2: torso_quat_y, ankle_1_angle, hip_2_angle, hip_3_angle, hip_1_velocity,
        hip_2_velocity, hip_3_velocity, hip_4_velocity
    ankle_2: ankle_1_angle, ankle_2_angle, torso_velocity_z
    hip_3: torso_height, hip_2_angle, torso_spin_x, hip_3_velocity, ankle_3_velocity
    ankle_3: torso_quat_z, ankle_3_angle, hip_4_angle, ankle_3_velocity

Mean return 5586.7 over 100 fresh episodes; doing nothing scores 999.9.
Median 5615.7, standard deviation 104.1, worst 5109.1, best 5693.5.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
hip_4 is at a limit in 0% of steps, and moves by 0.303 a step. It chatters: 37% of
    calls turn a swing back.
ankle_4 is at a limit in 0% of steps, and moves by 0.312 a step. It chatters: 42% of
    calls turn a swing back.
hip_1 is at a limit in 8% of steps, and moves by 0.333 a step. It chatters: 24% of
    calls turn a swing back.
ankle_1 is at a limit in 0% of steps, and moves by 0.183 a step. It chatters: 23% of
    calls turn a swing back.
hip_2 is at a limit in 0% of steps, and moves by 0.268 a step. It chatters: 34% of
    calls turn a swing back.
ankle_2 is at a limit in 0% of steps, and moves by 0.0991 a step.
hip_3 is at a limit in 0% of steps, and moves by 0.248 a step. It chatters: 23% of
    calls turn a swing back.
ankle_3 is at a limit in 0% of steps, and moves by 0.18 a step. It chatters: 32% of
    calls turn a swing back.
It holds up to 5 ms of delay; strength from 0.9x to 1.09x; friction from 0.812x to
    1.38x, each with the other trained conditions at their worst.

What it has read, which in_envelope goes by:
    observation       visited          return if stuck at its mean (else 5587)
    torso_height      0.291 to 0.921   1043
    torso_quat_x      -0.131 to 0.156  2455
    torso_quat_y      -0.215 to 0.227  3611
    torso_quat_z      -0.8 to 0.722    3891
    hip_1_angle       -0.727 to 0.832  1390
    ankle_1_angle     0.332 to 1.4     1416
    hip_2_angle       -0.757 to 0.664  439
    ankle_2_angle     -1.1 to -0.373   5471
    hip_3_angle       -0.919 to 0.987  974.4
    ankle_3_angle     -1.1 to -0.361   530
    hip_4_angle       -0.863 to 0.645  1635
    ankle_4_angle     0.255 to 1.37    456.5
    torso_velocity_z  -2.7 to 2.21     5151
    torso_spin_x      -1.9 to 2.54     5029
    torso_spin_y      -1.87 to 2.99    3384
    torso_spin_z      -6.02 to 5.79    5194
    hip_1_velocity    -8.58 to 9.69    1569
    hip_2_velocity    -8.74 to 6.38    896.4
    hip_3_velocity    -10.4 to 12.6    742.3
    ankle_3_velocity  -4.73 to 7.55    4523
    hip_4_velocity    -7.47 to 7.19    1455
    ankle_4_velocity  -8.94 to 7.79    3431

Generated by gpcompile from policy sha256:9f677f9804bba9ad; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "torso_height",
    "torso_quat_w",
    "torso_quat_x",
    "torso_quat_y",
    "torso_quat_z",
    "hip_1_angle",
    "ankle_1_angle",
    "hip_2_angle",
    "ankle_2_angle",
    "hip_3_angle",
    "ankle_3_angle",
    "hip_4_angle",
    "ankle_4_angle",
    "torso_velocity_x",
    "torso_velocity_y",
    "torso_velocity_z",
    "torso_spin_x",
    "torso_spin_y",
    "torso_spin_z",
    "hip_1_velocity",
    "ankle_1_velocity",
    "hip_2_velocity",
    "ankle_2_velocity",
    "hip_3_velocity",
    "ankle_3_velocity",
    "hip_4_velocity",
    "ankle_4_velocity",
)
ACTIONS = (
    "hip_4",
    "ankle_4",
    "hip_1",
    "ankle_1",
    "hip_2",
    "ankle_2",
    "hip_3",
    "ankle_3",
)
PERIOD = 0.05  # seconds between calls
POLICY_HASH = "9f677f9804bba9ad"

_USED = [
    0,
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
    15,
    16,
    17,
    18,
    19,
    21,
    23,
    24,
    25,
    26,
]  # the observations that are read
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]


def act(observation):
    """Observations (..., 27) to float32 actions (..., 8), finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action rests, and all do if a reading is not finite."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (27,):
        raise ValueError(f"expected shape (..., 27), got {observation.shape}")
    batch = observation.shape[:-1]
    observation = observation.reshape(-1, 27)

    torso_height = observation[:, 0]
    torso_quat_x = observation[:, 2]
    torso_quat_y = observation[:, 3]
    torso_quat_z = observation[:, 4]
    hip_1_angle = observation[:, 5]
    ankle_1_angle = observation[:, 6]
    hip_2_angle = observation[:, 7]
    ankle_2_angle = observation[:, 8]
    hip_3_angle = observation[:, 9]
    ankle_3_angle = observation[:, 10]
    hip_4_angle = observation[:, 11]
    ankle_4_angle = observation[:, 12]
    torso_velocity_z = observation[:, 15]
    torso_spin_x = observation[:, 16]
    torso_spin_y = observation[:, 17]
    torso_spin_z = observation[:, 18]
    hip_1_velocity = observation[:, 19]
    hip_2_velocity = observation[:, 21]
    hip_3_velocity = observation[:, 23]
    ankle_3_velocity = observation[:, 24]
    hip_4_velocity = observation[:, 25]
    ankle_4_velocity = observation[:, 26]

    hip_4 = jnp.tanh(
        -2.3 * hip_4_angle
        - 0.21 * hip_4_velocity
        - 10.4 * torso_quat_x
        + 0.13 * hip_1_velocity
        - 5.5 * torso_quat_y
        - 0.23 * torso_velocity_z
        - 0.78 * ankle_1_angle
        - 0.18 * torso_spin_x
        - 1.2 * torso_quat_z
    )
    ankle_4 = jnp.tanh(
        -2.41 * ankle_4_angle
        - 1.4 * hip_1_angle
        + 3.16 * torso_height
        + 0.137 * hip_2_velocity
        - 0.9 * hip_2_angle
        - 0.064 * ankle_4_velocity
        + 0.51 * ankle_1_angle
    )
    hip_1 = jnp.tanh(
        -2.64 * hip_1_angle
        - 6.48 * torso_height
        + 1.93 * hip_4_angle
        - 0.19 * hip_1_velocity
        + 12.0 * torso_quat_y
        + 1.62 * ankle_1_angle
        + 0.47 * torso_spin_y
        + 3.27 * ankle_3_angle
        - 5.4 * torso_quat_x
        - 0.2 * torso_spin_z
        - 0.7 * torso_quat_z
        + 6.09
    )
    ankle_1 = jnp.tanh(
        5.0 * torso_quat_y
        + 0.3 * torso_spin_y
        - 0.8 * (ankle_1_angle - 1.03)
        - 0.36 * hip_3_angle
    )
    hip_2 = jnp.tanh(
        1.48 * hip_3_angle
        + 0.125 * hip_3_velocity
        - 0.16 * hip_2_velocity
        - 1.27 * hip_2_angle
        + 0.098 * hip_4_velocity
        - 3.3 * torso_quat_y
        + 0.045 * hip_1_velocity
        - 0.47 * ankle_1_angle
    )
    ankle_2 = jnp.tanh(
        0.18 * torso_velocity_z - 0.46 * ankle_1_angle - 1.07 * ankle_2_angle
    )
    hip_3 = jnp.tanh(
        6.1 * (torso_height - 0.503)
        - 1.65 * hip_2_angle
        + 0.3 * torso_spin_x
        - 0.05 * hip_3_velocity
        + 0.09 * ankle_3_velocity
    )
    ankle_3 = jnp.tanh(
        -1.22 * hip_4_angle
        - 2.9 * (ankle_3_angle + 0.616)
        - 0.06 * ankle_3_velocity
        - 1.6 * torso_quat_z
    )

    action = jnp.stack(
        [hip_4, ankle_4, hip_1, ankle_1, hip_2, ankle_2, hip_3, ankle_3], axis=1
    )
    ok = jnp.isfinite(observation[:, _USED]).all(axis=1)
    action = jnp.where(ok[:, None], action, jnp.float32(_REST))
    failed = jnp.isnan(action)
    ok &= ~failed.any(axis=1)
    action = jnp.where(failed, jnp.float32(_REST), action)
    return action.reshape(*batch, 8), ok.reshape(batch)


def act_named(**readings):
    """Return (a dict of actions, ok), with each signal by its name."""
    action, ok = act_checked(_as_array(readings))
    return _by_name(action), ok


def in_envelope(observation):
    """Whether the used observations are near those that the policy was tested on."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (27,):
        raise ValueError(f"expected shape (..., 27), got {observation.shape}")
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        0.164, -0.189, -0.304, -1.11, -1.04, 0.166, -1.05, -1.25, -1.31, -1.25, -1.17,
        0.127, -3.69, -2.8, -2.85, -8.39, -12.3, -11.8, -15.1, -7.2, -10.5, -12.3
    ])
    high = jnp.float32([
        1.05, 0.214, 0.316, 1.03, 1.15, 1.62, 0.949, -0.226, 1.37, -0.212, 0.948, 1.6,
        3.2, 3.44, 3.97, 8.16, 13.4, 9.42, 17.3, 10.1, 10.2, 11.2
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
        observation = [0.0] * 27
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
        [0.5644, 0.4956, -0.1076, -1.627, 0.3926, 0.7629, -0.1218, -0.5505, -0.2495,
         0.8508, -1.181, 0.6637, 0.2429, -0.3933, -1.106, -1.154, -0.9512, 0.4647,
         -1.387, -0.4683, -1.819, -1.123],
        [-0.21228, 0.26229, 0.1955, -0.51265, -0.59597, 0.27458, 0.45, -0.17965],
        [-0.21224, 0.26232, 0.19555, -0.51262, -0.59594, 0.27461, 0.45003, -0.17961],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 4ee1a267af1415e0
