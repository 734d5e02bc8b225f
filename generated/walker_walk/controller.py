"""Controller for playground:WalkerWalk (mjx physics). Call it every 0.025 s.

Equations:
    right_hip = tanh(
        -2.89 * torso_xx
        - 6.633 * torso_xz
        - 1.871 * right_thigh_xx
        + 7.162 * right_leg_xz
        - 7.072 * right_foot_xx
        + 8.834 * left_thigh_xx
        + 2.213 * left_foot_xx
        - 1.011 * rootx_qvel
        - 0.2307 * right_knee_qvel
        + 0.04209 * right_ankle_qvel
        + 0.1495 * left_knee_qvel
    )
    right_knee = tanh(
        7.924 * torso_xz
        - 6.298 * right_thigh_xz
        + 3.586 * right_foot_xx
        - 10.19 * left_thigh_xx
        - 5.524 * left_leg_xx
        - 1.613 * rootz_qvel
        + 1.928 * rootx_qvel
        - 0.1747 * right_hip_qvel
        - 0.133 * right_knee_qvel
        - 0.142 * left_knee_qvel
    )
    right_ankle = tanh(
        -2.308 * torso_xx
        - 4.258 * right_thigh_xz
        + 3.834 * left_thigh_xx
        - 0.2064 * left_hip_qvel
    )
    left_hip = tanh(
        -4.386 * right_thigh_xx
        + 2.127 * right_leg_xx
        + 4.214 * right_leg_xz
        - 5.326 * left_leg_xx
        - 5.371 * left_leg_xz
        - 0.7245 * rooty_qvel
        + 0.3489 * right_hip_qvel
        + 0.1129 * right_knee_qvel
    )
    left_knee = tanh(
        4.759 * torso_xx
        - 2.296 * right_thigh_xx
        + 13.83 * left_thigh_xx
        - 2.572 * left_thigh_xz
        - 5.876 * left_leg_xx
        - 1.59 * rootz_qvel
        - 2.594 * rootx_qvel
        - 0.4263 * rooty_qvel
        + 0.159 * right_hip_qvel
        + 0.07193 * right_knee_qvel
        - 0.1609 * left_knee_qvel
        - 5.623
    )
    left_ankle = tanh(
        2.444 * torso_xx
        + 3.602 * right_thigh_xx
        + 4.94 * right_thigh_xz
        - 2.567 * left_thigh_xz
        + 1.838 * rootz_qvel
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
    7      right_foot_xz            any    no
    8      left_thigh_xx            any    yes
    9      left_thigh_xz            any    yes
    10     left_leg_xx              any    yes
    11     left_leg_xz              any    yes
    12     left_foot_xx             any    yes
    13     left_foot_xz             any    no
    14     torso_zz                 any    no
    15     rootz_qvel        m/s    any    yes
    16     rootx_qvel        m/s    any    yes
    17     rooty_qvel        rad/s  any    yes
    18     right_hip_qvel    rad/s  any    yes
    19     right_knee_qvel   rad/s  any    yes
    20     right_ankle_qvel  rad/s  any    yes
    21     left_hip_qvel     rad/s  any    yes
    22     left_knee_qvel    rad/s  any    yes
    23     left_ankle_qvel   rad/s  any    no

Actions:
    index  name         range
    0      right_hip    -1 to 1
    1      right_knee   -1 to 1
    2      right_ankle  -1 to 1
    3      left_hip     -1 to 1
    4      left_knee    -1 to 1
    5      left_ankle   -1 to 1

Observations that drive each action:
    right_hip: torso_xx, torso_xz, right_thigh_xx, right_leg_xz, right_foot_xx,
        left_thigh_xx, left_foot_xx, rootx_qvel, right_knee_qvel, right_ankle_qvel,
        left_knee_qvel
    right_knee: torso_xz, right_thigh_xz, right_foot_xx, left_thigh_xx, left_leg_xx,
        rootz_qvel, rootx_qvel, right_hip_qvel, right_knee_qvel, left_knee_qvel
    right_ankle: torso_xx, right_thigh_xz, left_thigh_xx, left_hip_qvel
    left_hip: right_thigh_xx, right_leg_xx, right_leg_xz, left_leg_xx, left_leg_xz,
        rooty_qvel, right_hip_qvel, right_knee_qvel
    left_knee: torso_xx, right_thigh_xx, left_thigh_xx, left_thigh_xz, left_leg_xx,
        rootz_qvel, rootx_qvel, rooty_qvel, right_hip_qvel, right_knee_qvel,
        left_knee_qvel
    left_ankle: torso_xx, right_thigh_xx, right_thigh_xz, left_thigh_xz, rootz_qvel

Mean return 946.5 over 100 fresh episodes; doing nothing scores 20.5.
Median 957.1, standard deviation 44.9, worst 753.9, best 996.6.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
right_hip is at a limit in 81% of steps, and moves by 0.152 a step.
right_knee is at a limit in 52% of steps, and moves by 0.163 a step.
right_ankle is at a limit in 87% of steps, and moves by 0.0135 a step.
left_hip is at a limit in 66% of steps, and moves by 0.149 a step.
left_knee is at a limit in 21% of steps, and moves by 0.308 a step.
left_ankle is at a limit in 69% of steps, and moves by 0.161 a step.
It holds up to 22.5 ms of delay; mass from 0.375x to 1.19x; strength from 0.85x to
    2.62x; friction from 0.0625x or less to 7.5x. Past that, it loses a fifth of its
    lead over doing nothing.

Generated by gpcompile from policy sha256:a3287fe420e19658; regenerate, do not edit.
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
    20,
    21,
    22,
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
    left_thigh_xx = observation[:, 8]
    left_thigh_xz = observation[:, 9]
    left_leg_xx = observation[:, 10]
    left_leg_xz = observation[:, 11]
    left_foot_xx = observation[:, 12]
    rootz_qvel = observation[:, 15]
    rootx_qvel = observation[:, 16]
    rooty_qvel = observation[:, 17]
    right_hip_qvel = observation[:, 18]
    right_knee_qvel = observation[:, 19]
    right_ankle_qvel = observation[:, 20]
    left_hip_qvel = observation[:, 21]
    left_knee_qvel = observation[:, 22]

    right_hip = jnp.tanh(
        -2.89 * torso_xx
        - 6.633 * torso_xz
        - 1.871 * right_thigh_xx
        + 7.162 * right_leg_xz
        - 7.072 * right_foot_xx
        + 8.834 * left_thigh_xx
        + 2.213 * left_foot_xx
        - 1.011 * rootx_qvel
        - 0.2307 * right_knee_qvel
        + 0.04209 * right_ankle_qvel
        + 0.1495 * left_knee_qvel
    )
    right_knee = jnp.tanh(
        7.924 * torso_xz
        - 6.298 * right_thigh_xz
        + 3.586 * right_foot_xx
        - 10.19 * left_thigh_xx
        - 5.524 * left_leg_xx
        - 1.613 * rootz_qvel
        + 1.928 * rootx_qvel
        - 0.1747 * right_hip_qvel
        - 0.133 * right_knee_qvel
        - 0.142 * left_knee_qvel
    )
    right_ankle = jnp.tanh(
        -2.308 * torso_xx
        - 4.258 * right_thigh_xz
        + 3.834 * left_thigh_xx
        - 0.2064 * left_hip_qvel
    )
    left_hip = jnp.tanh(
        -4.386 * right_thigh_xx
        + 2.127 * right_leg_xx
        + 4.214 * right_leg_xz
        - 5.326 * left_leg_xx
        - 5.371 * left_leg_xz
        - 0.7245 * rooty_qvel
        + 0.3489 * right_hip_qvel
        + 0.1129 * right_knee_qvel
    )
    left_knee = jnp.tanh(
        4.759 * torso_xx
        - 2.296 * right_thigh_xx
        + 13.83 * left_thigh_xx
        - 2.572 * left_thigh_xz
        - 5.876 * left_leg_xx
        - 1.59 * rootz_qvel
        - 2.594 * rootx_qvel
        - 0.4263 * rooty_qvel
        + 0.159 * right_hip_qvel
        + 0.07193 * right_knee_qvel
        - 0.1609 * left_knee_qvel
        - 5.623
    )
    left_ankle = jnp.tanh(
        2.444 * torso_xx
        + 3.602 * right_thigh_xx
        + 4.94 * right_thigh_xz
        - 2.567 * left_thigh_xz
        + 1.838 * rootz_qvel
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
        [-0.07596, 0.595, 0.2997, 0.3135, -0.009868, 0.6656, 0.3495, 0.2199, -0.6319,
         0.3666, -0.1189, 0.3138, -0.9981, -0.7849, 1.085, 0.7259, 0.5703, 0.9358,
         0.6986, 0.1564],
        [0.87851, -0.38035, -0.43064, -0.30315, -0.70065, 0.97713],
        [0.87855, -0.38031, -0.43061, -0.30311, -0.70061, 0.97716],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: deb7b6ca1843978f
