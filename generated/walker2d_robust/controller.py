"""Controller for walker2d (generalized physics). Call it every 0.008 s.

Equations:
    thigh = tanh(
        1.591 * leg_left_angle
        - 1.368 * thigh_angle
        - 1.742 * torso_angle
        - 3.806 * (torso_height - 1.405)
        - 0.4126 * thigh_left_velocity
    )
    leg = tanh(
        -0.8812 * upward_velocity
        - 0.3201 * leg_velocity
        + 0.9974 * foot_left_angle
        + 0.07879 * foot_left_velocity
        - 0.9706 * leg_angle
        + 0.0279 * foot_velocity
    )
    foot = tanh(
        -2.409 * thigh_angle
        + 0.3644 * torso_velocity
        - 0.6575 * forward_velocity
        + 0.2369 * thigh_left_velocity
        + 1.048
    )
    thigh_left = tanh(
        1.094 * thigh_angle
        + 0.5288 * forward_velocity
        - 0.1163 * torso_velocity
        + 0.1066 * leg_velocity
    )
    leg_left = tanh(
        -3.521 * torso_angle
        - 0.6409 * forward_velocity
        - 0.6502 * thigh_angle
        + 2.844 * torso_height
        + 0.08788 * leg_velocity
    )
    foot_left = tanh(
        -0.8455 * forward_velocity
        + 0.3043 * leg_left_velocity
        - 3.57 * torso_angle
        - 1.527 * thigh_angle
        + 0.6992 * upward_velocity
        - 0.1916 * foot_left_velocity
        + 2.65 * torso_height
        + 0.05868 * foot_velocity
    )

How to read them:
    Arithmetic is float32, in the order written.
    An action that comes out as NaN becomes 0.
    A reading that is not finite gives every action its rest.

Observations:
    index  name                 unit   range      used
    0      torso_height         m      any        yes
    1      torso_angle          rad    any        yes
    2      thigh_angle          rad    any        yes
    3      leg_angle            rad    any        yes
    4      foot_angle           rad    any        no
    5      thigh_left_angle     rad    any        no
    6      leg_left_angle       rad    any        yes
    7      foot_left_angle      rad    any        yes
    8      forward_velocity     m/s    -10 to 10  yes
    9      upward_velocity      m/s    -10 to 10  yes
    10     torso_velocity       rad/s  -10 to 10  yes
    11     thigh_velocity       rad/s  -10 to 10  no
    12     leg_velocity         rad/s  -10 to 10  yes
    13     foot_velocity        rad/s  -10 to 10  yes
    14     thigh_left_velocity  rad/s  -10 to 10  yes
    15     leg_left_velocity    rad/s  -10 to 10  yes
    16     foot_left_velocity   rad/s  -10 to 10  yes

Actions:
    index  name        range
    0      thigh       -1 to 1
    1      leg         -1 to 1
    2      foot        -1 to 1
    3      thigh_left  -1 to 1
    4      leg_left    -1 to 1
    5      foot_left   -1 to 1

Frames, zeros and gears:
    torso_height: upwards in the world's frame.
    torso_angle, thigh_angle, leg_angle, leg_left_angle, foot_left_angle: relative
        to the parent link, and 0 in the model's own pose.
    forward_velocity, upward_velocity: in the world's frame.
    torso_velocity, leg_velocity, foot_velocity, thigh_left_velocity,
        leg_left_velocity, foot_left_velocity: relative to the parent link.
    thigh, leg, foot, thigh_left, leg_left, foot_left: 1 gives 100 N m at the joint.

Observations that drive each action:
    thigh: torso_height, torso_angle, thigh_angle, leg_left_angle,
        thigh_left_velocity
    leg: leg_angle, foot_left_angle, upward_velocity, leg_velocity, foot_velocity,
        foot_left_velocity
    foot: thigh_angle, forward_velocity, torso_velocity, thigh_left_velocity
    thigh_left: thigh_angle, forward_velocity, torso_velocity, leg_velocity
    leg_left: torso_height, torso_angle, thigh_angle, forward_velocity, leg_velocity
    foot_left: torso_height, torso_angle, thigh_angle, forward_velocity,
        upward_velocity, foot_velocity, leg_left_velocity, foot_left_velocity

Velocities are clipped to [-10, 10] before the controller reads them.

Mean return 4931.8 over 100 fresh episodes; doing nothing scores 67.2.
Median 5005.0, standard deviation 411.8, worst 1924.6, best 5103.6.
Of these episodes, 4 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
thigh is at a limit in 33% of steps, and moves by 0.0878 a step.
leg is at a limit in 2% of steps, and moves by 0.157 a step.
foot is at a limit in 40% of steps, and moves by 0.0649 a step.
thigh_left is at a limit in 2% of steps, and moves by 0.0463 a step.
leg_left is at a limit in 44% of steps, and moves by 0.0473 a step.
foot_left is at a limit in 34% of steps, and moves by 0.0955 a step.
Conditions: delay 0 ms to 8 ms; noise 0.01.
It holds up to 8 ms of delay; mass from 1x to 1x; strength from 1x to 1x; friction
    from 1x to 1x, each with the other trained conditions at their worst.

What it has read, which in_envelope goes by:
    observation          visited          return if stuck at its mean (else 4932)
    torso_height         0.83 to 1.61     177.9
    torso_angle          -1.01 to 0.792   171.2
    thigh_angle          -2.66 to 0.198   100.4
    leg_angle            -1.14 to 0.0898  4841
    leg_left_angle       -2.57 to 0.522   503.9
    foot_left_angle      -1.01 to 1.18    4480
    forward_velocity     -0.0505 to 8.31  28.47
    upward_velocity      -2.4 to 3.55     543.4
    torso_velocity       -10.1 to 10.1    430.4
    leg_velocity         -10.1 to 10.1    347.9
    foot_velocity        -10.1 to 10.1    4702
    thigh_left_velocity  -10.1 to 10.1    3076
    leg_left_velocity    -10.1 to 10.1    470.9
    foot_left_velocity   -10.1 to 10.1    1515

Generated by gpcompile from policy sha256:aa482c96bda20224; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "torso_height",
    "torso_angle",
    "thigh_angle",
    "leg_angle",
    "foot_angle",
    "thigh_left_angle",
    "leg_left_angle",
    "foot_left_angle",
    "forward_velocity",
    "upward_velocity",
    "torso_velocity",
    "thigh_velocity",
    "leg_velocity",
    "foot_velocity",
    "thigh_left_velocity",
    "leg_left_velocity",
    "foot_left_velocity",
)
ACTIONS = ("thigh", "leg", "foot", "thigh_left", "leg_left", "foot_left")
PERIOD = 0.008  # seconds between calls
POLICY_HASH = "aa482c96bda20224"

_USED = [
    0,
    1,
    2,
    3,
    6,
    7,
    8,
    9,
    10,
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

    torso_height = observation[:, 0]
    torso_angle = observation[:, 1]
    thigh_angle = observation[:, 2]
    leg_angle = observation[:, 3]
    leg_left_angle = observation[:, 6]
    foot_left_angle = observation[:, 7]
    forward_velocity = observation[:, 8]
    upward_velocity = observation[:, 9]
    torso_velocity = observation[:, 10]
    leg_velocity = observation[:, 12]
    foot_velocity = observation[:, 13]
    thigh_left_velocity = observation[:, 14]
    leg_left_velocity = observation[:, 15]
    foot_left_velocity = observation[:, 16]

    thigh = jnp.tanh(
        1.591 * leg_left_angle
        - 1.368 * thigh_angle
        - 1.742 * torso_angle
        - 3.806 * (torso_height - 1.405)
        - 0.4126 * thigh_left_velocity
    )
    leg = jnp.tanh(
        -0.8812 * upward_velocity
        - 0.3201 * leg_velocity
        + 0.9974 * foot_left_angle
        + 0.07879 * foot_left_velocity
        - 0.9706 * leg_angle
        + 0.0279 * foot_velocity
    )
    foot = jnp.tanh(
        -2.409 * thigh_angle
        + 0.3644 * torso_velocity
        - 0.6575 * forward_velocity
        + 0.2369 * thigh_left_velocity
        + 1.048
    )
    thigh_left = jnp.tanh(
        1.094 * thigh_angle
        + 0.5288 * forward_velocity
        - 0.1163 * torso_velocity
        + 0.1066 * leg_velocity
    )
    leg_left = jnp.tanh(
        -3.521 * torso_angle
        - 0.6409 * forward_velocity
        - 0.6502 * thigh_angle
        + 2.844 * torso_height
        + 0.08788 * leg_velocity
    )
    foot_left = jnp.tanh(
        -0.8455 * forward_velocity
        + 0.3043 * leg_left_velocity
        - 3.57 * torso_angle
        - 1.527 * thigh_angle
        + 0.6992 * upward_velocity
        - 0.1916 * foot_left_velocity
        + 2.65 * torso_height
        + 0.05868 * foot_velocity
    )

    action = jnp.stack([thigh, leg, foot, thigh_left, leg_left, foot_left], axis=1)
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
        0.672, -1.38, -3.24, -1.39, -3.2, -1.45, -1.74, -3.6, -14.2, -14.2, -14.2,
        -14.2, -14.2, -14.2
    ])
    high = jnp.float32([
        1.77, 1.16, 0.773, 0.337, 1.15, 1.62, 10.0, 4.75, 14.2, 14.2, 14.2, 14.2, 14.2,
        14.2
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
        [1.728, 1.686, 0.9854, 5.324, 2.932, 4.22, -3.371, -0.8692, -0.03432, 0.3014,
         -3.036, -3.325, -2.922, -5.38],
        [0.47948, -0.6627, 0.09014, -0.58397, 0.48098, -0.62832],
        [0.47951, -0.66266, 0.09018, -0.58393, 0.48102, -0.62828],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: dfe6191ec1169bb8
