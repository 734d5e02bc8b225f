"""Controller for playground:WalkerWalk (mjx physics). Call it every 0.025 s.

Equations:
    right_hip = tanh(
        -0.4821 * torso_xx
        - 0.8536 * right_thigh_xx
        + 0.8105 * right_thigh_xz
        + 1.186 * right_leg_xx
        - 1.623 * right_leg_xz
        + 0.8034 * right_foot_xz
        - 0.494 * left_thigh_xz
        - 0.5819 * left_leg_xx
        - 0.1394 * rootz_qvel
        - 0.4802 * rootx_qvel
        - 0.07122 * rooty_qvel
        + 0.09371 * left_hip_qvel
        + 0.4934
    )
    right_knee = tanh(
        0.7262 * torso_xx
        - 1.539 * torso_xz
        + 1.318 * right_thigh_xx
        + 0.7361 * right_thigh_xz
        + 0.2875 * right_leg_xz
        - 1.596 * left_thigh_xx
        + 1.726 * left_thigh_xz
        + 2.238 * left_leg_xx
        - 0.3886 * left_leg_xz
        + 1.074 * torso_zz
        - 0.1814 * rootz_qvel
        - 0.06316 * rooty_qvel
        + 0.03174 * left_hip_qvel
        + 0.05219 * left_ankle_qvel
    )
    right_ankle = tanh(
        -0.09837 * torso_xx
        + 0.5651 * right_thigh_xx
        + 0.7211 * left_thigh_xx
        + 0.2181 * rootx_qvel
        - 0.06012 * right_ankle_qvel
        + 0.03593 * left_hip_qvel
        + 0.02716 * left_knee_qvel
    )
    left_hip = tanh(
        -1.63 * torso_xz
        - 0.4423 * right_thigh_xx
        + 1.936 * right_thigh_xz
        + 1.271 * right_leg_xx
        + 0.9158 * right_leg_xz
        - 0.39 * left_foot_xx
        - 0.2617 * rootz_qvel
        - 0.2949 * rootx_qvel
        + 0.04658 * right_hip_qvel
        + 0.1289 * right_knee_qvel
        - 0.06601 * left_knee_qvel
        + 0.5682
    )
    left_knee = tanh(
        1.111 * torso_xx
        - 0.3714 * right_thigh_xz
        + 0.4948 * right_leg_xx
        + 0.7293 * right_leg_xz
        - 1.173 * right_foot_xx
        - 1.181 * left_thigh_xz
        + 0.9574 * left_foot_xz
        - 0.4143 * rootx_qvel
        - 0.06551 * rooty_qvel
        + 0.08446 * right_hip_qvel
        - 0.05908 * left_hip_qvel
        - 0.04714 * left_knee_qvel
        - 1.566
    )
    left_ankle = tanh(
        0.719 * torso_xx
        + 0.3244 * torso_xz
        - 0.2045 * right_leg_xx
        - 0.3197 * left_leg_xz
        + 0.2666 * left_foot_xx
    )

How to read them:
    Arithmetic is float32, in the order written.
    An action that comes out as NaN becomes 0.

Observations:
    index  name              unit   range  used
    0      torso_xx                 any    yes
    1      torso_xz                 any    yes
    2      right_thigh_xx           any    yes
    3      right_thigh_xz           any    yes
    4      right_leg_xx             any    yes
    5      right_leg_xz             any    yes
    6      right_foot_xx            any    yes
    7      right_foot_xz            any    yes
    8      left_thigh_xx            any    yes
    9      left_thigh_xz            any    yes
    10     left_leg_xx              any    yes
    11     left_leg_xz              any    yes
    12     left_foot_xx             any    yes
    13     left_foot_xz             any    yes
    14     torso_zz                 any    yes
    15     rootz_qvel        m/s    any    yes
    16     rootx_qvel        m/s    any    yes
    17     rooty_qvel        rad/s  any    yes
    18     right_hip_qvel    rad/s  any    yes
    19     right_knee_qvel   rad/s  any    yes
    20     right_ankle_qvel  rad/s  any    yes
    21     left_hip_qvel     rad/s  any    yes
    22     left_knee_qvel    rad/s  any    yes
    23     left_ankle_qvel   rad/s  any    yes

Actions:
    index  name         range
    0      right_hip    -1 to 1
    1      right_knee   -1 to 1
    2      right_ankle  -1 to 1
    3      left_hip     -1 to 1
    4      left_knee    -1 to 1
    5      left_ankle   -1 to 1

Observations that drive each action:
    right_hip: torso_xx, right_thigh_xx, right_thigh_xz, right_leg_xx, right_leg_xz,
        right_foot_xz, left_thigh_xz, left_leg_xx, rootz_qvel, rootx_qvel,
        rooty_qvel, left_hip_qvel
    right_knee: torso_xx, torso_xz, right_thigh_xx, right_thigh_xz, right_leg_xz,
        left_thigh_xx, left_thigh_xz, left_leg_xx, left_leg_xz, torso_zz,
        rootz_qvel, rooty_qvel, left_hip_qvel, left_ankle_qvel
    right_ankle: torso_xx, right_thigh_xx, left_thigh_xx, rootx_qvel,
        right_ankle_qvel, left_hip_qvel, left_knee_qvel
    left_hip: torso_xz, right_thigh_xx, right_thigh_xz, right_leg_xx, right_leg_xz,
        left_foot_xx, rootz_qvel, rootx_qvel, right_hip_qvel, right_knee_qvel,
        left_knee_qvel
    left_knee: torso_xx, right_thigh_xz, right_leg_xx, right_leg_xz, right_foot_xx,
        left_thigh_xz, left_foot_xz, rootx_qvel, rooty_qvel, right_hip_qvel,
        left_hip_qvel, left_knee_qvel
    left_ankle: torso_xx, torso_xz, right_leg_xx, left_leg_xz, left_foot_xx

Mean return 747.1 over 100 fresh episodes; doing nothing scores 20.5.
Median 777.3, standard deviation 112.6, worst 40.4, best 812.6.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
right_hip is at a limit in 13% of steps, and moves by 0.119 a step.
right_knee is at a limit in 57% of steps, and moves by 0.0849 a step.
right_ankle is at a limit in 2% of steps, and moves by 0.122 a step.
left_hip is at a limit in 21% of steps, and moves by 0.135 a step.
left_knee is at a limit in 3% of steps, and moves by 0.129 a step.
left_ankle is at a limit in 0% of steps, and moves by 0.0213 a step.
It holds up to 27.5 ms of delay; mass from 0.75x to 1.25x; strength from 0.825x to
    1.22x; friction from 0.141x to 6x. Past that, it loses a fifth of its lead over
    doing nothing.

Generated by gpcompile from policy sha256:8f7357ecb73503e9; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "torso_xx",
    "torso_xz",
    "right_thigh_xx",
    "right_thigh_xz",
    "right_leg_xx",
    "right_leg_xz",
    "right_foot_xx",
    "right_foot_xz",
    "left_thigh_xx",
    "left_thigh_xz",
    "left_leg_xx",
    "left_leg_xz",
    "left_foot_xx",
    "left_foot_xz",
    "torso_zz",
    "rootz_qvel",
    "rootx_qvel",
    "rooty_qvel",
    "right_hip_qvel",
    "right_knee_qvel",
    "right_ankle_qvel",
    "left_hip_qvel",
    "left_knee_qvel",
    "left_ankle_qvel",
)
ACTIONS = (
    "right_hip",
    "right_knee",
    "right_ankle",
    "left_hip",
    "left_knee",
    "left_ankle",
)
PERIOD = 0.025  # seconds between calls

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
    17,
    18,
    19,
    20,
    21,
    22,
    23,
]  # the observations that are read


def act(observation):
    """Observations (..., 24) to float32 actions (..., 6), finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action or a non-finite used observation clears ok."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (24,):
        raise ValueError(f"expected shape (..., 24), got {observation.shape}")
    batch = observation.shape[:-1]
    observation = observation.reshape(-1, 24)

    torso_xx = observation[:, 0]
    torso_xz = observation[:, 1]
    right_thigh_xx = observation[:, 2]
    right_thigh_xz = observation[:, 3]
    right_leg_xx = observation[:, 4]
    right_leg_xz = observation[:, 5]
    right_foot_xx = observation[:, 6]
    right_foot_xz = observation[:, 7]
    left_thigh_xx = observation[:, 8]
    left_thigh_xz = observation[:, 9]
    left_leg_xx = observation[:, 10]
    left_leg_xz = observation[:, 11]
    left_foot_xx = observation[:, 12]
    left_foot_xz = observation[:, 13]
    torso_zz = observation[:, 14]
    rootz_qvel = observation[:, 15]
    rootx_qvel = observation[:, 16]
    rooty_qvel = observation[:, 17]
    right_hip_qvel = observation[:, 18]
    right_knee_qvel = observation[:, 19]
    right_ankle_qvel = observation[:, 20]
    left_hip_qvel = observation[:, 21]
    left_knee_qvel = observation[:, 22]
    left_ankle_qvel = observation[:, 23]

    right_hip = jnp.tanh(
        -0.4821 * torso_xx
        - 0.8536 * right_thigh_xx
        + 0.8105 * right_thigh_xz
        + 1.186 * right_leg_xx
        - 1.623 * right_leg_xz
        + 0.8034 * right_foot_xz
        - 0.494 * left_thigh_xz
        - 0.5819 * left_leg_xx
        - 0.1394 * rootz_qvel
        - 0.4802 * rootx_qvel
        - 0.07122 * rooty_qvel
        + 0.09371 * left_hip_qvel
        + 0.4934
    )
    right_knee = jnp.tanh(
        0.7262 * torso_xx
        - 1.539 * torso_xz
        + 1.318 * right_thigh_xx
        + 0.7361 * right_thigh_xz
        + 0.2875 * right_leg_xz
        - 1.596 * left_thigh_xx
        + 1.726 * left_thigh_xz
        + 2.238 * left_leg_xx
        - 0.3886 * left_leg_xz
        + 1.074 * torso_zz
        - 0.1814 * rootz_qvel
        - 0.06316 * rooty_qvel
        + 0.03174 * left_hip_qvel
        + 0.05219 * left_ankle_qvel
    )
    right_ankle = jnp.tanh(
        -0.09837 * torso_xx
        + 0.5651 * right_thigh_xx
        + 0.7211 * left_thigh_xx
        + 0.2181 * rootx_qvel
        - 0.06012 * right_ankle_qvel
        + 0.03593 * left_hip_qvel
        + 0.02716 * left_knee_qvel
    )
    left_hip = jnp.tanh(
        -1.63 * torso_xz
        - 0.4423 * right_thigh_xx
        + 1.936 * right_thigh_xz
        + 1.271 * right_leg_xx
        + 0.9158 * right_leg_xz
        - 0.39 * left_foot_xx
        - 0.2617 * rootz_qvel
        - 0.2949 * rootx_qvel
        + 0.04658 * right_hip_qvel
        + 0.1289 * right_knee_qvel
        - 0.06601 * left_knee_qvel
        + 0.5682
    )
    left_knee = jnp.tanh(
        1.111 * torso_xx
        - 0.3714 * right_thigh_xz
        + 0.4948 * right_leg_xx
        + 0.7293 * right_leg_xz
        - 1.173 * right_foot_xx
        - 1.181 * left_thigh_xz
        + 0.9574 * left_foot_xz
        - 0.4143 * rootx_qvel
        - 0.06551 * rooty_qvel
        + 0.08446 * right_hip_qvel
        - 0.05908 * left_hip_qvel
        - 0.04714 * left_knee_qvel
        - 1.566
    )
    left_ankle = jnp.tanh(
        0.719 * torso_xx
        + 0.3244 * torso_xz
        - 0.2045 * right_leg_xx
        - 0.3197 * left_leg_xz
        + 0.2666 * left_foot_xx
    )

    action = jnp.stack(
        [right_hip, right_knee, right_ankle, left_hip, left_knee, left_ankle], axis=1
    )
    ok = jnp.isfinite(observation[:, _USED]).all(axis=1)
    failed = jnp.isnan(action)
    ok &= ~failed.any(axis=1)
    action = jnp.where(failed, jnp.float32(0), action)
    return action.reshape(*batch, 6), ok.reshape(batch)


def self_test():
    """Raise AssertionError if this machine disagrees with the recorded vectors."""
    for values, lowest, highest, expected_ok in _VECTORS:
        observation = [0.0] * 24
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
        [0.5073, 0.1587, 0.009381, -0.2888, -0.1489, 0.07525, -0.3534, 0.4321, -0.1798,
         -0.1844, -0.4486, -0.2426, 0.3822, -0.2535, 0.5985, 0.1398, -0.5308, 0.1301,
         0.7579, 0.0209, -0.1066, 0.08022, -0.5667, 0.494],
        [0.56554, -0.34337, -0.28778, -0.31655, -0.22314, 0.55537],
        [0.56557, -0.34334, -0.28775, -0.31652, -0.2231, 0.5554],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 75ff60dbd161f817
