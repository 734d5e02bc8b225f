"""Controller for ant (spring physics). Call it every 0.05 s.

Equations:
    hip_4 = tanh(
        -1.473 * torso_quat_x
        - 1.005 * hip_4_angle
        - 0.09745 * torso_velocity_x
        - 0.2121 * torso_spin_y
        + 0.06989 * hip_1_velocity
        - 0.02276 * hip_2_velocity
        - 0.04869 * hip_4_velocity
        - 0.085 * ankle_4_velocity
        - 0.5945
    )
    ankle_4 = tanh(
        -0.1215 * torso_velocity_z
        + 0.3436 * torso_spin_x
        + 0.2216 * torso_spin_y
        + 0.0233 * hip_2_velocity
    )
    hip_1 = tanh(
        -0.8385 * torso_quat_z
        - 1.081 * hip_1_angle
        + 0.8568 * ankle_1_angle
        + 0.253 * hip_2_angle
        + 0.1107 * torso_velocity_x
        - 0.3158 * torso_spin_x
        - 0.08867 * hip_1_velocity
        - 0.02685 * hip_3_velocity
        + 0.05628 * hip_4_velocity
    )
    ankle_1 = tanh(
        -0.2086 * ankle_1_angle
        + 0.6174 * hip_2_angle
        - 0.0856 * ankle_1_velocity
        + 0.02841 * hip_4_velocity
        - 0.01798 * (torso_quat_w * hip_3_velocity)
    )
    hip_2 = tanh(
        -0.8346 * torso_height
        - 0.176 * ankle_1_angle
        - 0.621 * hip_2_angle
        + 0.8507 * ankle_4_angle
        - 0.06974 * torso_velocity_x
        - 0.04612 * ankle_1_velocity
        + 0.1109 * hip_3_velocity
        - 0.01551 * hip_4_velocity
    )
    ankle_2 = tanh(
        -0.5553 * ankle_2_angle
        + 0.1679 * torso_spin_y
        + 0.0197 * hip_1_velocity
        - 0.024 * hip_2_velocity
        - 0.03315 * ankle_2_velocity
        + 0.05243 * ankle_4_velocity
        - 0.3843 * (torso_quat_w * torso_quat_w)
    )
    hip_3 = tanh(
        -0.5183 * torso_height
        - 0.6887 * hip_1_angle
        - 1.033 * ankle_2_angle
        - 0.7465 * hip_3_angle
        + 0.08183 * torso_spin_y
        + 0.09213 * hip_2_velocity
        - 0.05026 * hip_4_velocity
    )
    ankle_3 = tanh(
        -0.2436 * ankle_3_angle
        - 0.1974 * torso_spin_x
        + 0.2612 * torso_spin_y
        - 0.03872 * hip_4_velocity
    )

How to read them:
    Arithmetic is float32, in the order written.
    An action that comes out as NaN becomes 0.

Observations:
    index  name              unit   range  used
    0      torso_height      m      any    yes
    1      torso_quat_w             any    yes
    2      torso_quat_x             any    yes
    3      torso_quat_y             any    no
    4      torso_quat_z             any    yes
    5      hip_1_angle       rad    any    yes
    6      ankle_1_angle     rad    any    yes
    7      hip_2_angle       rad    any    yes
    8      ankle_2_angle     rad    any    yes
    9      hip_3_angle       rad    any    yes
    10     ankle_3_angle     rad    any    yes
    11     hip_4_angle       rad    any    yes
    12     ankle_4_angle     rad    any    yes
    13     torso_velocity_x  m/s    any    yes
    14     torso_velocity_y  m/s    any    no
    15     torso_velocity_z  m/s    any    yes
    16     torso_spin_x      rad/s  any    yes
    17     torso_spin_y      rad/s  any    yes
    18     torso_spin_z      rad/s  any    no
    19     hip_1_velocity    rad/s  any    yes
    20     ankle_1_velocity  rad/s  any    yes
    21     hip_2_velocity    rad/s  any    yes
    22     ankle_2_velocity  rad/s  any    yes
    23     hip_3_velocity    rad/s  any    yes
    24     ankle_3_velocity  rad/s  any    no
    25     hip_4_velocity    rad/s  any    yes
    26     ankle_4_velocity  rad/s  any    yes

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

Mean return 5191.5 over 100 fresh episodes; doing nothing scores 999.9.
Median 5307.1, standard deviation 590.6, worst 235.1, best 5650.4.
Of these episodes, 1 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
hip_4 is at a limit in 0% of steps, and moves by 0.178 a step.
ankle_4 is at a limit in 0% of steps, and moves by 0.202 a step.
hip_1 is at a limit in 0% of steps, and moves by 0.183 a step.
ankle_1 is at a limit in 0% of steps, and moves by 0.155 a step.
hip_2 is at a limit in 0% of steps, and moves by 0.273 a step.
ankle_2 is at a limit in 0% of steps, and moves by 0.121 a step.
hip_3 is at a limit in 0% of steps, and moves by 0.262 a step.
ankle_3 is at a limit in 0% of steps, and moves by 0.135 a step.
Conditions: delay 0 ms to 50 ms; noise 0.01.
It holds up to 50 ms of delay; strength from 0.925x to 1.03x; friction from 0.812x
    to 1.62x. Past that, it loses a fifth of its lead over doing nothing.

Generated by gpcompile from policy sha256:64a6b95640cb0ab8; regenerate, do not edit.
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


def act(observation):
    """Observations (..., 27) to float32 actions (..., 8), finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action or a non-finite used observation clears ok."""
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
        -1.473 * torso_quat_x
        - 1.005 * hip_4_angle
        - 0.09745 * torso_velocity_x
        - 0.2121 * torso_spin_y
        + 0.06989 * hip_1_velocity
        - 0.02276 * hip_2_velocity
        - 0.04869 * hip_4_velocity
        - 0.085 * ankle_4_velocity
        - 0.5945
    )
    ankle_4 = jnp.tanh(
        -0.1215 * torso_velocity_z
        + 0.3436 * torso_spin_x
        + 0.2216 * torso_spin_y
        + 0.0233 * hip_2_velocity
    )
    hip_1 = jnp.tanh(
        -0.8385 * torso_quat_z
        - 1.081 * hip_1_angle
        + 0.8568 * ankle_1_angle
        + 0.253 * hip_2_angle
        + 0.1107 * torso_velocity_x
        - 0.3158 * torso_spin_x
        - 0.08867 * hip_1_velocity
        - 0.02685 * hip_3_velocity
        + 0.05628 * hip_4_velocity
    )
    ankle_1 = jnp.tanh(
        -0.2086 * ankle_1_angle
        + 0.6174 * hip_2_angle
        - 0.0856 * ankle_1_velocity
        + 0.02841 * hip_4_velocity
        - 0.01798 * (torso_quat_w * hip_3_velocity)
    )
    hip_2 = jnp.tanh(
        -0.8346 * torso_height
        - 0.176 * ankle_1_angle
        - 0.621 * hip_2_angle
        + 0.8507 * ankle_4_angle
        - 0.06974 * torso_velocity_x
        - 0.04612 * ankle_1_velocity
        + 0.1109 * hip_3_velocity
        - 0.01551 * hip_4_velocity
    )
    ankle_2 = jnp.tanh(
        -0.5553 * ankle_2_angle
        + 0.1679 * torso_spin_y
        + 0.0197 * hip_1_velocity
        - 0.024 * hip_2_velocity
        - 0.03315 * ankle_2_velocity
        + 0.05243 * ankle_4_velocity
        - 0.3843 * (torso_quat_w * torso_quat_w)
    )
    hip_3 = jnp.tanh(
        -0.5183 * torso_height
        - 0.6887 * hip_1_angle
        - 1.033 * ankle_2_angle
        - 0.7465 * hip_3_angle
        + 0.08183 * torso_spin_y
        + 0.09213 * hip_2_velocity
        - 0.05026 * hip_4_velocity
    )
    ankle_3 = jnp.tanh(
        -0.2436 * ankle_3_angle
        - 0.1974 * torso_spin_x
        + 0.2612 * torso_spin_y
        - 0.03872 * hip_4_velocity
    )

    action = jnp.stack(
        [hip_4, ankle_4, hip_1, ankle_1, hip_2, ankle_2, hip_3, ankle_3], axis=1
    )
    ok = jnp.isfinite(observation[:, _USED]).all(axis=1)
    failed = jnp.isnan(action)
    ok &= ~failed.any(axis=1)
    action = jnp.where(failed, jnp.float32(0), action)
    return action.reshape(*batch, 8), ok.reshape(batch)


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
        [2.285, -0.7235, 1.963, 1.283, -0.6177, 2.192, -0.656, -0.5971, -0.8025, 2.657,
         -2.168, 0.4183, -6.524, 0.8836, 0.4405, 1.391, -1.099, -3.244, -3.594, -0.8822,
         2.556, -4.883, -5.97],
        [-0.21294, 0.26222, 0.19425, -0.59803, -0.51231, 0.14378, 0.4503, -0.17984],
        [-0.21291, 0.26225, 0.19428, -0.598, -0.51228, 0.14381, 0.45033, -0.17981],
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

# gpcompile checksum: 65cb8e9970228764
