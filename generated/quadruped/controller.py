"""Controller for quadruped.toml (mjx physics). Call it every 0.02 s.

Equations:
    started = prev(fixed(1))  # 0 at the first call and then 1, so that a ramp begins at rest
    target_vx = slew(started * forward_command, 1.989)  # the command, ramped from rest, in m/s
    target_vy = slew(started * sideways_command, 4.759)  # the command, ramped from rest, in m/s
    wz_error = turn_rate - turn_command  # the speed less its target
    moving = slew(  # 0 without a command: the clock stops and the robot stands
        abs(target_vx) + abs(target_vy) + abs(turn_command) > fixed(0.02),
        fixed(5)
    )
    # estimated, since no sensor gives vx
    vx_error = lowpass(target_vx, fixed(0.15)) - target_vx
    cadence = 3.7 + fixed(0.33) * abs(target_vx)  # cycles a second
    clock = phase(moving * cadence)  # the gait's phase
    stride_x = 0.05534 * target_vx  # half a stride forwards, in m
    stride_y = 0.05989 * target_vy  # half a stride sideways, in m
    turn_x = 0.006248 * turn_command  # in a turn, the outer feet stride further
    # in a turn, the front and the rear stride to opposite sides
    turn_y = 0.007188 * turn_command
    # Raibert's rule: the feet move towards a speed error
    shift_x = -0.02566 * target_vx + 0.07338 * vx_error
    shift_y = -0.06265 * target_vy  # Raibert's rule for the sideways speed
    twist = 0.01482 * wz_error  # Raibert's rule for the yaw rate
    # a swinging foot reaches to the left, and a standing foot pushes to the
    # right
    reach_y = -0.0216 * target_vy
    lift = 0.015  # half of a foot's rise, in m
    crouch = 0.03143  # all legs shorten, in m
    level_pitch = -0.004809 * pitch_rate  # the front legs shorten and the rear legs lengthen
    # the left legs shorten and the right legs lengthen
    level_roll = 0.01707 * target_vy + 0.0114 * (target_vx * turn_command)
    left = fixed(1)  # a leg's side
    right = fixed(-1)  # a leg's side
    front = fixed(1)  # a leg's end
    rear = fixed(-1)  # a leg's end
    leg(cycle, side, end):  # the law of every leg
        swing = tanh(fixed(2) * sin(cycle))  # near 1 in the air, and near -1 on the ground
        sweep = sin(cycle - 1.18)  # from -1 to 1 during the swing
        # ahead of its place in the stance, in m
        foot_x = sweep * (stride_x - side * turn_x) + shift_x
        foot_y = (  # to the left
            sweep * (stride_y + end * turn_y)
            + swing * reach_y
            + shift_y
            + end * twist
            + 0.01397 * side
            + 0.007978 * (side * swing)
        )
        foot_z = swing * lift + crouch + end * level_pitch + side * level_roll  # up
        roll = fixed(4.3) * foot_y  # inverse kinematics at the stance
        hip = -fixed(4.3) * foot_x + fixed(5.9) * end * foot_z
        knee = -fixed(11) * end * foot_z
        return (
            moving * roll,
            fixed(0.7) * end + moving * hip,
            -fixed(1.36) * end + moving * knee
        )
    front_left_roll, front_left_hip, front_left_knee = leg(clock + pi, left, front)  # a trot
    front_right_roll, front_right_hip, front_right_knee = leg(clock, right, front)
    rear_left_roll, rear_left_hip, rear_left_knee = leg(clock, left, rear)
    rear_right_roll, rear_right_hip, rear_right_knee = leg(clock + pi, right, rear)

How to read them:
    Arithmetic is float32, in the order written.
    A reading that is not finite gives every action its rest. So does a reading
        beyond 1e9, and the state stays as it was. A NaN or an overflow in the law
        has the same effect on the actions, but resets the state.
    Last, each action is clipped to its range.

Observations:
    index  name              unit   used
    0      gravity_x                no
    1      gravity_y                no
    2      roll_rate         rad/s  no
    3      pitch_rate        rad/s  yes
    4      turn_rate         rad/s  yes
    5      forward_command   m/s    yes
    6      sideways_command  m/s    yes
    7      turn_command      rad/s  yes

Actions:
    index  name              unit  range         rest
    0      front_left_roll   rad   -0.5 to 0.5   0
    1      front_left_hip    rad   -0.1 to 1.5   0.7
    2      front_left_knee   rad   -2.3 to -0.5  -1.4
    3      front_right_roll  rad   -0.5 to 0.5   0
    4      front_right_hip   rad   -0.1 to 1.5   0.7
    5      front_right_knee  rad   -2.3 to -0.5  -1.4
    6      rear_left_roll    rad   -0.5 to 0.5   0
    7      rear_left_hip     rad   -1.5 to 0.1   -0.7
    8      rear_left_knee    rad   0.5 to 2.3    1.4
    9      rear_right_roll   rad   -0.5 to 0.5   0
    10     rear_right_hip    rad   -1.5 to 0.1   -0.7
    11     rear_right_knee   rad   0.5 to 2.3    1.4

Frames, zeros and gears:
    pitch_rate: trunk.wy, about its own axis.
    turn_rate: trunk.wz, about its own axis.

Mean return 173.7 over 100 held-out episodes; the zero-action baseline scores 14.6.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 200 steps each, native engine, seed 0.
The mujoco engine agrees, with a mean return of 173.7.
Conditions: delay 0 ms to 10 ms; mass 0.9x to 1.1x; friction 0.7x to 1.2x;
    gravity_x.noise 0.01; gravity_y.noise 0.01; roll_rate.noise 0.05;
    pitch_rate.noise 0.05; turn_rate.noise 0.05.
It holds up to 24 ms of delay; mass from 0.302x to 2x; strength from 0.521x to
    2.12x; friction from 0.356x to 1.66x, each with the other trained conditions at
    their worst. A factor scales all bodies or all motors alike.
Of 1,000 held-out episodes, 100% meet every requirement and do not fail, and 95%
must:
    requirement  verdict  median    worst    pass rate
    on_speed     met      0.02492   0.04578  100%
    on_side      met      0.01614   0.03347  100%
    on_turn      met      0.09157   0.1448   100%
    level        met      0.004207  0.01683  100%
The requirements are:
    on_speed: rms(miss_x, 1.5) < 0.1
    on_side: rms(miss_y, 1.5) < 0.1
    on_turn: rms(miss_turn, 1.5) < 0.25
    level: trunk.gx^2 + trunk.gy^2 < 0.04
The design review passed.
The worst of 1,002 searched episodes meets every requirement. It has delay 0 ms,
    trunk.mass 1.1x, front_left_shoulder.mass 1.1x, front_left_thigh.mass 0.927x,
    front_left_shin.mass 0.9x, front_right_shoulder.mass 1.1x,
    front_right_thigh.mass 1.1x, front_right_shin.mass 0.9x and more; the commands
    want_x 0.0154, want_y 0.3, want_turn 1; a start at trunk.z 0.24.
The loop: This does not apply: the task asks for trunk.vx, which takes a gait.

Generated by gpcompile from policy sha256:811426c2907e03c7; regenerate, do not edit.
"""

import jax.numpy as jnp

TARGET_VX_RATE_LIMIT = jnp.float32(1.989)
TARGET_VY_RATE_LIMIT = jnp.float32(4.759)
MOVING_THRESHOLD = 0.02  # rad/s
MOVING_RATE_LIMIT = jnp.float32(5.0)  # 1/s
TARGET_VX_LOWPASS_TIME_CONSTANT = jnp.float32(0.15)  # s
CADENCE_OFFSET = 3.7  # Hz
K_CADENCE_ABS_TARGET_VX = 0.33
K_STRIDE_X_TARGET_VX = 0.05534
K_STRIDE_Y_TARGET_VY = 0.05989
K_TURN_X_TURN_COMMAND = 0.006248
K_TURN_Y_TURN_COMMAND = 0.007188
K_SHIFT_X_TARGET_VX = 0.02566
K_SHIFT_X_VX_ERROR = 0.07338
K_SHIFT_Y_TARGET_VY = 0.06265
K_TWIST_WZ_ERROR = 0.01482
K_REACH_Y_TARGET_VY = 0.0216
K_LEVEL_PITCH_PITCH_RATE = 0.004809
K_LEVEL_ROLL_TARGET_VY = 0.01707
K_LEVEL_ROLL_TARGET_VX_TURN_COMMAND = 0.0114
K_LEG_SWING_SIN_CYCLE = 2.0
LEG_SWEEP_OFFSET = 1.18  # rad
K_LEG_FOOT_Y_SIDE = 0.01397
K_LEG_FOOT_Y_SIDE_SWING = 0.007978
K_LEG_ROLL_FOOT_Y = 4.3
K_LEG_HIP_FOOT_X = 4.3
K_LEG_HIP_END_FOOT_Z = 5.9
K_LEG_KNEE_END_FOOT_Z = 11.0
K_LEG_LEFT_HIP_END = 0.7
K_LEG_LEFT_KNEE_END = 1.36


def control_law(pitch_rate, turn_rate, forward_command, sideways_command, turn_command, state):
    """Return the actions before any check or clipping. Call step, which calls this."""
    started = state["started"]
    since = state["since"]

    # the command, ramped from rest, in m/s
    target_vx = slew(
        started * forward_command,
        TARGET_VX_RATE_LIMIT,
        state,
        "last_target_vx",
        "target_vx_remainder",
        since,
    )
    target_vy = slew(
        started * sideways_command,
        TARGET_VY_RATE_LIMIT,
        state,
        "last_target_vy",
        "target_vy_remainder",
        since,
    )

    # the speed less its target
    wz_error = turn_rate - turn_command

    # 0 without a command: the clock stops and the robot stands
    moving = slew(
        greater(jnp.abs(target_vx) + jnp.abs(target_vy) + jnp.abs(turn_command), MOVING_THRESHOLD),
        MOVING_RATE_LIMIT,
        state,
        "last_moving",
        "moving_remainder",
        since,
    )

    # estimated, since no sensor gives vx
    target_vx_lowpass = lowpass(
        target_vx, TARGET_VX_LOWPASS_TIME_CONSTANT, state, "last_target_vx_lowpass",
        "target_vx_lowpass_remainder", since,
    )
    vx_error = target_vx_lowpass - target_vx

    # cycles a second
    cadence = CADENCE_OFFSET + K_CADENCE_ABS_TARGET_VX * jnp.abs(target_vx)

    # the gait's phase
    clock = phase(moving * cadence, state, "next_clock", "clock_remainder")

    # half a stride forwards, in m
    stride_x = K_STRIDE_X_TARGET_VX * target_vx

    # half a stride sideways, in m
    stride_y = K_STRIDE_Y_TARGET_VY * target_vy

    # in a turn, the outer feet stride further
    turn_x = K_TURN_X_TURN_COMMAND * turn_command

    # in a turn, the front and the rear stride to opposite sides
    turn_y = K_TURN_Y_TURN_COMMAND * turn_command

    # Raibert's rule: the feet move towards a speed error
    shift_x = -K_SHIFT_X_TARGET_VX * target_vx + K_SHIFT_X_VX_ERROR * vx_error

    # Raibert's rule for the sideways speed
    shift_y = -K_SHIFT_Y_TARGET_VY * target_vy

    # Raibert's rule for the yaw rate
    twist = K_TWIST_WZ_ERROR * wz_error

    # a swinging foot reaches to the left, and a standing foot pushes to the right
    reach_y = -K_REACH_Y_TARGET_VY * target_vy

    # half of a foot's rise, in m
    lift = jnp.float32(0.015)

    # all legs shorten, in m
    crouch = jnp.float32(0.03143)

    # the front legs shorten and the rear legs lengthen
    level_pitch = -K_LEVEL_PITCH_PITCH_RATE * pitch_rate

    # the left legs shorten and the right legs lengthen
    level_roll = K_LEVEL_ROLL_TARGET_VY * target_vy + K_LEVEL_ROLL_TARGET_VX_TURN_COMMAND * (
        target_vx * turn_command
    )

    # a leg's side
    left = jnp.float32(1.0)
    right = jnp.float32(-1.0)

    # a leg's end
    front = jnp.float32(1.0)
    rear = jnp.float32(-1.0)

    # a trot
    front_left_roll, front_left_hip, front_left_knee = leg(
        clock + 3.1415927, left, front, moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_y, lift, crouch, level_pitch, level_roll,
    )

    front_right_roll, front_right_hip, front_right_knee = leg(
        clock, right, front, moving, stride_x, stride_y, turn_x, turn_y, shift_x, shift_y, twist,
        reach_y, lift, crouch, level_pitch, level_roll,
    )
    rear_left_roll, rear_left_hip, rear_left_knee = leg(
        clock, left, rear, moving, stride_x, stride_y, turn_x, turn_y, shift_x, shift_y, twist,
        reach_y, lift, crouch, level_pitch, level_roll,
    )
    rear_right_roll, rear_right_hip, rear_right_knee = leg(
        clock + 3.1415927, right, rear, moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_y, lift, crouch, level_pitch, level_roll,
    )

    state["started"] = 1.0
    state["since"] = 1.0
    return [
        front_left_roll, front_left_hip, front_left_knee, front_right_roll, front_right_hip,
        front_right_knee, rear_left_roll, rear_left_hip, rear_left_knee, rear_right_roll,
        rear_right_hip, rear_right_knee,
    ]


def leg(
    cycle, side, end, moving, stride_x, stride_y, turn_x, turn_y, shift_x, shift_y, twist, reach_y,
    lift, crouch, level_pitch, level_roll,
):
    """the law of every leg"""
    # near 1 in the air, and near -1 on the ground
    swing = jnp.tanh(K_LEG_SWING_SIN_CYCLE * jnp.sin(cycle))

    # from -1 to 1 during the swing
    sweep = jnp.sin(cycle - LEG_SWEEP_OFFSET)

    # ahead of its place in the stance, in m
    foot_x = sweep * (stride_x - side * turn_x) + shift_x

    # to the left
    foot_y = (
        sweep * (stride_y + end * turn_y)
        + swing * reach_y
        + shift_y
        + end * twist
        + K_LEG_FOOT_Y_SIDE * side
        + K_LEG_FOOT_Y_SIDE_SWING * (side * swing)
    )

    # up
    foot_z = swing * lift + crouch + end * level_pitch + side * level_roll

    # inverse kinematics at the stance
    roll = K_LEG_ROLL_FOOT_Y * foot_y

    hip = -K_LEG_HIP_FOOT_X * foot_x + K_LEG_HIP_END_FOOT_Z * end * foot_z
    knee = -K_LEG_KNEE_END_FOOT_Z * end * foot_z
    return (
        moving * roll,
        K_LEG_LEFT_HIP_END * end + moving * hip,
        -K_LEG_LEFT_KNEE_END * end + moving * knee,
    )


OBSERVATIONS = (
    "gravity_x", "gravity_y", "roll_rate", "pitch_rate", "turn_rate", "forward_command",
    "sideways_command", "turn_command",
)
ACTIONS = (
    "front_left_roll", "front_left_hip", "front_left_knee", "front_right_roll", "front_right_hip",
    "front_right_knee", "rear_left_roll", "rear_left_hip", "rear_left_knee", "rear_right_roll",
    "rear_right_hip", "rear_right_knee",
)
STATE = (
    "started", "last_target_vx", "since", "target_vx_remainder", "last_target_vy",
    "target_vy_remainder", "last_moving", "moving_remainder", "next_clock", "clock_remainder",
    "last_target_vx_lowpass", "target_vx_lowpass_remainder",
)
PERIOD = 0.02  # seconds between calls
POLICY_HASH = "811426c2907e03c7"

_USED = [3, 4, 5, 6, 7]  # the observations that the law reads
# fmt: off
_LOW = [  # the range of each action
    -0.5, -0.1, -2.3, -0.5, -0.1, -2.3, -0.5, -1.5, 0.5, -0.5, -1.5, 0.5
]
# fmt: on
_HIGH = [0.5, 1.5, -0.5, 0.5, 1.5, -0.5, 0.5, 0.1, 2.3, 0.5, 0.1, 2.3]
# fmt: off
_REST = [  # the actions after a fault
    0.0, 0.7, -1.4, 0.0, 0.7, -1.4, 0.0, -0.7, 1.4, 0.0, -0.7, 1.4
]
# fmt: on


def initial_state():
    """Return the state for the first call. Take a new one whenever the motors are enabled."""
    return jnp.zeros(len(STATE), jnp.float32)


def step(observation, state):
    """Return (actions, next state) for observations of shape (..., 8). All are finite."""
    return step_checked(observation, state)[:2]


def step_checked(observation, state):
    """Return (actions, next state, ok). If ok is false, every action is at rest."""
    observation = _check_observation(observation)
    readings = observation[..., _USED]
    previous = _name_state(state, observation)

    updated = dict(previous)
    action = _join(control_law(*_split(readings), updated), observation)
    next_state = _join(updated.values(), observation)

    readings_ok = (abs(readings) <= 1e9).all(axis=-1)
    ok = readings_ok & ~jnp.isnan(action).any(axis=-1) & jnp.isfinite(next_state).all(axis=-1)
    action = jnp.clip(action, jnp.float32(_LOW), jnp.float32(_HIGH))
    action = jnp.where(ok[..., None], action, jnp.float32(_REST))

    # A bad reading leaves the state as it was, except that one more period has passed.
    previous["since"] = jnp.where(previous["since"] >= 1, previous["since"] + 1, previous["since"])
    kept_state = _join(previous.values(), observation)
    # Any other fault may lie in the state itself, so it resets the state.
    state_after_fault = jnp.where(readings_ok[..., None], jnp.float32(0), kept_state)
    next_state = jnp.where(ok[..., None], next_state, state_after_fault)
    return action, next_state, ok


def step_named(state, /, **readings):
    """Return (a dict of actions, the next state, ok), with each signal by its name."""
    action, state, ok = step_checked(_as_array(readings), state)
    return _by_name(action), state, ok


def in_envelope(observation):
    """Tell whether the used observations are near those that the policy was tested on."""
    observation = _check_observation(observation)
    used = observation[..., _USED]
    low = jnp.float32([-2.89, -1.85, -0.838, -0.42, -1.4])
    high = jnp.float32([2.68, 1.85, 0.841, 0.421, 1.38])
    return ((low <= used) & (used <= high)).all(axis=-1)


def in_envelope_named(**readings):
    """Call in_envelope with each reading by its name."""
    return in_envelope(_as_array(readings))


def _as_array(readings):
    """Return named readings as an observation. An unused reading may be left out."""
    names = OBSERVATIONS
    needed = [names[index] for index in _USED]
    unknown = readings.keys() - names
    missing = set(needed) - readings.keys()
    if unknown or missing:
        raise TypeError(f"unknown readings {sorted(unknown)}, missing {sorted(missing)}")
    values = [jnp.asarray(readings.get(name, 0), jnp.float32) for name in names]
    return jnp.stack(jnp.broadcast_arrays(*values), axis=-1)


def _by_name(action):
    """Return the actions as a dict."""
    return {name: action[..., index][()] for index, name in enumerate(ACTIONS)}


def _check_observation(observation):
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (len(OBSERVATIONS),):
        raise ValueError(f"expected shape (..., 8), got {observation.shape}")
    return observation


def _name_state(state, observation):
    """Return the state as a dict of columns, with the observation's batch shape."""
    shape = (*observation.shape[:-1], len(STATE))
    columns = _split(jnp.broadcast_to(jnp.asarray(state, dtype=jnp.float32), shape))
    return {name: columns[k] for k, name in enumerate(STATE)}


def _split(array):
    """Return the columns of an array (..., n), each of shape (..., 1)."""
    return [array[..., k : k + 1] for k in range(array.shape[-1])]


def _join(columns, observation):
    """Return columns or constants as one array, with the observation's batch shape."""
    shape = (*observation.shape[:-1], 1)
    return jnp.concatenate([jnp.full(shape, x, jnp.float32) for x in columns], axis=-1)


def lowpass(x, tau, state, last, remainder, since):
    """lowpass(x, tau) starts at x. Each call takes it period / (tau + period) of the way to x."""
    change = x - state[last]
    lag = jnp.where(since >= 1, abs(tau), jnp.float32(0))
    gain = PERIOD / (lag + PERIOD)
    total, state[remainder] = accumulate(state[last], gain * change, state[remainder])
    state[last] = total
    return state[last]


def phase(hertz, state, next_angle, remainder):
    """phase(hertz) starts at 0, grows by 2 * pi * hertz * period after each call, and wraps."""
    angle = state[next_angle]
    total, state[remainder] = accumulate(angle, 6.2831855 * PERIOD * hertz, state[remainder])
    state[next_angle] = wrap_angle(total)
    return angle


def slew(x, per_second, state, last, remainder, since):
    """slew(x, per_second) starts at x. Each call takes it up to per_second * period towards x,
    and the short way round if x itself is an angle that wraps.
    """
    change = x - state[last]
    most = PERIOD * abs(per_second)
    increment = jnp.where(since >= 1, jnp.minimum(jnp.maximum(change, -most), most), change)
    total, state[remainder] = accumulate(state[last], increment, state[remainder])
    state[last] = total
    return state[last]


def accumulate(last, increment, remainder):
    """Return Kahan's compensated sum, and what rounding took off it for the next call to add."""
    wanted = increment + remainder
    total = last + wanted
    return total, wanted - (total - last)


def greater(x, y):
    """Return 1 if x > y, and otherwise 0. Subnormal numbers count as 0."""
    return jnp.where(
        (x > y) & (jnp.maximum(abs(x), abs(y)) >= 2**-126), jnp.float32(1), jnp.float32(0)
    )


def wrap_angle(x):
    """Return x less whole turns, from -pi to pi."""
    turn = jnp.float32(6.2831855)
    rest = jnp.fmod(x, turn)
    return jnp.where(abs(rest) > turn / 2, rest - jnp.sign(rest) * turn, rest)


def self_test():
    """Raise AssertionError if this machine disagrees with the recorded vectors."""
    if initial_state().any():
        raise AssertionError("the state does not start at 0")
    for values, lowest, highest, expected_ok in _VECTORS:
        observation = [0.0] * len(OBSERVATIONS)
        for place, index in enumerate(_USED):
            observation[index] = values[place]
        action, state, ok = step_checked(observation, values[len(_USED) :])
        action = jnp.concatenate([action, state])
        inside = (jnp.float32(lowest) <= action) & (action <= jnp.float32(highest))
        if not inside.all() or ok != expected_ok:
            raise AssertionError(f"{observation} gave {action} with ok={ok}")


# Each vector: the used observations, the lowest and highest correct actions, and ok.
# The state follows the observations, and the next state follows the actions.
# fmt: off
_VECTORS = [
    (
        [0.3484, 0.9617, -0.3784, -0.9356, -0.8519, -0.3708, -1.028, 0.9906, -0.5457, 0.6164,
         -0.2332, 0.1559, -0.8779, 0.879, -0.3225, 0.2013, -0.5917],
        [0.01515, 0.7358, -1.3895, -0.00208, 0.74006, -1.41046, -0.0099, -0.72328, 1.43072,
         -0.01819, -0.68812, 1.37818, 0.99999, -0.4054, 0.99999, -2e-5, 0.11371, -2e-5, 0.12208,
         -2e-5, 0.61531, -2e-5, -0.99711, -2e-5],
        [0.01518, 0.73583, -1.38947, -0.00205, 0.74009, -1.41043, -0.00987, -0.72325, 1.43075,
         -0.01816, -0.68809, 1.37821, 1.00001, -0.40537, 1.00001, 2e-5, 0.11374, 2e-5, 0.12212,
         2e-5, 0.61534, 2e-5, -0.99707, 2e-5],
        True,
    ),
    (
        [-1.788, -0.5186, -1.369, -0.5097, 0.3297, 0.05177, 0.3695, 3.467, 0.5233, 0.4252, -0.2025,
         -0.0685, 2.94, -0.5141, 0.5901, -1.216, -1.059],
        [-0.33979, 1.49999, -2.3, -0.5, 1.49999, -2.3, 0.02584, 0.09999, 1.60618, -0.5, 0.09999,
         2.29998, 0.99999, 0.41263, 0.99999, -0.44039, -0.32408, -0.4516, 2.97148, -1.06852,
         1.50845, -0.58889, -2.08341, -0.05183],
        [0.5, 1.5, -2.29998, 0.32607, 1.5, -2.12246, 0.5, 0.1, 2.11086, 0.40641, 0.1, 2.3, 1.00001,
         0.85304, 1.00001, 0.44039, 0.12754, 0.4516, 4.04002, 1.06852, 2.09735, 0.58889, -2.03157,
         0.05183],
        True,
    ),
    (
        [8.083, -5.328, -0.3082, -0.6585, 7.204, 8.361, -2.617, 6.496, -8.003, 2.414, 6.522, 0.4916,
         11.38, -0.9763, 2.314, 3.292, 11.12],
        [-0.5, -0.1, -0.50001, -0.5, -0.1, -2.3, -0.5, -1.5, 0.5, -0.5, -1.5, 2.29998, 0.99999,
         -10.58024, 0.99999, -0.04016, 0.92108, -7.91974, 11.97158, -0.50842, -0.42981, -0.47942,
         12.77995, -0.00475],
        [0.5, -0.09999, -0.5, -0.49999, -0.09999, -2.29998, 0.5, -1.49999, 0.50001, 0.5, -1.49999,
         2.3, 1.00001, -10.54006, 1.00001, 0.04016, 8.84084, 7.91974, 12.48002, 0.50842, 0.04962,
         0.47942, 12.78472, 0.00475],
        True,
    ),
    (
        [51.68, -36.0, -23.31, 0.0, 66.21, 25.8, 74.53, 0.0, 59.61, -62.87, 90.56, 37.5, -56.9,
         89.47, 46.17, 0.0, 0.0],
        [0.49999, 1.49999, -2.3, 0.49999, -0.1, -0.50001, 0.49999, -1.5, 2.29998, 0.49999, 0.09999,
         0.5, 0.99999, -541.7884, 0.99999, -0.00096, 90.55992, -0.00016, -55.90005, -0.0001,
         -2.74285, -0.00596, -541.7889, -0.00198],
        [0.5, 1.5, -2.29998, 0.5, -0.09999, -0.5, 0.5, -1.49999, 2.3, 0.5, 0.1, 0.50001, 1.00001,
         -541.78754, 1.00001, 0.00096, 90.56007, 0.00016, -55.89995, 0.0001, -2.73717, 0.00596,
         -541.78705, 0.00198],
        True,
    ),
    (
        [-0.0008332, 0.0001044, 0.000169, 0.0009239, -0.0004157, -0.0005183, -0.0007994, 1.999,
         0.0008591, 0.0003398, 0.0005703, -0.0004365, 0.0001728, -0.0008721, -2.874e-5, 0.000955,
         0.000753],
        [0.0, 0.70002, -1.36023, -5e-5, 0.70002, -1.36023, 0.0, -0.70013, 1.36004, -5e-5, -0.70013,
         1.36004, 0.99999, 0.00084, 0.99999, -0.00081, 0.00021, -0.00036, 0.00016, -0.00045,
         -0.00084, -0.00022, 0.00168, -0.00011],
        [5e-5, 0.70013, -1.36004, 0.0, 0.70013, -1.36004, 5e-5, -0.70002, 1.36023, 0.0, -0.70002,
         1.36023, 1.00001, 0.00167, 1.00001, 0.00081, 0.00058, 0.00036, 0.00062, 0.00045, -0.0006,
         0.00022, 0.00181, 0.00011],
        True,
    ),
    (
        [1.261, 3.058, 1.928, 4.166, 1.373, 1.88, 1.632, -0.2876, -0.3195, -1.31, 2.538, 0.9011,
         2.091, 5.429, 0.7283, -0.4609, -2.641],
        [-0.5, 1.49999, -2.3, -0.5, 1.49999, -0.50001, -0.5, 0.09999, 2.29998, -0.5, 0.09999, 0.5,
         0.99999, 3.30512, 0.99999, -2e-5, 10.37006, -3e-5, 3.09098, -2e-5, 1.73493, -2e-5, 0.66412,
         -3e-5],
        [-0.49999, 1.5, -2.29998, -0.49999, 1.5, -0.5, -0.49999, 0.1, 2.3, -0.49999, 0.1, 0.50001,
         1.00001, 3.30516, 1.00001, 2e-5, 10.3701, 3e-5, 3.09102, 2e-5, 1.73497, 2e-5, 0.66416,
         3e-5],
        True,
    ),
    (
        [0.6555, -0.4415, -0.3824, 0.5653, -0.01418, 0.182, 0.2093, 0.3669, 0.06558, -0.2664,
         -0.106, 0.9977, -0.3217, -0.1202, 0.2815, -0.1996, -0.3132],
        [0.02754, 0.89418, -1.59695, -0.05242, 0.86509, -1.54506, 0.05449, -0.75772, 1.59128,
         -0.02739, -0.78514, 1.64474, 0.99999, -0.00403, 0.99999, -2e-5, -0.00313, -2e-5, 0.67828,
         -2e-5, 0.47678, -2e-5, -0.31723, -2e-5],
        [0.02757, 0.89421, -1.59692, -0.05239, 0.86512, -1.54503, 0.05452, -0.75769, 1.59132,
         -0.02736, -0.78511, 1.64477, 1.00001, -0.004, 1.00001, 2e-5, -0.0031, 2e-5, 0.67832, 2e-5,
         0.47681, 2e-5, -0.3172, 2e-5],
        True,
    ),
    (
        [-328.7, -84.95, 445.8, -99.58, 661.4, -331.4, 234.4, 1.0, -322.4, -721.1, -484.0, -82.36,
         126.0, 1399.0, -444.6, -678.3, -20.4],
        [-0.5, -0.1, -0.50001, -0.5, -0.1, -2.3, -0.5, -1.5, 0.5, -0.5, -1.5, 2.29998, 0.99999,
         -148060.64, 0.99999, -147972.61, -1205.005, -33721.94, 43.73994, -83.36018, -3.14161,
         -780265.56, -18037.814, -17408.557],
        [0.5, 1.5, -0.5, 0.5, 1.5, -2.29998, 0.5, 0.1, 0.50001, 0.5, 0.1, 2.3, 1.00001, -88.03966,
         1.00001, 147972.64, 32516.928, 33721.934, 127.10009, 83.36016, 3.14161, 780265.4,
         -629.25745, 17408.56],
        True,
    ),
    (
        [0.8321, -0.3451, -0.2039, -0.1298, 1.182, -0.3277, -0.4325, 0.5518, -0.9722, 0.03753,
         -0.1539, -0.2455, -1.088, -0.2002, -0.2489, -0.2707, -0.5004],
        [-0.00154, 0.66366, -1.34163, 0.01108, 0.69214, -1.3253, -0.02065, -0.67563, 1.34483,
         0.0005, -0.69233, 1.30655, 0.99999, -0.9054, 0.99999, -2e-5, -0.11138, -2e-5, -0.08802,
         -2e-5, -0.49334, -2e-5, -1.4058, -2e-5],
        [-0.00151, 0.66369, -1.34159, 0.01111, 0.69217, -1.32527, -0.02062, -0.6756, 1.34486,
         0.00053, -0.6923, 1.30658, 1.00001, -0.90537, 1.00001, 2e-5, -0.11135, 2e-5, -0.08798,
         2e-5, -0.4933, 2e-5, -1.40577, 2e-5],
        True,
    ),
    (
        [-0.3156, -0.269, 0.3782, -0.6319, 0.01303, 0.5045, 0.1283, -0.05527, -0.1924, 0.08259,
         0.3142, 1.0, -0.2904, 0.5876, 0.07458, -1.105, 0.2319],
        [-0.00437, 0.6855, -1.29352, 0.03007, 0.64405, -1.21601, -0.0314, -0.60683, 1.22618, 0.0042,
         -0.64799, 1.30269, 0.99999, -0.00161, 0.99999, -2e-5, -0.00461, -2e-5, -0.29042, -2e-5,
         0.52712, -2e-5, 0.23029, -2e-5],
        [-0.00434, 0.68553, -1.29349, 0.0301, 0.64408, -1.21598, -0.03137, -0.6068, 1.22621,
         0.00423, -0.64796, 1.30272, 1.00001, -0.00158, 1.00001, 2e-5, -0.00458, 2e-5, -0.29038,
         2e-5, 0.52715, 2e-5, 0.23032, 2e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5,
         1.5, 1.5, 1.5],
        [-1e-5, 0.69998, -1.40001, -1e-5, 0.69998, -1.40001, -1e-5, -0.70001, 1.39998, -1e-5,
         -0.70001, 1.39998, 1.49999, 1.49999, 2.49999, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999,
         1.49999, 1.49999, 1.49999, 1.49999],
        [1e-5, 0.70001, -1.39998, 1e-5, 0.70001, -1.39998, 1e-5, -0.69998, 1.40001, 1e-5, -0.69998,
         1.40001, 1.50001, 1.50001, 2.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001,
         1.50001, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 19a042c212ce888e
