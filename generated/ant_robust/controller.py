"""Controller for ant (spring physics). Call it every 0.05 s.

Equations:
    hip_4 = tanh(
        -1 * hip_4_angle
        + 0.07 * hip_1_velocity
        - 0.049 * hip_4_velocity
        - 0.085 * ankle_4_velocity
        - 0.023 * hip_2_velocity
        - 0.097 * torso_velocity_x
        - 0.21 * torso_spin_y
        - 1.5 * torso_quat_x
        - 0.595
    )
    ankle_4 = tanh(
        0.34 * torso_spin_x
        + 0.023 * hip_2_velocity
        + 0.22 * torso_spin_y
        - 0.12 * torso_velocity_z
    )
    hip_1 = tanh(
        -1.08 * hip_1_angle
        - 0.089 * hip_1_velocity
        + 0.056 * hip_4_velocity
        - 0.027 * hip_3_velocity
        - 0.32 * torso_spin_x
        + 0.25 * hip_2_angle
        + 0.86 * ankle_1_angle
        + 0.111 * torso_velocity_x
        - 0.84 * torso_quat_z
    )
    ankle_1 = tanh(
        0.62 * hip_2_angle
        - 0.086 * ankle_1_velocity
        - 0.018 * (torso_quat_w * hip_3_velocity)
        + 0.028 * hip_4_velocity
        - 0.21 * ankle_1_angle
    )
    hip_2 = tanh(
        0.111 * hip_3_velocity
        - 0.62 * hip_2_angle
        + 0.85 * ankle_4_angle
        - 0.046 * ankle_1_velocity
        - 0.016 * hip_4_velocity
        - 0.07 * torso_velocity_x
        - 0.83 * torso_height
        - 0.18 * ankle_1_angle
    )
    ankle_2 = tanh(
        -0.024 * hip_2_velocity
        + 0.052 * ankle_4_velocity
        + 0.02 * hip_1_velocity
        + 0.17 * torso_spin_y
        - 0.555 * ankle_2_angle
        - 0.033 * ankle_2_velocity
        - 0.384 * (torso_quat_w * torso_quat_w)
    )
    hip_3 = tanh(
        0.092 * hip_2_velocity
        - 0.75 * hip_3_angle
        - 0.69 * hip_1_angle
        - 0.05 * hip_4_velocity
        - 1.03 * ankle_2_angle
        - 0.52 * torso_height
        + 0.08 * torso_spin_y
    )
    ankle_3 = tanh(
        -0.039 * hip_4_velocity
        - 0.2 * torso_spin_x
        + 0.26 * torso_spin_y
        - 0.24 * ankle_3_angle
    )

How to read them:
    Arithmetic is float32, in the order written.
    An action that comes out as NaN becomes 0.
    A reading that is not finite gives every action its rest.

Observations:
    index  name              unit   used
    0      torso_height      m      yes
    1      torso_quat_w             yes
    2      torso_quat_x             yes
    3      torso_quat_y             no
    4      torso_quat_z             yes
    5      hip_1_angle       rad    yes
    6      ankle_1_angle     rad    yes
    7      hip_2_angle       rad    yes
    8      ankle_2_angle     rad    yes
    9      hip_3_angle       rad    yes
    10     ankle_3_angle     rad    yes
    11     hip_4_angle       rad    yes
    12     ankle_4_angle     rad    yes
    13     torso_velocity_x  m/s    yes
    14     torso_velocity_y  m/s    no
    15     torso_velocity_z  m/s    yes
    16     torso_spin_x      rad/s  yes
    17     torso_spin_y      rad/s  yes
    18     torso_spin_z      rad/s  no
    19     hip_1_velocity    rad/s  yes
    20     ankle_1_velocity  rad/s  yes
    21     hip_2_velocity    rad/s  yes
    22     ankle_2_velocity  rad/s  yes
    23     hip_3_velocity    rad/s  yes
    24     ankle_3_velocity  rad/s  no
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
    torso_quat_w, torso_quat_x, torso_quat_z: the torso's orientation in the world's
        frame, and (1, 0, 0, 0) when level.
    hip_1_angle, ankle_1_angle, hip_2_angle, ankle_2_angle, hip_3_angle,
        ankle_3_angle, hip_4_angle, ankle_4_angle: relative to the parent link, and
        0 in the model's own pose.
    torso_velocity_x, torso_velocity_z: in the world's frame.
    torso_spin_x, torso_spin_y: about the torso's own axis.
    hip_1_velocity, ankle_1_velocity, hip_2_velocity, ankle_2_velocity,
        hip_3_velocity, hip_4_velocity, ankle_4_velocity: relative to the parent
        link.
    hip_4, ankle_4, hip_1, ankle_1, hip_2, ankle_2, hip_3, ankle_3: 1 gives 150 N m
        at the joint.

Observations that drive each action:
    hip_4: torso_quat_x, hip_4_angle, torso_velocity_x, torso_spin_y,
        hip_1_velocity, hip_2_velocity, hip_4_velocity, ankle_4_velocity
    ankle_4: torso_velocity_z, torso_spin_x, torso_spin_y, hip_2_velocity
    hip_1: torso_quat_z, hip_1_angle, ankle_1_angle, hip_2_angle, torso_velocity_x,
        torso_spin_x, hip_1_velocity, hip_3_velocity, hip_4_velocity
    ankle_1: torso_quat_w, ankle_1_angle, hip_2_angle, ankle_1_velocity,
        hip_3_velocity, hip_4_velocity
    hip_2: torso_height, ankle_1_angle, hip_2_angle, ankle_4_angle,
        torso_velocity_x, ankle_1_velocity, hip_3_velocity, hip_4_velocity
    ankle_2: torso_quat_w, ankle_2_angle, torso_spin_y, hip_1_velocity,
        hip_2_velocity, ankle_2_velocity, ankle_4_velocity
    hip_3: torso_height, hip_1_angle, ankle_2_angle, hip_3_angle, torso_spin_y,
        hip_2_velocity, hip_4_velocity
    ankle_3: ankle_3_angle, torso_spin_x, torso_spin_y, hip_4_velocity

Mean return 5178.5 over 100 fresh episodes; doing nothing scores 999.9.
Median 5298.1, standard deviation 540.4, worst 1136.1, best 5666.9.
Of these episodes, 1 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
hip_4 is at a limit in 0% of steps, and moves by 0.179 a step. It chatters: 21% of
    calls turn a swing back.
ankle_4 is at a limit in 0% of steps, and moves by 0.2 a step. It chatters: 32% of
    calls turn a swing back.
hip_1 is at a limit in 0% of steps, and moves by 0.183 a step.
ankle_1 is at a limit in 0% of steps, and moves by 0.155 a step. It chatters: 21% of
    calls turn a swing back.
hip_2 is at a limit in 0% of steps, and moves by 0.273 a step.
ankle_2 is at a limit in 0% of steps, and moves by 0.122 a step. It chatters: 25% of
    calls turn a swing back.
hip_3 is at a limit in 0% of steps, and moves by 0.262 a step.
ankle_3 is at a limit in 0% of steps, and moves by 0.137 a step. It chatters: 34% of
    calls turn a swing back.
Conditions: delay 0 ms to 50 ms; noise 0.01.
It holds up to 50 ms of delay; strength from 1x to 1.03x; friction from 0.875x to
    1x, each with the other trained conditions at their worst.

What it has read, which in_envelope goes by:
    observation       visited          return if stuck at its mean (else 5179)
    torso_height      0.303 to 0.925   5137
    torso_quat_w      -0.932 to 1.12   5184
    torso_quat_x      -0.321 to 0.23   5110
    torso_quat_z      -1.03 to 1.02    4348
    hip_1_angle       -0.895 to 1.01   3100
    ankle_1_angle     0.358 to 1.25    4878
    hip_2_angle       -0.979 to 0.909  958.7
    ankle_2_angle     -1.25 to -0.365  4430
    hip_3_angle       -0.903 to 0.999  2928
    ankle_3_angle     -1.34 to -0.338  5231
    hip_4_angle       -0.97 to 0.792   4238
    ankle_4_angle     0.327 to 1.38    4829
    torso_velocity_x  -4.51 to 6.53    4216
    torso_velocity_z  -2.4 to 2.11     4895
    torso_spin_x      -2.01 to 2.26    3042
    torso_spin_y      -2 to 2.43       3933
    hip_1_velocity    -9.54 to 11.2    831.9
    ankle_1_velocity  -7.15 to 4.64    4620
    hip_2_velocity    -14.2 to 11.4    989.2
    ankle_2_velocity  -4.39 to 5.97    4987
    hip_3_velocity    -14.4 to 12.7    986.4
    hip_4_velocity    -12.4 to 9.28    1272
    ankle_4_velocity  -6.04 to 6.89    4083

Generated by gpcompile from policy sha256:417606e8413e4b95; regenerate, do not edit.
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
POLICY_HASH = "417606e8413e4b95"

_USED = [
    0,
    1,
    2,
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
    15,
    16,
    17,
    19,
    20,
    21,
    22,
    23,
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
    torso_quat_w = observation[:, 1]
    torso_quat_x = observation[:, 2]
    torso_quat_z = observation[:, 4]
    hip_1_angle = observation[:, 5]
    ankle_1_angle = observation[:, 6]
    hip_2_angle = observation[:, 7]
    ankle_2_angle = observation[:, 8]
    hip_3_angle = observation[:, 9]
    ankle_3_angle = observation[:, 10]
    hip_4_angle = observation[:, 11]
    ankle_4_angle = observation[:, 12]
    torso_velocity_x = observation[:, 13]
    torso_velocity_z = observation[:, 15]
    torso_spin_x = observation[:, 16]
    torso_spin_y = observation[:, 17]
    hip_1_velocity = observation[:, 19]
    ankle_1_velocity = observation[:, 20]
    hip_2_velocity = observation[:, 21]
    ankle_2_velocity = observation[:, 22]
    hip_3_velocity = observation[:, 23]
    hip_4_velocity = observation[:, 25]
    ankle_4_velocity = observation[:, 26]

    hip_4 = jnp.tanh(
        -1.0 * hip_4_angle
        + 0.07 * hip_1_velocity
        - 0.049 * hip_4_velocity
        - 0.085 * ankle_4_velocity
        - 0.023 * hip_2_velocity
        - 0.097 * torso_velocity_x
        - 0.21 * torso_spin_y
        - 1.5 * torso_quat_x
        - 0.595
    )
    ankle_4 = jnp.tanh(
        0.34 * torso_spin_x
        + 0.023 * hip_2_velocity
        + 0.22 * torso_spin_y
        - 0.12 * torso_velocity_z
    )
    hip_1 = jnp.tanh(
        -1.08 * hip_1_angle
        - 0.089 * hip_1_velocity
        + 0.056 * hip_4_velocity
        - 0.027 * hip_3_velocity
        - 0.32 * torso_spin_x
        + 0.25 * hip_2_angle
        + 0.86 * ankle_1_angle
        + 0.111 * torso_velocity_x
        - 0.84 * torso_quat_z
    )
    ankle_1 = jnp.tanh(
        0.62 * hip_2_angle
        - 0.086 * ankle_1_velocity
        - 0.018 * (torso_quat_w * hip_3_velocity)
        + 0.028 * hip_4_velocity
        - 0.21 * ankle_1_angle
    )
    hip_2 = jnp.tanh(
        0.111 * hip_3_velocity
        - 0.62 * hip_2_angle
        + 0.85 * ankle_4_angle
        - 0.046 * ankle_1_velocity
        - 0.016 * hip_4_velocity
        - 0.07 * torso_velocity_x
        - 0.83 * torso_height
        - 0.18 * ankle_1_angle
    )
    ankle_2 = jnp.tanh(
        -0.024 * hip_2_velocity
        + 0.052 * ankle_4_velocity
        + 0.02 * hip_1_velocity
        + 0.17 * torso_spin_y
        - 0.555 * ankle_2_angle
        - 0.033 * ankle_2_velocity
        - 0.384 * (torso_quat_w * torso_quat_w)
    )
    hip_3 = jnp.tanh(
        0.092 * hip_2_velocity
        - 0.75 * hip_3_angle
        - 0.69 * hip_1_angle
        - 0.05 * hip_4_velocity
        - 1.03 * ankle_2_angle
        - 0.52 * torso_height
        + 0.08 * torso_spin_y
    )
    ankle_3 = jnp.tanh(
        -0.039 * hip_4_velocity
        - 0.2 * torso_spin_x
        + 0.26 * torso_spin_y
        - 0.24 * ankle_3_angle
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
        0.177, -1.35, -0.432, -1.45, -1.28, 0.179, -1.36, -1.43, -1.29, -1.55, -1.33,
        0.163, -6.73, -3.31, -2.87, -2.89, -13.7, -9.52, -19.4, -6.47, -19.9, -16.8,
        -8.64
    ])
    high = jnp.float32([
        1.06, 1.54, 0.341, 1.44, 1.4, 1.43, 1.29, -0.186, 1.39, -0.169, 1.15, 1.6, 8.75,
        3.02, 3.12, 3.32, 15.4, 7.01, 16.6, 8.05, 18.2, 13.7, 9.49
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
        [-1.3, -0.4279, -2.086, -2.63, 1.781, 0.3083, 0.6738, 0.05471, -1.12, -4.058,
         2.691, -1.587, -0.5455, 1.165, 2.345, -0.8987, 0.05247, 1.823, 1.094, -1.431,
         0.756, -1.169, -1.901],
        [0.27475, 0.45018, -0.18022, 0.16771, -0.59559, -0.3188, 0.30765, 0.30664],
        [0.27479, 0.45021, -0.18018, 0.16774, -0.59555, -0.31876, 0.30768, 0.30667],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: a8d4114f22fcb505
