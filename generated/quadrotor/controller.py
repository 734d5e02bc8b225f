"""Controller for quadrotor.toml (mjx physics). Call it every 0.01 s.

Equations:
    # keeps a value between -band and band
    limit(value, band) = clip(value, -band, band)
    # one law serves the axes that behave alike
    axis_law(position, speed, angle, spin) = (
        -1 * position
        - 0.56 * speed
        - 1.2 * angle
        - 0.18 * spin
        - 1 * integral(limit(position, 0.032), 12)
    )
    # removes what a constant load would leave of z
    z_integral = integral(limit(z, 0.05), 0.11)
    # moves the robot up
    lift = 1.76 - 5 * z - 1.5 * vz - 8 * z_integral
    # pitches the robot
    pitch_law = axis_law(x, vx, pitch, pitch_rate)
    # rolls the robot
    roll_law = axis_law(-y, -vy, roll, roll_rate)
    # turns the robot about the vertical
    yaw_law = -1.1 * yaw - 0.47 * yaw_rate
    # the mixer
    front_left = lift - pitch_law + roll_law + yaw_law
    # the mixer
    front_right = lift - pitch_law - roll_law - yaw_law
    # the mixer
    rear_left = lift + pitch_law + roll_law - yaw_law
    # the mixer
    rear_right = lift + pitch_law - roll_law + yaw_law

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
    index  name        unit   used
    0      x           m      yes
    1      y           m      yes
    2      z           m      yes
    3      vx          m/s    yes
    4      vy          m/s    yes
    5      vz          m/s    yes
    6      roll        rad    yes
    7      pitch       rad    yes
    8      yaw         rad    yes
    9      roll_rate   rad/s  yes
    10     pitch_rate  rad/s  yes
    11     yaw_rate    rad/s  yes

Actions:
    index  name         range   rest
    0      front_left   0 to 4  1.84
    1      front_right  0 to 4  1.84
    2      rear_left    0 to 4  1.84
    3      rear_right   0 to 4  1.84

Frames, zeros and gears:
    x: frame.x, in the world's frame.
    y: frame.y, in the world's frame.
    z: frame.z - 1, where frame.z is in the world's frame.
    vx: frame.vx, in the world's frame.
    vy: frame.vy, in the world's frame.
    vz: frame.vz, in the world's frame.
    roll: frame.roll, a Z-Y-X angle from the world's frame.
    pitch: frame.pitch, a Z-Y-X angle from the world's frame.
    yaw: frame.yaw, a Z-Y-X angle from the world's frame.
    roll_rate: gyro.x, as MuJoCo's gyro sensor reads it.
    pitch_rate: gyro.y, as MuJoCo's gyro sensor reads it.
    yaw_rate: gyro.z, as MuJoCo's gyro sensor reads it.

Observations that drive each action:
    front_left: x, y, z, vx, vy, vz, roll, pitch, yaw, roll_rate, pitch_rate,
        yaw_rate
    front_right: x, y, z, vx, vy, vz, roll, pitch, yaw, roll_rate, pitch_rate,
        yaw_rate
    rear_left: x, y, z, vx, vy, vz, roll, pitch, yaw, roll_rate, pitch_rate,
        yaw_rate
    rear_right: x, y, z, vx, vy, vz, roll, pitch, yaw, roll_rate, pitch_rate,
        yaw_rate

Mean return 739.3 over 100 fresh episodes; doing nothing scores 29.1.
Median 738.4, standard deviation 13.1, worst 708.2, best 780.5.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 800 steps each, native engine, seed 0.
front_left is at a limit in 0% of steps, and moves by 0.0535 a step.
front_right is at a limit in 0% of steps, and moves by 0.0534 a step.
rear_left is at a limit in 0% of steps, and moves by 0.0535 a step.
rear_right is at a limit in 0% of steps, and moves by 0.0535 a step.
The mujoco engine agrees, with a mean return of 739.3.
Over 8,000 steps, the return per 800 steps goes from 795.9 to 796, and 0 of 16
    episodes fail. Its memory does not drift.
Conditions: delay 0 ms to 10 ms; mass 0.8x to 1.2x; strength 0.95x to 1.05x; x.noise
    0.005; y.noise 0.005; z.noise 0.005; vx.noise 0.02; vy.noise 0.02; vz.noise
    0.02; roll.noise 0.005; pitch.noise 0.005; yaw.noise 0.005; roll_rate.noise
    0.02; pitch_rate.noise 0.02; yaw_rate.noise 0.02.
It holds up to 10 ms of delay; mass from 0.646x to 1.44x; strength from 0.8x to
    1.31x, each with the other trained conditions at their worst.
Of 1,000 held-out episodes, 99.9% meet every requirement and do not fail, and 95%
must:
    requirement  verdict  median    worst    pass rate
    arrives      met      0.004599  0.01012  100%
    heading      met      0.01803   0.07849  100%
    tilt         met      0.5252    1.014    99.9%
The requirements are:
    arrives: peak(away, 6) < 0.1
    heading: peak(abs(frame.yaw), 6) < 0.2
    tilt: max(abs(frame.roll), abs(frame.pitch)) < 1
The design review passed.
The worst of 1,002 searched episodes fails after 0.89 s. It has delay 10 ms,
    frame.mass 1.2x, front_left.strength 1.03x, front_right.strength 1.05x,
    rear_left.strength 0.95x, rear_right.strength 1.05x; a start at frame.x 1,
    frame.y -1, frame.z 0.737, frame.roll 0.3, frame.pitch 0.221, frame.yaw 0.3. A
    pass rate under 100% allows such an episode. The loop is stable in all 32
    corners and hard cases.
The loop is stable. Its gain margin is 6.9 dB, its phase margin 28.0 degrees, and
    its delay margin 11.3 ms on top of the task's longest delay. For a change at all
    4 actuators at once, the gain margin is 4.4 dB and the phase margin 13.2
    degrees.

What it has read, which in_envelope goes by:
    observation  visited          return if stuck at its mean (else 739.3)
    x            -1.02 to 1.02    440.1
    y            -1.01 to 1.02    417.5
    z            -0.503 to 0.506  423.3
    vx           -2.32 to 2.36    123
    vy           -2.14 to 2.16    125.2
    vz           -1.71 to 1.57    141.4
    roll         -0.981 to 1.02   49.94
    pitch        -0.857 to 0.881  47.1
    yaw          -0.613 to 0.6    711.8
    roll_rate    -8.35 to 9.55    25.23
    pitch_rate   -9.95 to 9.37    24.18
    yaw_rate     -1.08 to 1.12    510.5

Generated by gpcompile from policy sha256:3e863f07612ace1a; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "x",
    "y",
    "z",
    "vx",
    "vy",
    "vz",
    "roll",
    "pitch",
    "yaw",
    "roll_rate",
    "pitch_rate",
    "yaw_rate",
)
ACTIONS = ("front_left", "front_right", "rear_left", "rear_right")
STATE = (
    "last_z_integral",
    "z_integral_remainder",
    "last_axis_law_integral",
    "axis_law_integral_remainder",
    "last_axis_law_integral_2",
    "axis_law_integral_2_remainder",
)
PERIOD = 0.01  # seconds between calls
POLICY_HASH = "3e863f07612ace1a"

_USED = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]  # the observations that are read
_LOW = [0.0, 0.0, 0.0, 0.0]
_HIGH = [4.0, 4.0, 4.0, 4.0]
_REST = [1.84, 1.84, 1.84, 1.84]


def initial_state():
    """The memory before the first call. Take it anew whenever the motors are enabled."""
    return jnp.zeros(6, jnp.float32)


def step(observation, state):
    """Observations (..., 12) and a state to (actions, the next state), all finite."""
    return step_checked(observation, state)[:2]


def step_checked(observation, state):
    """Return (actions, the next state, ok). Without ok, every action is at rest."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (12,):
        raise ValueError(f"expected shape (..., 12), got {observation.shape}")
    batch = observation.shape[:-1]
    observation = observation.reshape(-1, 12)
    state = jnp.asarray(state, dtype=jnp.float32)
    state = jnp.broadcast_to(state, (*batch, 6)).reshape(-1, 6)

    x = observation[:, 0]
    y = observation[:, 1]
    z = observation[:, 2]
    vx = observation[:, 3]
    vy = observation[:, 4]
    vz = observation[:, 5]
    roll = observation[:, 6]
    pitch = observation[:, 7]
    yaw = observation[:, 8]
    roll_rate = observation[:, 9]
    pitch_rate = observation[:, 10]
    yaw_rate = observation[:, 11]
    last_z_integral = state[:, 0]
    z_integral_remainder = state[:, 1]
    last_axis_law_integral = state[:, 2]
    axis_law_integral_remainder = state[:, 3]
    last_axis_law_integral_2 = state[:, 4]
    axis_law_integral_2_remainder = state[:, 5]

    # removes what a constant load would leave of z
    z_integral, last_z_integral, z_integral_remainder = integral(
        limit(z, jnp.float32(0.05)),
        jnp.float32(0.11),
        last_z_integral,
        z_integral_remainder,
    )
    # moves the robot up
    lift = 1.76 - 5.0 * z - 1.5 * vz - 8.0 * z_integral
    axis_law_integral, last_axis_law_integral, axis_law_integral_remainder = integral(
        limit(x, jnp.float32(0.032)),
        jnp.float32(12.0),
        last_axis_law_integral,
        axis_law_integral_remainder,
    )
    # pitches the robot
    pitch_law = axis_law(x, vx, pitch, pitch_rate, axis_law_integral)
    shared_sum = lift - pitch_law
    axis_law_integral_2, last_axis_law_integral_2, axis_law_integral_2_remainder = (
        integral(
            limit(-y, jnp.float32(0.032)),
            jnp.float32(12.0),
            last_axis_law_integral_2,
            axis_law_integral_2_remainder,
        )
    )
    # rolls the robot
    roll_law = axis_law(-y, -vy, roll, roll_rate, axis_law_integral_2)
    # turns the robot about the vertical
    yaw_law = -1.1 * yaw - 0.47 * yaw_rate
    # the mixer
    front_left = shared_sum + roll_law + yaw_law
    # the mixer
    front_right = shared_sum - roll_law - yaw_law
    shared_sum_2 = lift + pitch_law
    # the mixer
    rear_left = shared_sum_2 + roll_law - yaw_law
    # the mixer
    rear_right = shared_sum_2 - roll_law + yaw_law

    action = jnp.stack([front_left, front_right, rear_left, rear_right], axis=1)
    next_state = [
        last_z_integral,
        z_integral_remainder,
        last_axis_law_integral,
        axis_law_integral_remainder,
        last_axis_law_integral_2,
        axis_law_integral_2_remainder,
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
    return action.reshape(*batch, 4), state.reshape(*batch, 6), ok.reshape(batch)


def step_named(state, /, **readings):
    """Return (a dict of actions, the next state, ok), with each signal by its name."""
    action, state, ok = step_checked(_as_array(readings), state)
    return _by_name(action), state, ok


def in_envelope(observation):
    """Whether the used observations are near those that the policy was tested on."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (12,):
        raise ValueError(f"expected shape (..., 12), got {observation.shape}")
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        -1.43, -1.42, -0.706, -3.26, -3.01, -2.37, -1.39, -1.21, -0.857, -12.0, -13.9,
        -1.53
    ])
    high = jnp.float32([
        1.43, 1.43, 0.709, 3.3, 3.03, 2.23, 1.43, 1.23, 0.844, 13.2, 13.3, 1.57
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


def axis_law(position, speed, angle, spin, axis_law_integral):
    # one law serves the axes that behave alike
    return (
        -1.0 * position - 0.56 * speed - 1.2 * angle - 0.18 * spin - axis_law_integral
    )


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
        observation = [0.0] * 12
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
        [-0.3028, -0.03205, -0.1817, 0.0222, 0.1214, -0.2795, -0.01355, 0.3066, -0.1781,
         0.0935, 0.07122, -0.2752, -0.01147, 0.1166, -0.3294, 0.2263, -0.01695, -0.252],
        [2.86689, 1.6084, 2.24248, 2.285, 0.10461, -2e-5, -0.10344, -2e-5, -0.26865,
         -2e-5],
        [2.86693, 1.60843, 2.24252, 2.28504, 0.10465, 2e-5, -0.1034, 2e-5, -0.26861,
         2e-5],
        True,
    ),
    (
        [-1170.0, 19.5, 420.7, 110.6, 1344.0, -488.5, -172.9, 569.5, -145.5, -711.6,
         74.63, 73.63, 1679.0, -3.252, 1704.0, 94.38, 7.816, -19.74],
        [0.0, 0.0, 3.99999, 0.0, 0.10998, -1e-5, 11.99999, -1e-5, -11.92434, -3e-5],
        [1e-5, 1e-5, 4.0, 1e-5, 0.11001, 1e-5, 12.00001, 1e-5, -11.9243, 3e-5],
        True,
    ),
    (
        [229.8, -55.27, -133.1, -420.3, 1243.0, 101.4, 155.9, 583.0, -743.7, -160.1,
         148.2, 274.9, 496.6, 498.2, -480.8, -829.0, -1146.0, -288.0],
        [3.99999, 3.99999, 0.0, 0.0, 0.10998, -1e-5, -12.00001, -1e-5, -12.00001,
         -1e-5],
        [4.0, 4.0, 1e-5, 1e-5, 0.11001, 1e-5, -11.99999, 1e-5, -11.99999, 1e-5],
        True,
    ),
    (
        [0.2004, 0.9264, -0.7044, -0.4862, 0.7471, -0.01622, 0.7979, -0.629, 0.06534,
         -0.3475, -0.3669, -0.1062, -0.1338, -0.2853, 0.8299, 0.4635, 0.4551, -0.4202],
        [3.99999, 3.99999, 3.99999, 3.99999, -0.11001, -1e-5, 1.2937, -2e-5, 0.03456,
         -2e-5],
        [4.0, 4.0, 4.0, 4.0, -0.10998, 1e-5, 1.29374, 2e-5, 0.0346, 2e-5],
        True,
    ),
    (
        [-0.2885, -0.1191, 0.0961, -0.126, 0.07081, -0.04274, -0.2187, -0.121, 0.04198,
         0.05452, 0.0446, 0.09192, 0.09126, -0.04115, 0.2379, -0.07946, -0.03848,
         0.2352],
        [0.48736, 0.71384, 1.34235, 1.2113, 0.05059, -2e-5, 0.1581, -2e-5, 0.19702,
         -2e-5],
        [0.48739, 0.71388, 1.34238, 1.21134, 0.05063, 2e-5, 0.15814, 2e-5, 0.19706,
         2e-5],
        True,
    ),
    (
        [405.7, -598.2, -121.2, -584.5, 550.0, -640.3, -816.9, 454.5, 194.2, 79.21,
         -689.7, 430.3, -598.0, 717.8, -374.0, -857.1, 238.5, 72.61],
        [3.99999, 3.99999, 3.99999, 0.01026, 0.10998, -1e-5, -12.00001, -1e-5, 11.99999,
         -1e-5],
        [4.0, 4.0, 4.0, 0.01512, 0.11001, 1e-5, -11.99999, 1e-5, 12.00001, 1e-5],
        True,
    ),
    (
        [-999.3, -0.03007, 530.9, -955.1, -55.83, -1244.0, -173.5, 421.3, -652.1,
         -750.7, -409.4, -1101.0, -906.3, 222.3, 863.5, 906.8, 73.11, -85.16],
        [0.0, 0.0, 0.0, 3.99999, -0.11001, -1e-5, 11.99999, -1e-5, -12.00001, -1e-5],
        [1e-5, 1e-5, 1e-5, 4.0, -0.10998, 1e-5, 12.00001, 1e-5, -11.99999, 1e-5],
        True,
    ),
    (
        [-0.08372, 0.182, 0.7154, -0.08555, 0.9037, 0.1515, 0.6415, 0.8177, 0.631,
         -0.6812, 0.2578, -0.2031, -0.8746, -0.1519, -0.4826, 0.6981, -0.9334, 0.918],
        [0.0, 0.48896, 0.0, 0.0, -0.11001, -1e-5, 0.21516, -2e-5, -0.01574, -2e-5],
        [1e-5, 0.489, 1e-5, 1e-5, -0.10998, 1e-5, 0.2152, 2e-5, -0.0157, 2e-5],
        True,
    ),
    (
        [652.6, 47.84, 52.58, 522.4, -769.5, 58.85, -969.0, -214.6, 298.4, -702.3,
         -26.95, 522.0, -885.4, 1171.0, -573.8, 479.0, 953.2, 468.4],
        [3.99999, 0.0, 3.99999, 0.0, 0.10998, -1e-5, -12.00001, -1e-5, 11.99999, -1e-5],
        [4.0, 1e-5, 4.0, 1e-5, 0.11001, 1e-5, -11.99999, 1e-5, 12.00001, 1e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5],
        [1.83999, 1.83999, 1.83999, 1.83999, 1.49999, 1.49999, 1.49999, 1.49999,
         1.49999, 1.49999],
        [1.84002, 1.84002, 1.84002, 1.84002, 1.50001, 1.50001, 1.50001, 1.50001,
         1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: cc68b0f30ce569db
