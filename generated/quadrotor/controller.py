"""Controller for quadrotor.toml (mjx physics). Call it every 0.01 s.

Equations:
    front_left_sum = -2 * z + 0.15 * tanh(8 * y)
    front_left_integral = integral(front_left_sum, 0.8)
    front_left = (
        front_left_integral
        + vy
        + 2 * y
        - 2.4 * roll
        - 4 * z
        - 0.37 * roll_rate
        - 1.2 * vz
        + 1.8
    )
    front_right_integral = integral(-1.5 * z + 0.23 * yaw, 0.9)
    front_right = (
        -2.4 * y
        - 1.1 * vy
        + 2.8 * roll
        + front_right_integral
        - 4 * z
        + 1.5 * x
        + 0.7 * vx
        + 0.27 * roll_rate
        + 2 * pitch
        - vz
        + 0.2 * pitch_rate
        + 0.7 * yaw_rate
        + 1.83
    )
    yaw_integral = integral(0.7 * yaw, 0.8)
    rear_left = (
        2 * yaw_rate
        + yaw_integral
        + 2.2 * yaw
        - 0.34 * pitch_rate
        - 0.28 * roll_rate
        - 2.7 * z
        - 0.6 * vx
        - 1.1 * pitch
        + 1.9
    )
    rear_right_sum = -1.8 * z - 0.2 * tanh(9 * x)
    rear_right_integral = integral(rear_right_sum, 0.9)
    rear_right = (
        -1.4 * vx
        - 2.6 * x
        + rear_right_integral
        - 3 * pitch
        - 4 * z
        - 0.4 * pitch_rate
        - 1.1 * vz
        + 1.8
    )

How to read them:
    Arithmetic is float32, in the order written.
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
    front_left: y, z, vy, vz, roll, roll_rate
    front_right: x, y, z, vx, vy, vz, roll, pitch, yaw, roll_rate, pitch_rate,
        yaw_rate
    rear_left: z, vx, pitch, yaw, roll_rate, pitch_rate, yaw_rate
    rear_right: x, z, vx, vz, pitch, pitch_rate

Mean return 720.3 over 100 fresh episodes; doing nothing scores 29.1.
Median 720.8, standard deviation 17.6, worst 666.9, best 769.7.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 800 steps each, native engine, seed 0.
front_left is at a limit in 0% of steps, and moves by 0.0507 a step.
front_right is at a limit in 1% of steps, and moves by 0.0579 a step.
rear_left is at a limit in 0% of steps, and moves by 0.0555 a step.
rear_right is at a limit in 0% of steps, and moves by 0.0574 a step.
The mujoco engine agrees, with a mean return of 720.3.
Over 8,000 steps, the return per 800 steps goes from 792.4 to 796.1, and 0 of 16
    episodes fail. Its memory does not drift.
Conditions: delay 0 ms to 10 ms; mass 0.8x to 1.2x; strength 0.95x to 1.05x; x.noise
    0.005; y.noise 0.005; z.noise 0.005; vx.noise 0.02; vy.noise 0.02; vz.noise
    0.02; roll.noise 0.005; pitch.noise 0.005; yaw.noise 0.005; roll_rate.noise
    0.02; pitch_rate.noise 0.02; yaw_rate.noise 0.02.
It holds up to 10 ms of delay; mass from 0.75x to 1.31x; strength from 0.875x to
    1.12x, each with the other trained conditions at their worst.

What it has read, which in_envelope goes by:
    observation  visited          return if stuck at its mean (else 720.3)
    x            -1.03 to 1.03    425.3
    y            -1.01 to 1.01    422.1
    z            -0.503 to 0.506  392.3
    vx           -2.68 to 2.48    114.2
    vy           -2.3 to 2.51     117.3
    vz           -1.91 to 1.74    155.7
    roll         -1.13 to 1.07    42.81
    pitch        -0.878 to 0.976  46.56
    yaw          -0.631 to 0.78   665.4
    roll_rate    -10.4 to 10.4    20.85
    pitch_rate   -9.7 to 9.75     21.35
    yaw_rate     -2.13 to 1.8     59.27

Generated by gpcompile from policy sha256:c0412a88f7f07ea0; regenerate, do not edit.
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
    "last_front_left_integral",
    "front_left_integral_remainder",
    "last_front_right_integral",
    "front_right_integral_remainder",
    "last_yaw_integral",
    "yaw_integral_remainder",
    "last_rear_right_integral",
    "rear_right_integral_remainder",
)
PERIOD = 0.01  # seconds between calls
POLICY_HASH = "c0412a88f7f07ea0"

_USED = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]  # the observations that are read
_LOW = [0.0, 0.0, 0.0, 0.0]
_HIGH = [4.0, 4.0, 4.0, 4.0]
_REST = [1.84, 1.84, 1.84, 1.84]


def initial_state():
    """The memory before the first call. Take it anew whenever the motors are enabled."""
    return jnp.zeros(8, jnp.float32)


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
    state = jnp.broadcast_to(state, (*batch, 8)).reshape(-1, 8)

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
    last_front_left_integral = state[:, 0]
    front_left_integral_remainder = state[:, 1]
    last_front_right_integral = state[:, 2]
    front_right_integral_remainder = state[:, 3]
    last_yaw_integral = state[:, 4]
    yaw_integral_remainder = state[:, 5]
    last_rear_right_integral = state[:, 6]
    rear_right_integral_remainder = state[:, 7]

    front_left_sum = -2.0 * z + 0.15 * jnp.tanh(8.0 * y)
    front_left_integral, last_front_left_integral, front_left_integral_remainder = (
        integral(
            front_left_sum,
            jnp.float32(0.8),
            last_front_left_integral,
            front_left_integral_remainder,
        )
    )
    front_left = (
        front_left_integral
        + vy
        + 2.0 * y
        - 2.4 * roll
        - 4.0 * z
        - 0.37 * roll_rate
        - 1.2 * vz
        + 1.8
    )
    front_right_integral, last_front_right_integral, front_right_integral_remainder = (
        integral(
            -1.5 * z + 0.23 * yaw,
            jnp.float32(0.9),
            last_front_right_integral,
            front_right_integral_remainder,
        )
    )
    front_right = (
        -2.4 * y
        - 1.1 * vy
        + 2.8 * roll
        + front_right_integral
        - 4.0 * z
        + 1.5 * x
        + 0.7 * vx
        + 0.27 * roll_rate
        + 2.0 * pitch
        - vz
        + 0.2 * pitch_rate
        + 0.7 * yaw_rate
        + 1.83
    )
    yaw_integral, last_yaw_integral, yaw_integral_remainder = integral(
        0.7 * yaw, jnp.float32(0.8), last_yaw_integral, yaw_integral_remainder
    )
    rear_left = (
        2.0 * yaw_rate
        + yaw_integral
        + 2.2 * yaw
        - 0.34 * pitch_rate
        - 0.28 * roll_rate
        - 2.7 * z
        - 0.6 * vx
        - 1.1 * pitch
        + 1.9
    )
    rear_right_sum = -1.8 * z - 0.2 * jnp.tanh(9.0 * x)
    rear_right_integral, last_rear_right_integral, rear_right_integral_remainder = (
        integral(
            rear_right_sum,
            jnp.float32(0.9),
            last_rear_right_integral,
            rear_right_integral_remainder,
        )
    )
    rear_right = (
        -1.4 * vx
        - 2.6 * x
        + rear_right_integral
        - 3.0 * pitch
        - 4.0 * z
        - 0.4 * pitch_rate
        - 1.1 * vz
        + 1.8
    )

    action = jnp.stack([front_left, front_right, rear_left, rear_right], axis=1)
    next_state = [
        last_front_left_integral,
        front_left_integral_remainder,
        last_front_right_integral,
        front_right_integral_remainder,
        last_yaw_integral,
        yaw_integral_remainder,
        last_rear_right_integral,
        rear_right_integral_remainder,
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
    return action.reshape(*batch, 4), state.reshape(*batch, 8), ok.reshape(batch)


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
        -1.45, -1.42, -0.706, -3.72, -3.27, -2.65, -1.58, -1.25, -0.914, -14.6, -13.6,
        -2.92
    ])
    high = jnp.float32([
        1.45, 1.42, 0.709, 3.52, 3.48, 2.48, 1.52, 1.35, 1.07, 14.6, 13.7, 2.59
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
        [-0.1884, 0.1395, -0.06991, 0.01345, 0.2639, 0.3072, 0.1988, -0.1101, 0.2105,
         0.07877, -0.03636, -0.2231, 0.193, 0.02996, 0.168, 0.1536, 0.1263, -0.06081,
         0.1873, 0.08492],
        [1.97319, 1.42155, 2.27595, 2.83291, 0.22555, -2e-5, 0.32312, -2e-5, 0.06695,
         -2e-5, 0.27533, -2e-5],
        [1.97322, 1.42158, 2.27598, 2.83294, 0.22558, 2e-5, 0.32315, 2e-5, 0.06698,
         2e-5, 0.27536, 2e-5],
        True,
    ),
    (
        [-467.7, -74.57, 34.6, -880.1, 29.25, 218.7, -355.8, 1180.0, -798.8, 916.9,
         -815.1, 111.0, -95.96, -424.9, -964.4, 624.4, 843.6, 1286.0, 866.8, 202.7],
        [0.0, 0.0, 0.0, 0.0, -0.80002, -1e-5, -0.90001, -1e-5, 0.79999, -1e-5, 0.89998,
         -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, -0.79999, 1e-5, -0.89998, 1e-5, 0.80002, 1e-5, 0.90001,
         1e-5],
        True,
    ),
    (
        [-622.7, 649.6, -894.2, 904.0, 598.1, -842.3, 132.4, -685.2, -338.8, -273.9,
         -320.9, -1011.0, -407.9, -187.9, 167.3, 919.6, -179.7, 1271.0, 309.0, -324.1],
        [3.99999, 3.99999, 3.99999, 3.99999, -0.80002, -1e-5, 0.89998, -1e-5, 0.79999,
         -1e-5, 0.89998, -1e-5],
        [4.0, 4.0, 4.0, 4.0, -0.79999, 1e-5, 0.90001, 1e-5, 0.80002, 1e-5, 0.90001,
         1e-5],
        True,
    ),
    (
        [167.9, 591.6, 328.7, -141.1, 915.9, -191.8, 415.4, -444.6, -217.9, -461.1,
         -20.89, 363.5, 45.48, -40.16, -682.5, 77.42, -1522.0, 225.4, -377.1, -969.1],
        [3.99999, 0.0, 3.99999, 0.23492, -0.80002, -1e-5, -0.90001, -1e-5, -0.80002,
         -1e-5, -0.90001, -1e-5],
        [4.0, 1e-5, 4.0, 0.2371, -0.79999, 1e-5, -0.89998, 1e-5, -0.79999, 1e-5,
         -0.89998, 1e-5],
        True,
    ),
    (
        [0.0, -204.1, 727.8, 6.911, -422.5, -895.5, 353.9, -889.8, -46.11, -330.6,
         -665.5, 0.0, -646.5, -532.7, -810.3, -330.1, 0.0, 0.0, -57.0, 0.0],
        [0.0, 0.0, 0.0, 3.99999, -0.80002, -1e-5, -0.90001, -1e-5, -0.32279, -2e-5,
         -0.90001, -1e-5],
        [1e-5, 1e-5, 1e-5, 4.0, -0.79999, 1e-5, -0.89998, 1e-5, -0.32275, 2e-5,
         -0.89998, 1e-5],
        True,
    ),
    (
        [-217.9, -405.1, 581.0, 1525.0, 106.7, -678.0, 889.1, 6.174, 82.11, 846.7,
         -354.1, 261.8, 1259.0, 200.0, -702.4, 313.0, 492.6, -494.1, -730.3, -1193.0],
        [0.0, 3.99999, 0.0, 0.0, 0.79999, -1e-5, -0.90001, -1e-5, -0.80002, -1e-5,
         -0.90001, -1e-5],
        [1e-5, 4.0, 1e-5, 1e-5, 0.80002, 1e-5, -0.89998, 1e-5, -0.79999, 1e-5, -0.89998,
         1e-5],
        True,
    ),
    (
        [-83.59, 704.9, -993.3, -296.2, 367.0, -266.6, -331.8, 45.91, -780.0, 370.8,
         -753.3, 544.8, 46.2, -495.8, 364.4, 921.3, -228.1, 208.4, -773.4, -830.9],
        [3.99999, 3.99999, 3.99999, 3.99999, -0.80002, -1e-5, 0.89998, -1e-5, -0.80002,
         -1e-5, -0.90001, -1e-5],
        [4.0, 4.0, 4.0, 4.0, -0.79999, 1e-5, 0.90001, 1e-5, -0.79999, 1e-5, -0.89998,
         1e-5],
        True,
    ),
    (
        [0.1003, 0.07095, -0.01157, 0.05716, -0.0775, 0.02067, -0.06726, 0.08722,
         0.005038, -0.0179, -0.04536, 0.05134, -0.01389, 0.01606, -0.09584, 0.02336,
         0.02057, 0.02184, 0.08463, 0.03549],
        [2.05708, 1.89688, 1.97763, 1.3581, 0.00316, -2e-5, -0.07231, -2e-5, 0.04243,
         -2e-5, 0.11888, -2e-5],
        [2.05711, 1.89691, 1.97766, 1.35813, 0.00319, 2e-5, -0.07228, 2e-5, 0.04246,
         2e-5, 0.11891, 2e-5],
        True,
    ),
    (
        [-971.7, 577.8, 380.8, -664.5, -421.7, 198.0, 818.7, -539.5, -772.9, -247.5,
         -813.9, 904.1, 383.6, 487.6, 878.4, 17.92, 401.3, 842.0, 875.0, -279.8],
        [0.0, 0.0, 3.99999, 3.99999, 0.79999, -1e-5, 0.89998, -1e-5, 0.79999, -1e-5,
         0.89998, -1e-5],
        [1e-5, 1e-5, 4.0, 4.0, 0.80002, 1e-5, 0.90001, 1e-5, 0.80002, 1e-5, 0.90001,
         1e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5],
        [1.83999, 1.83999, 1.83999, 1.83999, 1.49999, 1.49999, 1.49999, 1.49999,
         1.49999, 1.49999, 1.49999, 1.49999],
        [1.84002, 1.84002, 1.84002, 1.84002, 1.50001, 1.50001, 1.50001, 1.50001,
         1.50001, 1.50001, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: a950c81c9a20e3f5
