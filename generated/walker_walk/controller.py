"""Controller for playground:WalkerWalk (mjx physics). Call it every 0.025 s.

Equations:
    right_hip = tanh(
        7.2 * right_leg_xz
        - 0.23 * right_knee_qvel
        - 7.1 * right_foot_xx
        - 6.6 * torso_xz
        + 8.8 * left_thigh_xx
        - 1.9 * right_thigh_xx
        + 2.2 * left_foot_xx
        - rootx_qvel
        + 0.15 * left_knee_qvel
        - 2.9 * torso_xx
    )
    right_knee = tanh(
        -6.3 * right_thigh_xz
        - 0.13 * right_knee_qvel
        + 8 * torso_xz
        - 5.5 * left_leg_xx
        - 10.2 * left_thigh_xx
        - 0.17 * right_hip_qvel
        - 1.6 * rootz_qvel
        + 1.93 * rootx_qvel
        + 3.6 * right_foot_xx
        - 0.14 * left_knee_qvel
    )
    right_ankle = tanh(-4.3 * right_thigh_xz + 4 * left_thigh_xx)
    left_hip = tanh(
        -4.4 * right_thigh_xx
        + 0.35 * right_hip_qvel
        + 4.2 * right_leg_xz
        - 0.72 * rooty_qvel
        - 5.4 * left_leg_xz
        - 5.3 * left_leg_xx
        + 2.1 * right_leg_xx
    )
    left_knee = tanh(
        13.83 * left_thigh_xx
        - 5.88 * left_leg_xx
        - 2.6 * rootx_qvel
        - 2.3 * right_thigh_xx
        + 0.16 * right_hip_qvel
        - 1.6 * rootz_qvel
        + 0.072 * right_knee_qvel
        - 0.43 * rooty_qvel
        + 4.76 * torso_xx
        - 0.16 * left_knee_qvel
        - 2.6 * left_thigh_xz
        - 5.62
    )
    left_ankle = tanh(
        3.6 * right_thigh_xx
        + 4.9 * right_thigh_xz
        + 1.8 * rootz_qvel
        - 2.6 * left_thigh_xz
        + 2.44 * torso_xx
    )

How to read them:
    Arithmetic is float32, in the order written.
    An action that comes out as NaN becomes 0.
    A reading that is not finite gives every action its rest.

Observations:
    index  name              unit   used
    0      torso_xx                 yes
    1      torso_xz                 yes
    2      right_thigh_xx           yes
    3      right_thigh_xz           yes
    4      right_leg_xx             yes
    5      right_leg_xz             yes
    6      right_foot_xx            yes
    7      right_foot_xz            no
    8      left_thigh_xx            yes
    9      left_thigh_xz            yes
    10     left_leg_xx              yes
    11     left_leg_xz              yes
    12     left_foot_xx             yes
    13     left_foot_xz             no
    14     torso_zz                 no
    15     rootz_qvel        m/s    yes
    16     rootx_qvel        m/s    yes
    17     rooty_qvel        rad/s  yes
    18     right_hip_qvel    rad/s  yes
    19     right_knee_qvel   rad/s  yes
    20     right_ankle_qvel  rad/s  no
    21     left_hip_qvel     rad/s  no
    22     left_knee_qvel    rad/s  yes
    23     left_ankle_qvel   rad/s  no

Actions:
    index  name         range
    0      right_hip    -1 to 1
    1      right_knee   -1 to 1
    2      right_ankle  -1 to 1
    3      left_hip     -1 to 1
    4      left_knee    -1 to 1
    5      left_ankle   -1 to 1

Frames, zeros and gears:
    torso_xx, torso_xz, right_thigh_xx, right_thigh_xz, right_leg_xx, right_leg_xz,
        right_foot_xx, left_thigh_xx, left_thigh_xz, left_leg_xx, left_leg_xz,
        left_foot_xx: the row and column of its rotation matrix into the world's
        frame.
    rootz_qvel: relative to the parent body along (0, 0, 1).
    rootx_qvel: relative to the parent body along (1, 0, 0).
    rooty_qvel: relative to the parent body about (0, 1, 0).
    right_hip_qvel, right_knee_qvel, left_knee_qvel: relative to the parent body
        about (0, -1, 0).
    right_hip, left_hip: 1 gives 100 N m at the joint.
    right_knee, left_knee: 1 gives 50 N m at the joint.
    right_ankle, left_ankle: 1 gives 20 N m at the joint.

Observations that drive each action:
    right_hip: torso_xx, torso_xz, right_thigh_xx, right_leg_xz, right_foot_xx,
        left_thigh_xx, left_foot_xx, rootx_qvel, right_knee_qvel, left_knee_qvel
    right_knee: torso_xz, right_thigh_xz, right_foot_xx, left_thigh_xx, left_leg_xx,
        rootz_qvel, rootx_qvel, right_hip_qvel, right_knee_qvel, left_knee_qvel
    right_ankle: right_thigh_xz, left_thigh_xx
    left_hip: right_thigh_xx, right_leg_xx, right_leg_xz, left_leg_xx, left_leg_xz,
        rooty_qvel, right_hip_qvel
    left_knee: torso_xx, right_thigh_xx, left_thigh_xx, left_thigh_xz, left_leg_xx,
        rootz_qvel, rootx_qvel, rooty_qvel, right_hip_qvel, right_knee_qvel,
        left_knee_qvel
    left_ankle: torso_xx, right_thigh_xx, right_thigh_xz, left_thigh_xz, rootz_qvel

Mean return 946.8 over 100 fresh episodes; doing nothing scores 20.5.
Median 956.3, standard deviation 40.2, worst 751.1, best 996.6.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
right_hip is at a limit in 81% of steps, and moves by 0.147 a step.
right_knee is at a limit in 57% of steps, and moves by 0.157 a step.
right_ankle is at a limit in 98% of steps, and moves by 0.00529 a step.
left_hip is at a limit in 55% of steps, and moves by 0.162 a step.
left_knee is at a limit in 26% of steps, and moves by 0.279 a step. It chatters: 31%
    of calls turn a swing back.
left_ankle is at a limit in 70% of steps, and moves by 0.164 a step.
It holds up to 12.5 ms of delay; mass from 0.417x to 1.12x; strength from 0.875x to
    2.12x; friction from 0.0625x or less to 5x, each with the other trained
    conditions at their worst.

What it has read, which in_envelope goes by:
    observation      visited        return if stuck at its mean (else 946.8)
    torso_xx         -1 to 1        920.4
    torso_xz         -1 to 1        280
    right_thigh_xx   -1 to 1        572.5
    right_thigh_xz   -1 to 1        592.3
    right_leg_xx     -1 to 1        927
    right_leg_xz     -1 to 1        350.3
    right_foot_xx    -1 to 1        555.2
    left_thigh_xx    -1 to 1        201.4
    left_thigh_xz    -1 to 1        950.7
    left_leg_xx      -1 to 1        322.5
    left_leg_xz      -1 to 1        925.8
    left_foot_xx     -1 to 1        909.1
    rootz_qvel       -6.69 to 4.06  857.5
    rootx_qvel       -4.35 to 4.99  688.7
    rooty_qvel       -33.1 to 23.6  770
    right_hip_qvel   -60.1 to 48.3  858.6
    right_knee_qvel  -43.2 to 67.4  634.9
    left_knee_qvel   -43.2 to 56.7  933.3

Generated by gpcompile from policy sha256:7eb7dd7450ba0d0a; regenerate, do not edit.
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
POLICY_HASH = "7eb7dd7450ba0d0a"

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
    22,
]  # the observations that are read
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]


def act(observation):
    """Observations (..., 24) to float32 actions (..., 6), finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action rests, and all do if a reading is not finite."""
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
    left_knee_qvel = observation[:, 22]

    right_hip = jnp.tanh(
        7.2 * right_leg_xz
        - 0.23 * right_knee_qvel
        - 7.1 * right_foot_xx
        - 6.6 * torso_xz
        + 8.8 * left_thigh_xx
        - 1.9 * right_thigh_xx
        + 2.2 * left_foot_xx
        - rootx_qvel
        + 0.15 * left_knee_qvel
        - 2.9 * torso_xx
    )
    right_knee = jnp.tanh(
        -6.3 * right_thigh_xz
        - 0.13 * right_knee_qvel
        + 8.0 * torso_xz
        - 5.5 * left_leg_xx
        - 10.2 * left_thigh_xx
        - 0.17 * right_hip_qvel
        - 1.6 * rootz_qvel
        + 1.93 * rootx_qvel
        + 3.6 * right_foot_xx
        - 0.14 * left_knee_qvel
    )
    right_ankle = jnp.tanh(-4.3 * right_thigh_xz + 4.0 * left_thigh_xx)
    left_hip = jnp.tanh(
        -4.4 * right_thigh_xx
        + 0.35 * right_hip_qvel
        + 4.2 * right_leg_xz
        - 0.72 * rooty_qvel
        - 5.4 * left_leg_xz
        - 5.3 * left_leg_xx
        + 2.1 * right_leg_xx
    )
    left_knee = jnp.tanh(
        13.83 * left_thigh_xx
        - 5.88 * left_leg_xx
        - 2.6 * rootx_qvel
        - 2.3 * right_thigh_xx
        + 0.16 * right_hip_qvel
        - 1.6 * rootz_qvel
        + 0.072 * right_knee_qvel
        - 0.43 * rooty_qvel
        + 4.76 * torso_xx
        - 0.16 * left_knee_qvel
        - 2.6 * left_thigh_xz
        - 5.62
    )
    left_ankle = jnp.tanh(
        3.6 * right_thigh_xx
        + 4.9 * right_thigh_xz
        + 1.8 * rootz_qvel
        - 2.6 * left_thigh_xz
        + 2.44 * torso_xx
    )

    action = jnp.stack(
        [right_hip, right_knee, right_ankle, left_hip, left_knee, left_ankle], axis=1
    )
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
    if observation.shape[-1:] != (24,):
        raise ValueError(f"expected shape (..., 24), got {observation.shape}")
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41,
        -1.41, -8.85, -6.23, -44.5, -81.9, -65.4, -63.3
    ])
    high = jnp.float32([
        1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 6.22,
        6.87, 35.0, 70.1, 89.6, 76.8
    ])
    floor = jnp.float32([
        0.390001, 0.390001, 0.390001, 0.390001, 0.390001, 0.390001, 0.390001, 0.390001,
        0.390001, 0.390001, 0.390001, 0.390001, 2.6091, 1.9461, 12.909, 23.439, 26.286,
        22.113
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
        [0.2996, -0.06828, -0.2473, 0.1094, -0.1069, -0.02728, 0.2637, -0.03227,
         -0.1348, -0.2688, 0.5269, 0.423, -0.2586, -0.7731, -0.1554, -0.3857, -0.1945,
         0.1383],
        [-0.48678, 0.47349, -0.53671, -0.60099, 0.24716, 0.25597],
        [-0.48674, 0.47353, -0.53668, -0.60096, 0.24721, 0.256],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: bade4afec5a79e9c
