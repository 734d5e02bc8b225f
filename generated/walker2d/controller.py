"""Controller for walker2d (generalized physics). Call it every 0.008 s.

Equations:
    thigh = tanh(
        0.38 * forward_velocity
        - 3.4 * thigh_angle
        + 0.09 * leg_velocity
        - 0.018 * foot_left_velocity
    )
    leg = tanh(
        -0.41 * upward_velocity
        + 1.15 * torso_height
        - 0.11 * thigh_left_velocity
        + 0.6 * thigh_angle
    )
    foot = tanh(
        -0.6 * (forward_velocity - 2.3)
        + 0.165 * leg_left_velocity
        + 0.93 * thigh_left_angle
        + 0.09 * foot_left_velocity
        + 0.06 * thigh_left_velocity
    )
    thigh_left = tanh(
        -0.51 * forward_velocity
        + 0.2 * leg_left_velocity
        - 1.24 * thigh_left_angle
        - 0.14 * thigh_left_velocity
        - 2.3 * torso_angle
        + 1.4 * thigh_angle
        + 0.45 * torso_height
    )
    leg_left = tanh(
        -3.7 * torso_angle
        - 0.34 * forward_velocity
        + 1.15 * torso_height
        - 0.17 * upward_velocity
        - 0.15 * foot_angle
    )
    foot_left = tanh(
        -0.83 * (forward_velocity - 1.74)
        + 2.7 * leg_left_angle
        + 0.24 * leg_left_velocity
        + 3.2 * thigh_angle
        + 0.09 * thigh_velocity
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
    3      leg_angle            rad    any        no
    4      foot_angle           rad    any        yes
    5      thigh_left_angle     rad    any        yes
    6      leg_left_angle       rad    any        yes
    7      foot_left_angle      rad    any        no
    8      forward_velocity     m/s    -10 to 10  yes
    9      upward_velocity      m/s    -10 to 10  yes
    10     torso_velocity       rad/s  -10 to 10  no
    11     thigh_velocity       rad/s  -10 to 10  yes
    12     leg_velocity         rad/s  -10 to 10  yes
    13     foot_velocity        rad/s  -10 to 10  no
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
    torso_angle, thigh_angle, foot_angle, thigh_left_angle, leg_left_angle: relative
        to the parent link, and 0 in the model's own pose.
    forward_velocity, upward_velocity: in the world's frame.
    thigh_velocity, leg_velocity, thigh_left_velocity, leg_left_velocity,
        foot_left_velocity: relative to the parent link.
    thigh, leg, foot, thigh_left, leg_left, foot_left: 1 gives 100 N m at the joint.

Observations that drive each action:
    thigh: thigh_angle, forward_velocity, leg_velocity, foot_left_velocity
    leg: torso_height, thigh_angle, upward_velocity, thigh_left_velocity
    foot: thigh_left_angle, forward_velocity, thigh_left_velocity,
        leg_left_velocity, foot_left_velocity
    thigh_left: torso_height, torso_angle, thigh_angle, thigh_left_angle,
        forward_velocity, thigh_left_velocity, leg_left_velocity
    leg_left: torso_height, torso_angle, foot_angle, forward_velocity,
        upward_velocity
    foot_left: thigh_angle, leg_left_angle, forward_velocity, thigh_velocity,
        leg_left_velocity

Velocities are clipped to [-10, 10] before the controller reads them.

Mean return 3067.9 over 100 fresh episodes; doing nothing scores 67.2.
Median 3069.1, standard deviation 20.8, worst 2922.2, best 3109.4.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
thigh is at a limit in 0% of steps, and moves by 0.0336 a step.
leg is at a limit in 20% of steps, and moves by 0.0297 a step.
foot is at a limit in 1% of steps, and moves by 0.0639 a step.
thigh_left is at a limit in 10% of steps, and moves by 0.0698 a step.
leg_left is at a limit in 0% of steps, and moves by 0.0371 a step.
foot_left is at a limit in 18% of steps, and moves by 0.0586 a step.
It holds up to 2 ms of delay; mass from 0.975x to 1x; strength from 1x to 1x;
    friction from 1x to 1x, each with the other trained conditions at their worst.

What it has read, which in_envelope goes by:
    observation          visited          return if stuck at its mean (else 3068)
    torso_height         0.911 to 1.74    518.8
    torso_angle          -0.269 to 0.487  186.4
    thigh_angle          -0.455 to 0.118  404
    foot_angle           -1.08 to 1.11    1211
    thigh_left_angle     -1.42 to 0.0481  360.8
    leg_left_angle       -1.07 to 0.086   892.7
    forward_velocity     -0.0577 to 4.53  16.81
    upward_velocity      -3.02 to 3.91    499.6
    thigh_velocity       -3.98 to 8.7     3038
    leg_velocity         -10 to 10        3056
    thigh_left_velocity  -6.98 to 6.65    763.6
    leg_left_velocity    -8.87 to 10      400.6
    foot_left_velocity   -10 to 10        601

Generated by gpcompile from policy sha256:db7968c9cef15df9; regenerate, do not edit.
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
POLICY_HASH = "db7968c9cef15df9"

_USED = [0, 1, 2, 4, 5, 6, 8, 9, 11, 12, 14, 15, 16]  # the observations that are read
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
    foot_angle = observation[:, 4]
    thigh_left_angle = observation[:, 5]
    leg_left_angle = observation[:, 6]
    forward_velocity = observation[:, 8]
    upward_velocity = observation[:, 9]
    thigh_velocity = observation[:, 11]
    leg_velocity = observation[:, 12]
    thigh_left_velocity = observation[:, 14]
    leg_left_velocity = observation[:, 15]
    foot_left_velocity = observation[:, 16]

    thigh = jnp.tanh(
        0.38 * forward_velocity
        - 3.4 * thigh_angle
        + 0.09 * leg_velocity
        - 0.018 * foot_left_velocity
    )
    leg = jnp.tanh(
        -0.41 * upward_velocity
        + 1.15 * torso_height
        - 0.11 * thigh_left_velocity
        + 0.6 * thigh_angle
    )
    foot = jnp.tanh(
        -0.6 * (forward_velocity - 2.3)
        + 0.165 * leg_left_velocity
        + 0.93 * thigh_left_angle
        + 0.09 * foot_left_velocity
        + 0.06 * thigh_left_velocity
    )
    thigh_left = jnp.tanh(
        -0.51 * forward_velocity
        + 0.2 * leg_left_velocity
        - 1.24 * thigh_left_angle
        - 0.14 * thigh_left_velocity
        - 2.3 * torso_angle
        + 1.4 * thigh_angle
        + 0.45 * torso_height
    )
    leg_left = jnp.tanh(
        -3.7 * torso_angle
        - 0.34 * forward_velocity
        + 1.15 * torso_height
        - 0.17 * upward_velocity
        - 0.15 * foot_angle
    )
    foot_left = jnp.tanh(
        -0.83 * (forward_velocity - 1.74)
        + 2.7 * leg_left_angle
        + 0.24 * leg_left_velocity
        + 3.2 * thigh_angle
        + 0.09 * thigh_velocity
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
        0.743, -0.421, -0.571, -1.52, -1.72, -1.31, -0.98, -4.41, -6.53, -14.1, -9.72,
        -12.7, -14.1
    ])
    high = jnp.float32([
        1.91, 0.639, 0.234, 1.55, 0.344, 0.319, 5.46, 5.3, 11.3, 14.1, 9.39, 13.8, 14.1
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
        [-0.5746, -0.05989, -0.002125, -1.191, -0.8411, -0.4888, 0.2516, 0.3614, 0.7596,
         0.1476, -1.051, -1.3, -0.8626],
        [0.13087, -0.60096, 0.09135, 0.59019, -0.38639, -0.32286],
        [0.1309, -0.60093, 0.09138, 0.59023, -0.38636, -0.32283],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 5ed6fbe9b6c9da35
