"""Controller for balancer.toml (mjx physics). Call it every 0.01 s.

Equations:
    # keeps a value between -band and band
    limit(value, band) = clip(value, -band, band)
    # how far it is from its command
    turn_rate_error = turn_rate - turn_command
    # how far it is from its command
    speed_error = fixed(0.024937) * (left_speed + right_speed) - speed_command
    # removes what a constant load would leave of speed_error
    speed_integral = integral(limit(speed_error, 0.07), 12)
    # removes what a constant load would leave of turn_rate_error
    turn_rate_integral = integral(limit(turn_rate_error, 0.23), 0.3)
    # moves the robot forwards
    drive = 0.55 * speed_error + 1 * tilt + 0.13 * tilt_rate + 1.3 * speed_integral
    # turns the robot to its left
    steer = -0.054 * turn_rate_error - 1 * turn_rate_integral
    # the mixer
    left = drive - steer
    # the mixer
    right = drive + steer

How to read them:
    Arithmetic is float32, in the order written.
    min(x, y) is NaN when x or y is NaN.
    max(x, y) is NaN when x or y is NaN.
    integral(x, limit) adds up period * x, this call's too, within -limit to limit.
    A reading that is not finite gives every action its rest. So does one beyond
        1e9, and the memory stays as it was. A NaN or an overflow inside gives every
        action its rest too, and the memory starts anew.
    Last, each action is clipped to its range.

Observations:
    index  name           unit   used
    0      tilt           rad    yes
    1      tilt_rate      rad/s  yes
    2      turn_rate      rad/s  yes
    3      left_speed     rad/s  yes
    4      right_speed    rad/s  yes
    5      speed_command  m/s    yes
    6      turn_command   rad/s  yes

Actions:
    index  name   unit  range
    0      left   N m   -0.3 to 0.3
    1      right  N m   -0.3 to 0.3

Frames, zeros and gears:
    tilt: chassis.pitch, a Z-Y-X angle from the world's frame.
    tilt_rate: chassis.wy, about its own axis.
    turn_rate: chassis.wz, about its own axis.
    left_speed: left_wheel.qvel, relative to the parent body about (0, 1, 0).
    right_speed: right_wheel.qvel, relative to the parent body about (0, 1, 0).

Observations that drive each action:
    left: tilt, tilt_rate, turn_rate, left_speed, right_speed, speed_command,
        turn_command
    right: tilt, tilt_rate, turn_rate, left_speed, right_speed, speed_command,
        turn_command

Mean return 787.8 over 100 fresh episodes; doing nothing scores 13.8.
Median 787.2, standard deviation 3.1, worst 780.1, best 796.6.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 800 steps each, native engine, seed 0.
left is at a limit in 0% of steps, and moves by 0.00742 N m a step.
right is at a limit in 0% of steps, and moves by 0.00741 N m a step.
The mujoco engine agrees, with a mean return of 787.8.
Over 8,000 steps, the return per 800 steps goes from 797.7 to 797.8, and 0 of 16
    episodes fail. Its memory does not drift.
Conditions: delay 0 ms to 10 ms; mass 0.85x to 1.15x; friction 0.7x to 1.2x;
    tilt.bias -0.03 to 0.03; tilt.noise 0.003; tilt_rate.noise 0.02; turn_rate.noise
    0.02; left_speed.noise 0.2; right_speed.noise 0.2.
It holds mass from 0.975x to 1.75x; friction from 0.831x to 3.09x, each with the
    other trained conditions at their worst. It has no margin in delay, strength: at
    a corner of its trained conditions, it already loses a fifth of its gain, fails
    or misses a requirement more often or shakes.
Of 1,000 held-out episodes, 99.8% meet every requirement and do not fail, and 95%
must:
    requirement  verdict  median    worst    pass rate
    on_speed     met      0.009804  0.01431  99.8%
    on_turn      met      0.01186   0.03266  99.8%
    upright      met      0.2052    0.8272   99.8%
The requirements are:
    on_speed: rms(chassis.local_vx - want_speed, 4) < 0.05
    on_turn: rms(chassis.wz - want_turn, 4) < 0.1
    upright: abs(chassis.pitch) < 0.6
The design review passed.
The worst of 1,002 searched episodes fails after 0.1 s. It has delay 0 ms,
    chassis.mass 0.85x, left_tyre.mass 0.85x, right_tyre.mass 0.85x, friction 0.7x,
    tilt.bias 0.03; the commands want_speed -0.49, want_turn -0.21; a start at
    chassis.pitch 0.0218. A pass rate under 100% allows such an episode. The loop is
    stable in all 34 corners and hard cases. In 1 more, it comes to no rest and is
    not judged.
The loop is stable. Its gain margin is 8.9 dB, its phase margin 46.8 degrees, and
    its delay margin 20.7 ms on top of the task's longest delay. For a change at all
    2 actuators at once, the gain margin is 7.8 dB and the phase margin 37.4
    degrees.

What it has read, which in_envelope goes by:
    observation    visited         return if stuck at its mean (else 787.8)
    tilt           -0.456 to 0.45  12.93
    tilt_rate      -8.18 to 8.47   2.886
    turn_rate      -1.58 to 1.79   18.29
    left_speed     -30.6 to 39.3   390
    right_speed    -29.4 to 27.9   387.8
    speed_command  -0.597 to 0.6   382.1
    turn_command   -1.5 to 1.5     399.4

Generated by gpcompile from policy sha256:cc819db7dec883aa; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "tilt",
    "tilt_rate",
    "turn_rate",
    "left_speed",
    "right_speed",
    "speed_command",
    "turn_command",
)
ACTIONS = ("left", "right")
STATE = (
    "last_speed_integral",
    "speed_integral_remainder",
    "last_turn_rate_integral",
    "turn_rate_integral_remainder",
)
PERIOD = 0.01  # seconds between calls
POLICY_HASH = "cc819db7dec883aa"

_USED = [0, 1, 2, 3, 4, 5, 6]  # the observations that are read
_LOW = [-0.3, -0.3]
_HIGH = [0.3, 0.3]
_REST = [0.0, 0.0]


def initial_state():
    """The memory before the first call. Take it anew whenever the motors are enabled."""
    return jnp.zeros(4, jnp.float32)


def step(observation, state):
    """Observations (..., 7) and a state to (actions, the next state), all finite."""
    return step_checked(observation, state)[:2]


def step_checked(observation, state):
    """Return (actions, the next state, ok). Without ok, every action is at rest."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (7,):
        raise ValueError(f"expected shape (..., 7), got {observation.shape}")
    batch = observation.shape[:-1]
    observation = observation.reshape(-1, 7)
    state = jnp.asarray(state, dtype=jnp.float32)
    state = jnp.broadcast_to(state, (*batch, 4)).reshape(-1, 4)

    tilt = observation[:, 0]
    tilt_rate = observation[:, 1]
    turn_rate = observation[:, 2]
    left_speed = observation[:, 3]
    right_speed = observation[:, 4]
    speed_command = observation[:, 5]
    turn_command = observation[:, 6]
    last_speed_integral = state[:, 0]
    speed_integral_remainder = state[:, 1]
    last_turn_rate_integral = state[:, 2]
    turn_rate_integral_remainder = state[:, 3]

    # how far it is from its command
    speed_error = 0.024937 * (left_speed + right_speed) - speed_command
    # removes what a constant load would leave of speed_error
    speed_integral, last_speed_integral, speed_integral_remainder = integral(
        limit(speed_error, jnp.float32(0.07)),
        jnp.float32(12.0),
        last_speed_integral,
        speed_integral_remainder,
    )
    # moves the robot forwards
    drive = 0.55 * speed_error + tilt + 0.13 * tilt_rate + 1.3 * speed_integral
    # how far it is from its command
    turn_rate_error = turn_rate - turn_command
    # removes what a constant load would leave of turn_rate_error
    turn_rate_integral, last_turn_rate_integral, turn_rate_integral_remainder = (
        integral(
            limit(turn_rate_error, jnp.float32(0.23)),
            jnp.float32(0.3),
            last_turn_rate_integral,
            turn_rate_integral_remainder,
        )
    )
    # turns the robot to its left
    steer = -0.054 * turn_rate_error - turn_rate_integral
    # the mixer
    left = drive - steer
    # the mixer
    right = drive + steer

    action = jnp.stack([left, right], axis=1)
    next_state = [
        last_speed_integral,
        speed_integral_remainder,
        last_turn_rate_integral,
        turn_rate_integral_remainder,
    ]
    next_state = jnp.stack(
        [jnp.full(len(observation), x, jnp.float32) for x in next_state], axis=1
    )

    sensed = (abs(observation[:, _USED]) <= 1e9).all(axis=1)
    ok = sensed & ~jnp.isnan(action).any(axis=1) & jnp.isfinite(next_state).all(axis=1)
    action = jnp.clip(action, jnp.float32(_LOW), jnp.float32(_HIGH))
    action = jnp.where(ok[:, None], action, jnp.float32(_REST))
    # A bad reading leaves the memory as it was. Any other fault may lie in it.
    state = jnp.where(sensed[:, None], jnp.float32(0), state)
    state = jnp.where(ok[:, None], next_state, state)
    return action.reshape(*batch, 2), state.reshape(*batch, 4), ok.reshape(batch)


def step_named(state, /, **readings):
    """Return (a dict of actions, the next state, ok), with each signal by its name."""
    action, state, ok = step_checked(_as_array(readings), state)
    return _by_name(action), state, ok


def in_envelope(observation):
    """Whether the used observations are near those that the policy was tested on."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (7,):
        raise ValueError(f"expected shape (..., 7), got {observation.shape}")
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        -0.638, -11.6, -2.26, -44.7, -40.9, -0.838, -2.11
    ])
    high = jnp.float32([
        0.632, 11.9, 2.47, 53.4, 39.4, 0.841, 2.11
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


def limit(value, band):
    # keeps a value between -band and band
    return jnp.minimum(jnp.maximum(value, -band), band)


def integral(x, limit, last, remainder):
    total, remainder = accumulate(last, PERIOD * x, remainder)
    remainder = jnp.where(abs(total) < abs(limit), remainder, jnp.float32(0))
    total = jnp.minimum(jnp.maximum(total, -abs(limit)), abs(limit))
    return total, total, remainder


def accumulate(last, step, remainder):
    """Kahan's sum: what rounding takes off a small step is added to the next one."""
    wanted = step + remainder
    total = last + wanted
    return total, wanted - (total - last)


def self_test():
    """Raise AssertionError if this machine disagrees with the recorded vectors."""
    if initial_state().any():
        raise AssertionError("the state does not start at 0")
    for values, lowest, highest, expected_ok in _VECTORS:
        observation = [0.0] * 7
        for place, index in enumerate(_USED):
            observation[index] = values[place]
        action, state, ok = step_checked(observation, values[len(_USED) :])
        action = jnp.concatenate([action, state])
        inside = (jnp.float32(lowest) <= action) & (action <= jnp.float32(highest))
        if not inside.all() or ok != expected_ok:
            raise AssertionError(f"{observation} gave {action} with ok={ok}")


# Values of the used observations, the lowest and highest right actions, and ok.
# The state follows the observations, and the next state the actions.
# fmt: off
_VECTORS = [
    (
        [0.3612, 0.8679, -0.5068, 0.2919, -0.6474, 0.4308, -0.5365, -0.5996, 0.4643,
         -0.8608, 0.6373],
        [-0.16619, 0.277008, -0.13602, -2e-5, -0.22322, -2e-5],
        [-0.166186, 0.277013, -0.13598, 2e-5, -0.22319, 2e-5],
        True,
    ),
    (
        [622.7, -864.6, 774.4, -328.8, 867.7, -999.9, -758.5, -832.6, -285.6, 614.1,
         480.8],
        [0.299999, 0.299999, -12.00001, -1e-5, 0.29999, -1e-5],
        [0.3, 0.3, -11.99999, 1e-5, 0.30002, 1e-5],
        True,
    ),
    (
        [3.657, -10.08, -2.586, -2.389, 0.109, -1.036, -2.361, 0.6324, -4.367, 7.29,
         3.354],
        [-0.3, -0.3, -3.73392, -2e-5, 0.29999, -1e-5],
        [-0.299999, -0.299999, -3.73388, 2e-5, 0.30002, 1e-5],
        True,
    ),
    (
        [-988.2, -516.1, 194.2, -784.4, 291.8, 609.2, 0.0, -528.8, -756.6, -138.2,
         -329.5],
        [-0.3, -0.3, -12.00001, -1e-5, -0.30002, -1e-5],
        [-0.299999, -0.299999, -11.99999, 1e-5, -0.29999, 1e-5],
        True,
    ),
    (
        [2.855, 3.282, -0.8417, 0.7315, -2.742, -0.1201, 1.101, -1.813, -0.8084, -1.291,
         1.3],
        [-0.18498, 0.011431, -2.62072, -2e-5, 0.00668, -2e-5],
        [-0.184971, 0.01144, -2.62068, 2e-5, 0.00672, 2e-5],
        True,
    ),
    (
        [0.6954, 0.5426, 0.001116, 0.1344, -0.5703, 0.06107, -0.3819, 0.06051, -0.862,
         -0.05051, 0.04213],
        [-0.3, -0.3, -0.80221, -2e-5, -0.0061, -2e-5],
        [-0.299999, -0.299999, -0.80217, 2e-5, -0.00606, 2e-5],
        True,
    ),
    (
        [-640.9, 485.9, 630.5, -833.4, -815.4, 0.0, -975.4, 583.3, 308.2, 97.08, 356.9],
        [-0.3, -0.3, 11.99999, -1e-5, 0.29999, -1e-5],
        [-0.299999, -0.299999, 12.00001, 1e-5, 0.30002, 1e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5, 1.5,
         1.5],
        [-1e-6, -1e-6, 1.49999, 1.49999, 1.49999, 1.49999],
        [1e-6, 1e-6, 1.50001, 1.50001, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 19cc8af7cbf38445
