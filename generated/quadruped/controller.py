"""Controller for quadruped.toml (mjx physics). Call it every 0.02 s.

Equations:
    # the command, ramped from rest, in m/s
    target_vx = slew(prev(fixed(1)) * forward_command, 2.45)
    # the command, ramped from rest, in m/s
    target_vy = slew(prev(fixed(1)) * sideways_command, 2.737)
    wz_error = turn_rate - turn_command  # the speed less its target
    moving = slew(  # 0 without a command: the clock stops and the robot stands
        abs(target_vx) + abs(target_vy) + abs(turn_command) > fixed(0.02),
        fixed(5)
    )
    # estimated, since no sensor gives vx
    vx_error = lowpass(target_vx, fixed(0.15)) - target_vx
    # estimated, since no sensor gives vy
    vy_error = lowpass(target_vy, fixed(0.15)) - target_vy
    cadence = 3.7 + fixed(0.33) * abs(target_vx)  # cycles a second
    clock = phase(moving * cadence)  # the gait's phase
    stride_x = 0.0002602 + 0.05103 * target_vx - 0.01299 * vx_error  # half a stride, in m
    stride_y = 0.05651 * target_vy + 0.01317 * vy_error  # the same sideways
    # in a turn, the outer feet stride further
    turn_x = 0.00719 * turn_command - 0.00166 * wz_error
    # and the ends stride to opposite sides
    turn_y = 0.00636 * turn_command - 0.01251 * wz_error
    shift_x = (  # Raibert's rule: the feet move towards a speed error
        0.0008979
        - 0.02219 * target_vx
        + 0.03787 * vx_error
        + 0.03597 * gravity_x
        - 0.0001223 * pitch_rate
    )
    shift_y = (  # the same sideways
        -0.04797 * target_vy
        + 0.03677 * vy_error
        + 0.03817 * gravity_y
        - 0.0006097 * roll_rate
    )
    twist = 0.002406 * turn_command + 0.01676 * wz_error  # the same for the yaw rate
    reach_x = (  # a swinging foot reaches so far, and a standing foot pushes the other way
        -0.0001443
        + 0.005282 * target_vx
        + 0.07027 * gravity_x
        + 0.001066 * pitch_rate
    )
    reach_y = (  # the same sideways
        -0.007701 * target_vy
        - 0.02696 * vy_error
        + 0.03088 * gravity_y
        - 0.001758 * roll_rate
    )
    lift = 0.015  # half of a foot's rise
    crouch = 0.01891 + 0.00278 * abs(target_vx)  # all feet draw in
    level_pitch = (  # the front legs shorten and the rear legs lengthen
        8.229e-5
        + 0.006404 * gravity_x
        - 0.002467 * pitch_rate
        - 0.0004658 * target_vx
        - 0.0153 * vx_error
    )
    level_roll = (  # the left legs shorten and the right legs lengthen
        -0.02371 * gravity_y
        + 0.002119 * roll_rate
        + 0.009259 * target_vy
        + 0.004397 * vy_error
        + 0.01218 * (target_vx * turn_command)
    )
    left = fixed(1)  # a value of side
    right = -fixed(1)  # a value of side
    front = fixed(1)  # a value of end
    rear = -fixed(1)  # a value of end
    leg(cycle, side, end):  # the law of every leg
        swing = tanh(fixed(2) * sin(cycle))  # near 1 in the air, and near -1 on the ground
        sweep = sin(cycle - 1.221)  # from -1 to 1 during the swing
        # ahead of its place in the stance, in m
        foot_x = sweep * (stride_x - side * turn_x) + swing * reach_x + shift_x
        foot_y = (  # to the left
            sweep * (stride_y + end * turn_y)
            + swing * reach_y
            + shift_y
            + end * twist
            + 0.0009248 * side
            + 0.004191 * (side * swing)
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
    0      gravity_x                yes
    1      gravity_y                yes
    2      roll_rate         rad/s  yes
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
    gravity_x: trunk.gx, the direction of gravity along its own axis.
    gravity_y: trunk.gy, the direction of gravity along its own axis.
    roll_rate: trunk.wx, about its own axis.
    pitch_rate: trunk.wy, about its own axis.
    turn_rate: trunk.wz, about its own axis.

Mean return 176.2 over 100 held-out episodes; the zero-action baseline scores 14.6.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 200 steps each, native engine, seed 0.
The mujoco engine agrees, with a mean return of 176.2.
Conditions: delay 0 ms to 10 ms; mass 0.9x to 1.1x; friction 0.7x to 1.2x;
    gravity_x.noise 0.01; gravity_y.noise 0.01; roll_rate.noise 0.05;
    pitch_rate.noise 0.05; turn_rate.noise 0.05.
It holds up to 12 ms of delay; mass from 0.354x to 2.25x; strength from 0.396x to
    1.88x; friction from 0.327x to 1.78x, each with the other trained conditions at
    their worst. A factor scales all bodies or all motors alike.
Of 1,000 held-out episodes, 100% meet every requirement and do not fail, and 95%
must:
    requirement  verdict  median    worst    pass rate
    on_speed     met      0.02187   0.0435   100%
    on_side      met      0.01354   0.03766  100%
    on_turn      met      0.09199   0.1293   100%
    level        met      0.004952  0.0206   100%
The requirements are:
    on_speed: rms(miss_x, 1.5) < 0.1
    on_side: rms(miss_y, 1.5) < 0.1
    on_turn: rms(miss_turn, 1.5) < 0.25
    level: trunk.gx^2 + trunk.gy^2 < 0.04
The design review passed.
The worst of 1,002 searched episodes meets every requirement. It has delay 8 ms,
    trunk.mass 0.918x, front_left_shoulder.mass 0.977x, front_left_thigh.mass 0.9x,
    front_left_shin.mass 1.1x, front_right_shoulder.mass 0.99x,
    front_right_thigh.mass 0.9x, front_right_shin.mass 1.1x and more; the commands
    want_x 0.599, want_y -0.3, want_turn 1; a start at trunk.z 0.238.
The loop: This does not apply: the task asks for trunk.vx, which takes a gait.

Generated by gpcompile from policy sha256:f599b5eadf5a52ce; regenerate, do not edit.
"""

import jax.numpy as jnp

TARGET_VX_RATE_LIMIT = jnp.float32(2.45)
TARGET_VY_RATE_LIMIT = jnp.float32(2.737)
MOVING_THRESHOLD = 0.02  # rad/s
MOVING_RATE_LIMIT = jnp.float32(5.0)  # 1/s
TARGET_VX_LOWPASS_TIME_CONSTANT = jnp.float32(0.15)  # s
TARGET_VY_LOWPASS_TIME_CONSTANT = jnp.float32(0.15)  # s
CADENCE_OFFSET = 3.7  # Hz
K_CADENCE_ABS_TARGET_VX = 0.33
STRIDE_X_OFFSET = 0.0002602
K_STRIDE_X_TARGET_VX = 0.05103
K_STRIDE_X_VX_ERROR = 0.01299
K_STRIDE_Y_TARGET_VY = 0.05651
K_STRIDE_Y_VY_ERROR = 0.01317
K_TURN_X_TURN_COMMAND = 0.00719
K_TURN_X_WZ_ERROR = 0.00166
K_TURN_Y_TURN_COMMAND = 0.00636
K_TURN_Y_WZ_ERROR = 0.01251
SHIFT_X_OFFSET = 0.0008979
K_SHIFT_X_TARGET_VX = 0.02219
K_SHIFT_X_VX_ERROR = 0.03787
K_SHIFT_X_GRAVITY_X = 0.03597
K_SHIFT_X_PITCH_RATE = 0.0001223
K_SHIFT_Y_TARGET_VY = 0.04797
K_SHIFT_Y_VY_ERROR = 0.03677
K_SHIFT_Y_GRAVITY_Y = 0.03817
K_SHIFT_Y_ROLL_RATE = 0.0006097
K_TWIST_TURN_COMMAND = 0.002406
K_TWIST_WZ_ERROR = 0.01676
REACH_X_OFFSET = 0.0001443
K_REACH_X_TARGET_VX = 0.005282
K_REACH_X_GRAVITY_X = 0.07027
K_REACH_X_PITCH_RATE = 0.001066
K_REACH_Y_TARGET_VY = 0.007701
K_REACH_Y_VY_ERROR = 0.02696
K_REACH_Y_GRAVITY_Y = 0.03088
K_REACH_Y_ROLL_RATE = 0.001758
CROUCH_OFFSET = 0.01891
K_CROUCH_ABS_TARGET_VX = 0.00278
LEVEL_PITCH_OFFSET = 8.229e-5
K_LEVEL_PITCH_GRAVITY_X = 0.006404
K_LEVEL_PITCH_PITCH_RATE = 0.002467
K_LEVEL_PITCH_TARGET_VX = 0.0004658
K_LEVEL_PITCH_VX_ERROR = 0.0153
K_LEVEL_ROLL_GRAVITY_Y = 0.02371
K_LEVEL_ROLL_ROLL_RATE = 0.002119
K_LEVEL_ROLL_TARGET_VY = 0.009259
K_LEVEL_ROLL_VY_ERROR = 0.004397
K_LEVEL_ROLL_TARGET_VX_TURN_COMMAND = 0.01218
K_LEG_SWING_SIN_CYCLE = 2.0
LEG_SWEEP_OFFSET = 1.221  # rad
K_LEG_FOOT_Y_SIDE = 0.0009248
K_LEG_FOOT_Y_SIDE_SWING = 0.004191
K_LEG_ROLL_FOOT_Y = 4.3
K_LEG_HIP_FOOT_X = 4.3
K_LEG_HIP_END_FOOT_Z = 5.9
K_LEG_KNEE_END_FOOT_Z = 11.0
K_LEG_LEFT_HIP_END = 0.7
K_LEG_LEFT_KNEE_END = 1.36


def control_law(
    gravity_x, gravity_y, roll_rate, pitch_rate, turn_rate, forward_command, sideways_command,
    turn_command, state,
):
    """Return the actions before any check or clipping. Call step, which calls this."""
    last_constant = state["last_constant"]
    since = state["since"]

    # the command, ramped from rest, in m/s
    target_vx = slew(
        last_constant * forward_command,
        TARGET_VX_RATE_LIMIT,
        state,
        "last_target_vx",
        "target_vx_remainder",
        since,
    )
    target_vy = slew(
        last_constant * sideways_command,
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

    # estimated, since no sensor gives vy
    target_vy_lowpass = lowpass(
        target_vy, TARGET_VY_LOWPASS_TIME_CONSTANT, state, "last_target_vy_lowpass",
        "target_vy_lowpass_remainder", since,
    )
    vy_error = target_vy_lowpass - target_vy

    # cycles a second
    cadence = CADENCE_OFFSET + K_CADENCE_ABS_TARGET_VX * jnp.abs(target_vx)

    # the gait's phase
    clock = phase(moving * cadence, state, "next_clock", "clock_remainder")

    # half a stride, in m
    stride_x = STRIDE_X_OFFSET + K_STRIDE_X_TARGET_VX * target_vx - K_STRIDE_X_VX_ERROR * vx_error

    # the same sideways
    stride_y = K_STRIDE_Y_TARGET_VY * target_vy + K_STRIDE_Y_VY_ERROR * vy_error

    # in a turn, the outer feet stride further
    turn_x = K_TURN_X_TURN_COMMAND * turn_command - K_TURN_X_WZ_ERROR * wz_error

    # and the ends stride to opposite sides
    turn_y = K_TURN_Y_TURN_COMMAND * turn_command - K_TURN_Y_WZ_ERROR * wz_error

    # Raibert's rule: the feet move towards a speed error
    shift_x = (
        SHIFT_X_OFFSET
        - K_SHIFT_X_TARGET_VX * target_vx
        + K_SHIFT_X_VX_ERROR * vx_error
        + K_SHIFT_X_GRAVITY_X * gravity_x
        - K_SHIFT_X_PITCH_RATE * pitch_rate
    )

    # the same sideways
    shift_y = (
        -K_SHIFT_Y_TARGET_VY * target_vy
        + K_SHIFT_Y_VY_ERROR * vy_error
        + K_SHIFT_Y_GRAVITY_Y * gravity_y
        - K_SHIFT_Y_ROLL_RATE * roll_rate
    )

    # the same for the yaw rate
    twist = K_TWIST_TURN_COMMAND * turn_command + K_TWIST_WZ_ERROR * wz_error

    # a swinging foot reaches so far, and a standing foot pushes the other way
    reach_x = (
        -REACH_X_OFFSET
        + K_REACH_X_TARGET_VX * target_vx
        + K_REACH_X_GRAVITY_X * gravity_x
        + K_REACH_X_PITCH_RATE * pitch_rate
    )

    # the same sideways
    reach_y = (
        -K_REACH_Y_TARGET_VY * target_vy
        - K_REACH_Y_VY_ERROR * vy_error
        + K_REACH_Y_GRAVITY_Y * gravity_y
        - K_REACH_Y_ROLL_RATE * roll_rate
    )

    # half of a foot's rise
    lift = jnp.float32(0.015)

    # all feet draw in
    crouch = CROUCH_OFFSET + K_CROUCH_ABS_TARGET_VX * jnp.abs(target_vx)

    # the front legs shorten and the rear legs lengthen
    level_pitch = (
        LEVEL_PITCH_OFFSET
        + K_LEVEL_PITCH_GRAVITY_X * gravity_x
        - K_LEVEL_PITCH_PITCH_RATE * pitch_rate
        - K_LEVEL_PITCH_TARGET_VX * target_vx
        - K_LEVEL_PITCH_VX_ERROR * vx_error
    )

    # the left legs shorten and the right legs lengthen
    level_roll = (
        -K_LEVEL_ROLL_GRAVITY_Y * gravity_y
        + K_LEVEL_ROLL_ROLL_RATE * roll_rate
        + K_LEVEL_ROLL_TARGET_VY * target_vy
        + K_LEVEL_ROLL_VY_ERROR * vy_error
        + K_LEVEL_ROLL_TARGET_VX_TURN_COMMAND * (target_vx * turn_command)
    )

    # a value of side
    left = jnp.float32(1.0)

    # a value of end
    front = jnp.float32(1.0)

    # a trot
    front_left_roll, front_left_hip, front_left_knee = leg(
        clock + 3.1415927, left, front, moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )

    front_right_roll, front_right_hip, front_right_knee = leg(
        clock, jnp.float32(-1.0), front, moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )
    rear_left_roll, rear_left_hip, rear_left_knee = leg(
        clock, left, jnp.float32(-1.0), moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )
    rear_right_roll, rear_right_hip, rear_right_knee = leg(
        clock + 3.1415927, jnp.float32(-1.0), jnp.float32(-1.0), moving, stride_x, stride_y,
        turn_x, turn_y, shift_x, shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch,
        level_roll,
    )

    state["last_constant"] = 1.0
    state["since"] = 1.0
    return [
        front_left_roll, front_left_hip, front_left_knee, front_right_roll, front_right_hip,
        front_right_knee, rear_left_roll, rear_left_hip, rear_left_knee, rear_right_roll,
        rear_right_hip, rear_right_knee,
    ]


def leg(
    cycle, side, end, moving, stride_x, stride_y, turn_x, turn_y, shift_x, shift_y, twist, reach_x,
    reach_y, lift, crouch, level_pitch, level_roll,
):
    """the law of every leg"""
    # near 1 in the air, and near -1 on the ground
    swing = jnp.tanh(K_LEG_SWING_SIN_CYCLE * jnp.sin(cycle))

    # from -1 to 1 during the swing
    sweep = jnp.sin(cycle - LEG_SWEEP_OFFSET)

    # ahead of its place in the stance, in m
    foot_x = sweep * (stride_x - side * turn_x) + swing * reach_x + shift_x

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
    "last_constant", "last_target_vx", "since", "target_vx_remainder", "last_target_vy",
    "target_vy_remainder", "last_moving", "moving_remainder", "next_clock", "clock_remainder",
    "last_target_vx_lowpass", "target_vx_lowpass_remainder", "last_target_vy_lowpass",
    "target_vy_lowpass_remainder",
)
PERIOD = 0.02  # seconds between calls
POLICY_HASH = "f599b5eadf5a52ce"

_USED = [0, 1, 2, 3, 4, 5, 6, 7]  # the observations that the law reads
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
    # fmt: off
    low = jnp.float32([
        -0.104, -0.203, -3.88, -3.1, -1.78, -0.838, -0.42, -1.4
    ])
    high = jnp.float32([
        0.111, 0.186, 4.0, 3.11, 1.84, 0.841, 0.421, 1.38
    ])
    # fmt: on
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
        [-0.4911, 0.07824, -0.7614, -0.6893, -0.9171, 0.9436, -0.9786, -0.6302, 0.2382, -0.8054,
         0.7492, 0.45, 0.9438, -0.02552, -0.4018, 0.0897, 0.8263, 0.055, -0.4818, 0.7376, -0.2427,
         -0.9907],
        [-0.32681, 0.39524, -1.10745, 0.03938, 1.12561, -1.80015, 0.14115, -0.70059, 1.7417,
         -0.23935, -1.08389, 1.78731, 0.99999, 0.67475, 0.99999, -2e-5, -0.25864, -2e-5, 1.08968,
         -2e-5, 1.41844, -2e-5, 1.41235, -2e-5, -1.24934, -2e-5],
        [-0.32677, 0.39527, -1.10742, 0.03941, 1.12565, -1.80012, 0.14118, -0.70056, 1.74174,
         -0.23932, -1.08385, 1.78734, 1.00001, 0.67478, 1.00001, 2e-5, -0.25861, 2e-5, 1.08972,
         2e-5, 1.41847, 2e-5, 1.41238, 2e-5, -1.24931, 2e-5],
        True,
    ),
    (
        [0.002283, -0.0003012, 0.002562, 0.003685, -0.009467, 0.003621, 0.0, -0.004462, 0.0,
         -0.0002466, 2.007, -0.007449, -0.006466, -0.005238, 0.0, 0.009136, 0.007553, -0.001554,
         0.006486, -0.007704, 0.004684, -0.006066],
        [0.0, 0.70094, -1.3619, -7e-5, 0.70096, -1.36195, 2e-5, -0.70111, 1.3619, -7e-5, -0.70107,
         1.36186, 0.99999, -0.00746, 0.99999, -0.00026, -0.00525, -0.00648, 0.00912, -2e-5, 0.01023,
         -2e-5, -0.00287, -4e-5, -0.00256, -0.00078],
        [7e-5, 0.70098, -1.36186, 0.0, 0.70099, -1.36191, 9e-5, -0.70107, 1.36194, 0.0, -0.70103,
         1.3619, 1.00001, -0.00719, 1.00001, 0.00026, 0.00124, 0.00648, 0.00915, 2e-5, 0.01026,
         2e-5, -0.00281, 4e-5, -0.00177, 0.00078],
        True,
    ),
    (
        [5.881, 51.75, -35.31, -89.87, -44.74, 41.85, -84.91, -28.11, -60.92, 43.5, -27.32, -55.44,
         55.25, -47.88, 49.39, 36.48, -69.92, 74.62, -69.4, -54.37, -72.86, -5.279],
        [-0.5, 1.49999, -2.3, -0.5, -0.1, -0.50001, -0.5, -1.5, 2.29998, -0.5, 0.09999, 0.5,
         0.99999, -2604.9434, 0.99999, -0.00376, 5124.834, -0.00738, 37.47996, -8e-5, -0.6323,
         -0.01901, -2659.316, -0.00867, 5119.5503, -0.01733],
        [-0.49999, 1.5, -2.29998, -0.49999, -0.09999, -0.5, -0.49999, -1.49999, 2.3, -0.49999, 0.1,
         0.50001, 1.00001, -2604.9402, 1.00001, 0.00376, 5124.8403, 0.00738, 37.48004, 8e-5,
         -0.61425, 0.01901, -2659.3079, 0.00867, 5119.5664, 0.01733],
        True,
    ),
    (
        [-782.1, -120.8, 184.9, 869.2, -43.63, 1090.0, -489.4, -907.1, -18.07, -303.3, 831.7,
         -530.1, -262.2, 565.0, 69.9, -69.81, 238.2, -141.1, -1077.0, -1035.0, 120.2, -968.4],
        [-0.5, -0.1, -0.50001, -0.5, 1.49999, -2.3, -0.5, 0.09999, 0.5, -0.5, -1.5, 2.29998,
         0.99999, -20226.46, 0.99999, -19393.012, 302.85455, -9105.666, -68.91007, -68.90011,
         -3.14161, -57831.535, -4364.8804, -2281.534, -826.71155, -1071.2559],
        [0.5, -0.09999, -0.5, 0.5, 1.5, -2.29998, 0.5, 0.1, 0.50001, 0.5, -1.49999, 2.3, 1.00001,
         -833.4488, 1.00001, 19393.016, 9408.518, 9105.664, -0.00996, 68.90012, 3.14161, 57831.55,
         -2083.3464, 2281.5347, 244.5443, 1071.256],
        True,
    ),
    (
        [4.278, 1.617, -1.261, 5.158, -1.725, 2.854, -2.355, 0.3991, 3.011, -2.972, -1.495, 0.7422,
         -5.2, 3.209, 0.6888, -0.479, 0.3934, 1.561, 1.116, -0.5282, 0.7169, 4.473],
        [0.49999, 0.71827, -1.5994, 0.49999, 1.41938, -1.84675, 0.49999, -0.337, 1.49836, 0.49999,
         -0.91916, 1.52393, 0.99999, 9.33557, 0.99999, -3e-5, -3.88192, -2e-5, 0.52098, -2e-5,
         2.39832, -2e-5, 8.80736, -5e-5, 0.59107, -3e-5],
        [0.5, 0.71832, -1.59936, 0.5, 1.41943, -1.84671, 0.5, -0.33695, 1.4984, 0.5, -0.91911,
         1.52396, 1.00001, 9.33562, 1.00001, 3e-5, -3.88189, 2e-5, 0.52102, 2e-5, 2.39836, 2e-5,
         8.80742, 5e-5, 0.59112, 3e-5],
        True,
    ),
    (
        [0.004013, -0.005176, 0.00634, -0.006989, -0.0005066, -0.003353, 0.005734, -0.002983,
         -0.0008581, 0.002412, -0.002793, -0.009697, -0.0001826, 0.007368, 0.003024, -0.001704,
         0.001932, -0.007957, 0.002981, -0.007256, -0.0006587, -0.001134],
        [0.00289, 0.81002, -1.57217, -0.00789, 0.80721, -1.56905, -0.0005, -0.81634, 1.56812,
         -0.0048, -0.81217, 1.56246, 0.99999, -0.00971, 0.99999, -2e-5, 0.00735, -2e-5, 0.99828,
         -2e-5, 0.45852, -2e-5, -0.01697, -2e-5, 0.00621, -2e-5],
        [0.00292, 0.81005, -1.57214, -0.00786, 0.80725, -1.56902, -0.00047, -0.81631, 1.56815,
         -0.00477, -0.81214, 1.56249, 1.00001, -0.00968, 1.00001, 2e-5, 0.00738, 2e-5, 0.99831,
         2e-5, 0.45856, 2e-5, -0.01694, 2e-5, 0.00624, 2e-5],
        True,
    ),
    (
        [0.0, -0.06774, 0.03062, -0.04934, 0.0, -0.05111, -0.06821, 0.0, 0.03127, -0.07236,
         -0.06068, -0.02625, 0.0642, -0.08058, 0.06759, -0.08078, 0.0, 0.0, 0.09535, 0.02097,
         0.04785, -0.09216],
        [-0.02623, 0.80128, -1.55601, 0.01019, 0.78521, -1.5459, 0.0175, -0.82074, 1.55808,
         -0.03354, -0.80468, 1.54797, 0.99999, -0.02786, 0.99999, -2e-5, -0.08273, -2e-5, 0.9192,
         -2e-5, 0.42844, -2e-5, -0.00689, -2e-5, -0.17489, -2e-5],
        [-0.0262, 0.80131, -1.55598, 0.01022, 0.78524, -1.54587, 0.01753, -0.82071, 1.55811,
         -0.03351, -0.80464, 1.548, 1.00001, -0.02783, 1.00001, 2e-5, -0.0827, 2e-5, 0.91924, 2e-5,
         0.42847, 2e-5, -0.00686, 2e-5, -0.17486, 2e-5],
        True,
    ),
    (
        [-1.287, 2.359, -2.383, -1.792, 2.656, 2.67, -3.132, -0.6179, -5.255, -1.039, 1.0, 1.835,
         -0.7086, -1.487, -0.8913, 2.827, 1.411, 1.266, -1.118, 3.132, 0.3581, 1.018],
        [-0.5, -0.1, -2.3, -0.5, -0.1, -2.3, -0.5, -1.5, 0.5, -0.5, -1.5, 0.5, 0.99999, -12.24487,
         0.99999, -12.99187, -2.14088, -17.16729, 2.03568, -1.89132, -2.65969, -2.87346, 0.70494,
         -1.52847, 1.08209, -2.0197],
        [0.5, 1.5, -0.5, 0.5, 1.5, -0.5, 0.5, 0.1, 2.3, 0.5, 0.1, 2.3, 1.00001, 0.74702, 1.00001,
         12.99188, 15.02643, 17.16729, 3.92702, 1.89132, 0.21378, 2.87345, 2.23343, 1.52847, 3.1018,
         2.0197],
        True,
    ),
    (
        [0.7626, 0.4377, 0.7558, -0.5096, 0.239, -0.01373, -0.8441, 0.08648, -0.723, 0.9043, 0.9788,
         1.001, -0.5094, 0.1119, -0.8754, -0.9392, -0.00668, 1.22, -1.122, 0.4935, 1.258, -0.3202],
        [0.0018, 0.68859, -1.37185, -0.01614, 0.71297, -1.37483, -0.0178, -0.70265, 1.37395,
         0.00051, -0.72732, 1.37747, 0.99999, 1.01091, 0.99999, -2e-5, 0.72217, -2e-5, 0.06078,
         -2e-5, 1.24412, -2e-5, 1.50441, -2e-5, 0.40197, -2e-5],
        [0.00183, 0.68862, -1.37182, -0.01611, 0.713, -1.3748, -0.01777, -0.70262, 1.37398, 0.00055,
         -0.72729, 1.37751, 1.00001, 1.01094, 1.00001, 2e-5, 0.7222, 2e-5, 0.06082, 2e-5, 1.24415,
         2e-5, 1.50444, 2e-5, 0.402, 2e-5],
        True,
    ),
    (
        [-0.324, -0.9935, 1.067, -0.2804, 0.8075, -0.6923, 0.3299, -0.1414, -0.4655, 1.027, 2.984,
         -0.002634, -0.1536, -1.023, -0.6101, -0.5022, -0.5294, 0.63, 0.9144, -0.1959, 0.7121,
         -0.8417],
        [-0.08851, 0.1501, -1.72072, -0.5, 0.36113, -1.56741, -0.46809, -0.95171, 0.94869, -0.12518,
         -0.88832, 1.08209, 0.99999, 0.27062, 0.99999, -0.70475, -1.17658, -5e-5, -1.01232,
         -1.61012, -0.41104, -0.81377, 0.64275, -0.08293, -0.35181, -2e-5],
        [0.14987, 1.02474, -0.74917, 0.43279, 0.90012, -1.23751, 0.27643, -0.45063, 1.6029, 0.21197,
         -0.38724, 1.52412, 1.00001, 0.97538, 1.00001, 0.70475, -1.17652, 5e-5, 0.59782, 1.61012,
         0.40275, 0.81377, 0.72569, 0.08293, -0.35178, 2e-5],
        True,
    ),
    (
        [1.234, 0.005655, 0.4912, 0.1854, -0.13, -0.1421, 1.107, 0.226, 0.8287, -0.8235, 2.745,
         0.5893, -0.1011, 0.4376, 1.001, -1.439, 0.6613, 1.778, 0.0754, -0.1498, -0.825, -0.7748],
        [0.16345, 0.47783, -1.34802, 0.04744, 0.66575, -1.22221, -0.00167, -0.56259, 1.18578,
         0.14495, -0.88136, 1.30422, 0.99999, -0.18522, 0.99999, -0.70576, 0.39122, -1.01849,
         -0.44002, -0.00102, 2.22521, -0.00998, -0.10507, -0.08304, -1.45673, -0.11984],
        [0.46974, 0.69489, -1.20169, 0.35346, 0.88279, -1.0756, 0.30425, -0.34524, 1.33214, 0.4512,
         -0.66432, 1.45052, 1.00001, 0.52056, 1.00001, 0.70576, 1.40973, 1.01849, -0.43898, 0.00102,
         2.2352, 0.00998, -0.02202, 0.08304, -1.33688, 0.11984],
        True,
    ),
    (
        [-0.1283, 0.7838, 0.6124, 0.0, 0.0, 0.0, 0.0, 0.9977, -0.7011, 0.7363, -0.675, 0.2311,
         -0.7524, 0.696, 0.6146, 0.1382, -0.1856, -0.8617, 0.0, 0.0, 0.4441, 0.7328],
        [0.3787, 0.87031, -1.6003, -0.27829, 0.95273, -1.58813, 0.03826, -0.72399, 1.48882, 0.31354,
         -0.94871, 1.74196, 0.99999, 0.23108, 0.99999, -2e-5, 0.69598, -2e-5, 1.13818, -2e-5,
         -0.5072, -2e-5, 0.23108, -2e-5, 1.42878, -2e-5],
        [0.37874, 0.87034, -1.60027, -0.27826, 0.95276, -1.58809, 0.03829, -0.72395, 1.48885,
         0.31357, -0.94868, 1.74199, 1.00001, 0.23112, 1.00001, 2e-5, 0.69602, 2e-5, 1.13822, 2e-5,
         -0.50716, 2e-5, 0.23112, 2e-5, 1.42882, 2e-5],
        True,
    ),
    (
        [-0.002417, -0.006657, -0.004112, 0.002046, -0.001177, -0.005227, 0.000863, -0.008699,
         0.004937, 0.002869, -0.008504, -0.005312, -0.00877, -0.005895, 0.002604, -0.008017,
         0.004559, 0.00158, 0.002872, 0.007137, -0.007467, -0.001514],
        [-3e-5, 0.69913, -1.35835, 0.0, 0.69914, -1.35835, -5e-5, -0.69907, 1.35829, 3e-5, -0.69909,
         1.35833, 0.99999, -0.00535, 0.99999, -2e-5, -0.00591, -2e-5, -0.00803, -2e-5, 0.00239,
         -2e-5, 0.00178, -2e-5, -0.00742, -2e-5],
        [0.0, 0.69916, -1.35832, 3e-5, 0.69917, -1.35832, -2e-5, -0.69903, 1.35832, 6e-5, -0.69906,
         1.35836, 1.00001, -0.00532, 1.00001, 2e-5, -0.00588, 2e-5, -0.008, 2e-5, 0.00242, 2e-5,
         0.00181, 2e-5, -0.00739, 2e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5, 1.5, 1.5,
         1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5],
        [-1e-5, 0.69998, -1.40001, -1e-5, 0.69998, -1.40001, -1e-5, -0.70001, 1.39998, -1e-5,
         -0.70001, 1.39998, 1.49999, 1.49999, 2.49999, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999,
         1.49999, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999],
        [1e-5, 0.70001, -1.39998, 1e-5, 0.70001, -1.39998, 1e-5, -0.69998, 1.40001, 1e-5, -0.69998,
         1.40001, 1.50001, 1.50001, 2.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001,
         1.50001, 1.50001, 1.50001, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 56405e95032ca488
