"""Controller for playground:Go1JoystickFlatTerrain (mjx physics). Call it every 0.02
s.

Equations:
    target_vx = slew(prev(fixed(1)) * command_0, 2.5)  # the command, ramped from rest, in m/s
    target_vy = slew(prev(fixed(1)) * command_1, 1.2)  # the command, ramped from rest, in m/s
    vx_error = local_linvel_x - target_vx  # the speed less its target
    vy_error = local_linvel_y - target_vy  # the speed less its target
    wz_error = gyro_z - command_2  # the speed less its target
    moving = slew(  # 0 without a command: the clock stops and the robot stands
        abs(target_vx) + abs(target_vy) + abs(command_2) > fixed(0.02),
        fixed(5)
    )
    cadence = 3.3 + fixed(0.26) * abs(target_vx)  # cycles a second
    clock = phase(moving * cadence)  # the gait's phase
    stride_x = -0.0026 + 0.0374 * target_vx + 0.028 * vx_error  # half a stride, in m
    stride_y = 0.055 * target_vy + 0.076 * vy_error  # the same sideways
    turn_x = 0.004 * command_2 - 0.0022 * wz_error  # in a turn, the outer feet stride further
    turn_y = 0.0074 * command_2 - 0.024 * wz_error  # and the ends stride to opposite sides
    # Raibert's rule: the feet move towards a speed error
    shift_x = -0.0043 + 0.007 * target_vx + 0.093 * vx_error - 0.0207 * gyro_y
    shift_y = -0.03 * imu_gy + 0.0064 * gyro_x  # the same sideways
    twist = 0.031 * wz_error  # the same for the yaw rate
    # a swinging foot reaches so far, and a standing foot pushes the other way
    reach_x = 0.0444 - 0.075 * vx_error + 0.04 * imu_gx
    reach_y = 0.004 * vy_error + 0.13 * imu_gy - 0.016 * gyro_x  # the same sideways
    lift = 0.082  # half of a foot's rise
    crouch = -0.00025 + 0.0011 * abs(target_vx) + 0.032 * local_linvel_z  # all feet draw in
    # the front legs shorten and the rear legs lengthen
    level_pitch = -0.0037 * gyro_y - 0.03 * vx_error
    level_roll = (  # the left legs shorten and the right legs lengthen
        0.01 * imu_gy
        + 0.0032 * gyro_x
        - 0.0004 * target_vy
        - 0.041 * vy_error
        + 0.0103 * target_vx * command_2
    )
    left = fixed(1)  # a value of side
    right = -fixed(1)  # a value of side
    front = fixed(1)  # a value of end
    rear = -fixed(1)  # a value of end
    leg(cycle, side, end):  # the law of every leg
        swing = tanh(fixed(2) * sin(cycle))  # near 1 in the air, and near -1 on the ground
        sweep = sin(cycle - 0.88)  # from -1 to 1 during the swing
        # ahead of its place in the stance, in m
        foot_x = sweep * (stride_x - side * turn_x) + swing * reach_x + shift_x
        foot_y = (  # to the left
            sweep * (stride_y + end * turn_y)
            + swing * reach_y
            + shift_y
            + end * twist
            - 0.006 * side
            + 0.0104 * side * swing
        )
        foot_z = (  # up
            swing * lift
            + crouch
            + end * level_pitch
            + side * level_roll
            - 0.023 * sweep
        )
        hip = fixed(6.9) * foot_y  # inverse kinematics at the stance
        thigh = -fixed(7) * foot_x + fixed(6.6) * foot_z
        calf = -fixed(12) * foot_z
        return (
            -fixed(0.09) * side + moving * hip,
            moving * thigh,
            fixed(0.3) + moving * calf
        )
    FR_hip, FR_thigh, FR_calf = leg(clock, right, front)  # a trot
    FL_hip, FL_thigh, FL_calf = leg(clock + pi, left, front)
    RR_hip, RR_thigh, RR_calf = leg(clock + pi, right, rear)
    RL_hip, RL_thigh, RL_calf = leg(clock, left, rear)

How to read them:
    Arithmetic is float32, in the order written.
    A reading that is not finite gives every action its rest. So does a reading
        beyond 1e9, and the state stays as it was. A NaN or an overflow in the law
        has the same effect on the actions, but resets the state.
    Last, each action is clipped to its range.

Observations:
    index  name                 unit   used
    0      local_linvel_x              yes
    1      local_linvel_y              yes
    2      local_linvel_z              yes
    3      gyro_x                      yes
    4      gyro_y                      yes
    5      gyro_z                      yes
    6      imu_gx                      yes
    7      imu_gy                      yes
    8      imu_gz                      no
    9      FR_hip_joint_qpos    rad    no
    10     FR_thigh_joint_qpos  rad    no
    11     FR_calf_joint_qpos   rad    no
    12     FL_hip_joint_qpos    rad    no
    13     FL_thigh_joint_qpos  rad    no
    14     FL_calf_joint_qpos   rad    no
    15     RR_hip_joint_qpos    rad    no
    16     RR_thigh_joint_qpos  rad    no
    17     RR_calf_joint_qpos   rad    no
    18     RL_hip_joint_qpos    rad    no
    19     RL_thigh_joint_qpos  rad    no
    20     RL_calf_joint_qpos   rad    no
    21     FR_hip_joint_qvel    rad/s  no
    22     FR_thigh_joint_qvel  rad/s  no
    23     FR_calf_joint_qvel   rad/s  no
    24     FL_hip_joint_qvel    rad/s  no
    25     FL_thigh_joint_qvel  rad/s  no
    26     FL_calf_joint_qvel   rad/s  no
    27     RR_hip_joint_qvel    rad/s  no
    28     RR_thigh_joint_qvel  rad/s  no
    29     RR_calf_joint_qvel   rad/s  no
    30     RL_hip_joint_qvel    rad/s  no
    31     RL_thigh_joint_qvel  rad/s  no
    32     RL_calf_joint_qvel   rad/s  no
    33     last_FR_hip                 no
    34     last_FR_thigh               no
    35     last_FR_calf                no
    36     last_FL_hip                 no
    37     last_FL_thigh               no
    38     last_FL_calf                no
    39     last_RR_hip                 no
    40     last_RR_thigh               no
    41     last_RR_calf                no
    42     last_RL_hip                 no
    43     last_RL_thigh               no
    44     last_RL_calf                no
    45     command_0                   yes
    46     command_1                   yes
    47     command_2                   yes

Actions:
    index  name      range
    0      FR_hip    -1 to 1
    1      FR_thigh  -1 to 1
    2      FR_calf   -1 to 1
    3      FL_hip    -1 to 1
    4      FL_thigh  -1 to 1
    5      FL_calf   -1 to 1
    6      RR_hip    -1 to 1
    7      RR_thigh  -1 to 1
    8      RR_calf   -1 to 1
    9      RL_hip    -1 to 1
    10     RL_thigh  -1 to 1
    11     RL_calf   -1 to 1

Frames, zeros and gears:
    local_linvel_x, local_linvel_y, local_linvel_z: as MuJoCo's velocimeter sensor
        reads it.
    gyro_x, gyro_y, gyro_z: as MuJoCo's gyro sensor reads it.
    imu_gx, imu_gy: the direction of gravity along its own axis.
    FR_hip, FR_thigh, FR_calf, FL_hip, FL_thigh, FL_calf, RR_hip, RR_thigh, RR_calf,
        RL_hip, RL_thigh, RL_calf: sets a ctrl whose unit is 1 rad.

From the reading x, the task computes: FR_hip_joint_qpos = x -0.1;
FR_thigh_joint_qpos = x -0.9; FR_calf_joint_qpos = x +1.8; FL_hip_joint_qpos = x
+0.1; FL_thigh_joint_qpos = x -0.9; FL_calf_joint_qpos = x +1.8; RR_hip_joint_qpos =
x -0.1; RR_thigh_joint_qpos = x -0.9; RR_calf_joint_qpos = x +1.8; RL_hip_joint_qpos
= x +0.1; RL_thigh_joint_qpos = x -0.9; RL_calf_joint_qpos = x +1.8.
From the action x, the task sets each motor's ctrl: FR_hip = 0.5 x +0.1; FR_thigh =
0.5 x +0.9; FR_calf = 0.5 x -1.8; FL_hip = 0.5 x -0.1; FL_thigh = 0.5 x +0.9;
FL_calf = 0.5 x -1.8; RR_hip = 0.5 x +0.1; RR_thigh = 0.5 x +0.9; RR_calf = 0.5 x
-1.8; RL_hip = 0.5 x -0.1; RL_thigh = 0.5 x +0.9; RL_calf = 0.5 x -1.8.

Mean return 26.7 over 100 held-out episodes; the zero-action baseline scores 17.5.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
It holds up to 4 ms of delay; mass from 0.683x to 1.19x; strength from 0.825x to
    1.22x; friction from 0.75x to 2.5x, each with the other trained conditions at
    their worst. A factor scales all bodies or all motors alike.

Generated by gpcompile from policy sha256:2b4225191717b2f4; regenerate, do not edit.
"""

import jax.numpy as jnp

TARGET_VX_RATE_LIMIT = jnp.float32(2.5)
TARGET_VY_RATE_LIMIT = jnp.float32(1.2)
MOVING_THRESHOLD = 0.02
MOVING_RATE_LIMIT = jnp.float32(5.0)  # 1/s
CADENCE_OFFSET = 3.3  # Hz
K_CADENCE_ABS_TARGET_VX = 0.26
STRIDE_X_OFFSET = 0.0026
K_STRIDE_X_TARGET_VX = 0.0374
K_STRIDE_X_VX_ERROR = 0.028
K_STRIDE_Y_TARGET_VY = 0.055
K_STRIDE_Y_VY_ERROR = 0.076
K_TURN_X_COMMAND_2 = 0.004
K_TURN_X_WZ_ERROR = 0.0022
K_TURN_Y_COMMAND_2 = 0.0074
K_TURN_Y_WZ_ERROR = 0.024
SHIFT_X_OFFSET = 0.0043
K_SHIFT_X_TARGET_VX = 0.007
K_SHIFT_X_VX_ERROR = 0.093
K_SHIFT_X_GYRO_Y = 0.0207
K_SHIFT_Y_IMU_GY = 0.03
K_SHIFT_Y_GYRO_X = 0.0064
K_TWIST_WZ_ERROR = 0.031
REACH_X_OFFSET = 0.0444
K_REACH_X_VX_ERROR = 0.075
K_REACH_X_IMU_GX = 0.04
K_REACH_Y_VY_ERROR = 0.004
K_REACH_Y_IMU_GY = 0.13
K_REACH_Y_GYRO_X = 0.016
CROUCH_OFFSET = 0.00025
K_CROUCH_ABS_TARGET_VX = 0.0011
K_CROUCH_LOCAL_LINVEL_Z = 0.032
K_LEVEL_PITCH_GYRO_Y = 0.0037
K_LEVEL_PITCH_VX_ERROR = 0.03
K_LEVEL_ROLL_IMU_GY = 0.01
K_LEVEL_ROLL_GYRO_X = 0.0032
K_LEVEL_ROLL_TARGET_VY = 0.0004
K_LEVEL_ROLL_VY_ERROR = 0.041
K_LEVEL_ROLL_TARGET_VX_COMMAND_2 = 0.0103
K_LEG_SWING_SIN_CYCLE = 2.0
LEG_SWEEP_OFFSET = 0.88  # rad
K_LEG_FOOT_Y_SIDE = 0.006
K_LEG_FOOT_Y_SIDE_SWING = 0.0104
K_LEG_FOOT_Z_SWEEP = 0.023
K_LEG_HIP_FOOT_Y = 6.9
K_LEG_THIGH_FOOT_X = 7.0
K_LEG_THIGH_FOOT_Z = 6.6
K_LEG_CALF_FOOT_Z = 12.0
K_LEG_HIP_SIDE = 0.09
LEG_CALF_OFFSET = 0.3


def control_law(
    local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, gyro_z, imu_gx, imu_gy,
    command_0, command_1, command_2, state,
):
    """Return the actions before any check or clipping. Call step, which calls this."""
    last_constant = state["last_constant"]
    since = state["since"]

    # the command, ramped from rest, in m/s
    target_vx = slew(
        last_constant * command_0,
        TARGET_VX_RATE_LIMIT,
        state,
        "last_target_vx",
        "target_vx_remainder",
        since,
    )
    target_vy = slew(
        last_constant * command_1,
        TARGET_VY_RATE_LIMIT,
        state,
        "last_target_vy",
        "target_vy_remainder",
        since,
    )

    # the speed less its target
    vx_error = local_linvel_x - target_vx
    vy_error = local_linvel_y - target_vy
    wz_error = gyro_z - command_2

    # 0 without a command: the clock stops and the robot stands
    moving = slew(
        greater(jnp.abs(target_vx) + jnp.abs(target_vy) + jnp.abs(command_2), MOVING_THRESHOLD),
        MOVING_RATE_LIMIT,
        state,
        "last_moving",
        "moving_remainder",
        since,
    )

    # cycles a second
    cadence = CADENCE_OFFSET + K_CADENCE_ABS_TARGET_VX * jnp.abs(target_vx)

    # the gait's phase
    clock = phase(moving * cadence, state, "next_clock", "clock_remainder")

    # half a stride, in m
    stride_x = -STRIDE_X_OFFSET + K_STRIDE_X_TARGET_VX * target_vx + K_STRIDE_X_VX_ERROR * vx_error

    # the same sideways
    stride_y = K_STRIDE_Y_TARGET_VY * target_vy + K_STRIDE_Y_VY_ERROR * vy_error

    # in a turn, the outer feet stride further
    turn_x = K_TURN_X_COMMAND_2 * command_2 - K_TURN_X_WZ_ERROR * wz_error

    # and the ends stride to opposite sides
    turn_y = K_TURN_Y_COMMAND_2 * command_2 - K_TURN_Y_WZ_ERROR * wz_error

    # Raibert's rule: the feet move towards a speed error
    shift_x = (
        -SHIFT_X_OFFSET
        + K_SHIFT_X_TARGET_VX * target_vx
        + K_SHIFT_X_VX_ERROR * vx_error
        - K_SHIFT_X_GYRO_Y * gyro_y
    )

    # the same sideways
    shift_y = -K_SHIFT_Y_IMU_GY * imu_gy + K_SHIFT_Y_GYRO_X * gyro_x

    # the same for the yaw rate
    twist = K_TWIST_WZ_ERROR * wz_error

    # a swinging foot reaches so far, and a standing foot pushes the other way
    reach_x = REACH_X_OFFSET - K_REACH_X_VX_ERROR * vx_error + K_REACH_X_IMU_GX * imu_gx

    # the same sideways
    reach_y = K_REACH_Y_VY_ERROR * vy_error + K_REACH_Y_IMU_GY * imu_gy - K_REACH_Y_GYRO_X * gyro_x

    # half of a foot's rise
    lift = jnp.float32(0.082)

    # all feet draw in
    crouch = (
        -CROUCH_OFFSET
        + K_CROUCH_ABS_TARGET_VX * jnp.abs(target_vx)
        + K_CROUCH_LOCAL_LINVEL_Z * local_linvel_z
    )

    # the front legs shorten and the rear legs lengthen
    level_pitch = -K_LEVEL_PITCH_GYRO_Y * gyro_y - K_LEVEL_PITCH_VX_ERROR * vx_error

    # the left legs shorten and the right legs lengthen
    level_roll = (
        K_LEVEL_ROLL_IMU_GY * imu_gy
        + K_LEVEL_ROLL_GYRO_X * gyro_x
        - K_LEVEL_ROLL_TARGET_VY * target_vy
        - K_LEVEL_ROLL_VY_ERROR * vy_error
        + K_LEVEL_ROLL_TARGET_VX_COMMAND_2 * target_vx * command_2
    )

    # a value of side
    left = jnp.float32(1.0)

    # a value of end
    front = jnp.float32(1.0)

    # a trot
    FR_hip, FR_thigh, FR_calf = leg(
        clock, jnp.float32(-1.0), front, moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )

    FL_hip, FL_thigh, FL_calf = leg(
        clock + 3.1415927, left, front, moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )
    RR_hip, RR_thigh, RR_calf = leg(
        clock + 3.1415927, jnp.float32(-1.0), jnp.float32(-1.0), moving, stride_x, stride_y,
        turn_x, turn_y, shift_x, shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch,
        level_roll,
    )
    RL_hip, RL_thigh, RL_calf = leg(
        clock, left, jnp.float32(-1.0), moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )

    state["last_constant"] = 1.0
    state["since"] = 1.0
    return [
        FR_hip, FR_thigh, FR_calf, FL_hip, FL_thigh, FL_calf, RR_hip, RR_thigh, RR_calf, RL_hip,
        RL_thigh, RL_calf,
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
        - K_LEG_FOOT_Y_SIDE * side
        + K_LEG_FOOT_Y_SIDE_SWING * side * swing
    )

    # up
    foot_z = (
        swing * lift + crouch + end * level_pitch + side * level_roll - K_LEG_FOOT_Z_SWEEP * sweep
    )

    # inverse kinematics at the stance
    hip = K_LEG_HIP_FOOT_Y * foot_y

    thigh = -K_LEG_THIGH_FOOT_X * foot_x + K_LEG_THIGH_FOOT_Z * foot_z
    calf = -K_LEG_CALF_FOOT_Z * foot_z
    return -K_LEG_HIP_SIDE * side + moving * hip, moving * thigh, LEG_CALF_OFFSET + moving * calf


OBSERVATIONS = (
    "local_linvel_x", "local_linvel_y", "local_linvel_z", "gyro_x", "gyro_y", "gyro_z", "imu_gx",
    "imu_gy", "imu_gz", "FR_hip_joint_qpos", "FR_thigh_joint_qpos", "FR_calf_joint_qpos",
    "FL_hip_joint_qpos", "FL_thigh_joint_qpos", "FL_calf_joint_qpos", "RR_hip_joint_qpos",
    "RR_thigh_joint_qpos", "RR_calf_joint_qpos", "RL_hip_joint_qpos", "RL_thigh_joint_qpos",
    "RL_calf_joint_qpos", "FR_hip_joint_qvel", "FR_thigh_joint_qvel", "FR_calf_joint_qvel",
    "FL_hip_joint_qvel", "FL_thigh_joint_qvel", "FL_calf_joint_qvel", "RR_hip_joint_qvel",
    "RR_thigh_joint_qvel", "RR_calf_joint_qvel", "RL_hip_joint_qvel", "RL_thigh_joint_qvel",
    "RL_calf_joint_qvel", "last_FR_hip", "last_FR_thigh", "last_FR_calf", "last_FL_hip",
    "last_FL_thigh", "last_FL_calf", "last_RR_hip", "last_RR_thigh", "last_RR_calf", "last_RL_hip",
    "last_RL_thigh", "last_RL_calf", "command_0", "command_1", "command_2",
)
ACTIONS = (
    "FR_hip", "FR_thigh", "FR_calf", "FL_hip", "FL_thigh", "FL_calf", "RR_hip", "RR_thigh",
    "RR_calf", "RL_hip", "RL_thigh", "RL_calf",
)
STATE = (
    "last_constant", "last_target_vx", "since", "target_vx_remainder", "last_target_vy",
    "target_vy_remainder", "last_moving", "moving_remainder", "next_clock", "clock_remainder",
)
PERIOD = 0.02  # seconds between calls
POLICY_HASH = "2b4225191717b2f4"

_USED = [0, 1, 2, 3, 4, 5, 6, 7, 45, 46, 47]  # the observations that the law reads
# fmt: off
_LOW = [  # the range of each action
    -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0
]
# fmt: on
_HIGH = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]  # the actions after a fault


def initial_state():
    """Return the state for the first call. Take a new one whenever the motors are enabled."""
    return jnp.zeros(len(STATE), jnp.float32)


def step(observation, state):
    """Return (actions, next state) for observations of shape (..., 48). All are finite."""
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
        -2.3, -1.32, -0.943, -6.98, -3.72, -2.74, -0.331, -0.404, -2.11, -1.12, -1.69
    ])
    high = jnp.float32([
        2.36, 1.32, 1.08, 8.15, 4.3, 2.69, 0.288, 0.42, 2.11, 1.12, 1.69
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
        raise ValueError(f"expected shape (..., 48), got {observation.shape}")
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
        [-0.7341, -0.06724, 0.6195, 0.4122, 0.2435, -0.2376, 0.2719, 0.1736, -0.2739, 0.3267,
         0.3153, 0.05039, 0.05203, -0.2279, 0.01961, 0.2001, -0.4862, 0.1239, 0.006405, -0.1722,
         -0.1807],
        [-0.14445, 0.99398, -0.26814, -0.08167, 0.67989, -0.11922, 0.18385, 0.54256, 0.07536,
         -0.02918, 0.50485, 0.56605, 0.99999, 0.00579, 0.99999, -2e-5, -0.46975, -2e-5, 1.00639,
         -2e-5, 0.06462, -2e-5],
        [-0.14442, 0.99401, -0.26811, -0.08164, 0.67993, -0.11918, 0.18388, 0.5426, 0.07539,
         -0.02915, 0.50489, 0.56609, 1.00001, 0.00582, 1.00001, 2e-5, -0.46972, 2e-5, 1.00642, 2e-5,
         0.06465, 2e-5],
        True,
    ),
    (
        [-0.002316, 0.0028, -0.005956, 0.007138, -0.0005093, -0.007065, 0.008194, -0.002927,
         0.009688, -0.003873, 0.00233, 0.006864, -0.007715, 2.008, -0.002349, -0.0009733, -0.009311,
         -0.006997, 0.0, -0.002109, -0.004514],
        [0.08998, -2e-5, 0.2985, -0.09029, -0.00057, 0.29998, 0.08998, -0.00054, 0.29998, -0.09029,
         -2e-5, 0.2986, 0.99999, -0.0023, 0.99999, -0.0078, -0.00935, -0.00096, -2e-5, -0.00701,
         -0.00664, -0.00292],
        [0.09028, 0.001, 0.30002, -0.08998, 2e-5, 0.30156, 0.09033, 2e-5, 0.3015, -0.08998, 0.00094,
         0.30002, 1.00001, 0.00551, 1.00001, 0.0078, -0.00838, 0.00096, 0.00701, 0.00701, -0.00371,
         0.00292],
        True,
    ),
    (
        [-6.177, 1.959, 6.766, 7.877, -1.999, 1.172, 6.184, -3.759, -4.508, -1.314, 3.223, -7.458,
         -1.354, -1.668, 0.852, 0.4383, -2.645, 5.255, -8.655, -9.289, -1.595],
        [-1.0, -1.0, 0.99999, 0.99999, -1.0, 0.99999, -1.0, -1.0, -1.0, -1.0, -1.0, 0.99999,
         0.99999, 34.47263, 0.99999, -7e-5, 7.15479, -3e-5, -7.65502, -3e-5, 2.45235, -7e-5],
        [-0.99999, -0.99999, 1.0, 1.0, -0.99999, 1.0, -0.99999, -0.99999, -0.99999, -0.99999,
         -0.99999, 1.0, 1.00001, 34.4727, 1.00001, 7e-5, 7.15483, 3e-5, -7.65498, 3e-5, 2.45242,
         7e-5],
        True,
    ),
    (
        [0.0, 310.5, -983.6, -557.0, 409.4, 0.0, 153.5, -573.7, -216.0, -996.4, 0.0, 293.3, 0.0,
         -58.75, 840.4, -941.8, 0.0, -248.0, -829.8, -824.2, 0.0],
        [0.99999, 0.99999, 0.99999, -1.0, 0.99999, -1.0, -1.0, -1.0, 0.99999, 0.99999, 0.99999,
         -1.0, 0.99999, -62512.434, 0.99999, -0.09044, -292244.28, -0.41774, -828.8003, -0.00076,
         -3.14161, -6.44633],
        [1.0, 1.0, 1.0, -0.99999, 1.0, -0.99999, -0.99999, -0.99999, 1.0, 1.0, 1.0, -0.99999,
         1.00001, -62512.36, 1.00001, 0.09044, -292243.94, 0.41774, -828.7997, 0.00076, 3.14161,
         6.44633],
        True,
    ),
    (
        [0.08514, -1.063, 1.791, 0.7723, -1.369, 1.099, -2.389, -0.721, -1.724, 0.9117, 2.456,
         0.7281, -0.2455, -1.684, 0.5223, 1.791, -0.01165, 1.107, 1.915, 2.288, 1.955],
        [-1.0, 0.85996, -1.0, 0.99999, -1.0, -0.87319, 0.99999, -1.0, 0.99999, -1.0, 0.99999, -1.0,
         0.99999, -0.73296, 0.99999, -2e-5, 0.65214, -2e-5, 2.91498, -2e-5, -0.76157, -2e-5],
        [-0.99999, 0.86002, -0.99999, 1.0, -0.99999, -0.87314, 1.0, -0.99999, 1.0, -0.99999, 1.0,
         -0.99999, 1.00001, -0.73293, 1.00001, 2e-5, 0.65217, 2e-5, 2.91502, 2e-5, -0.76154, 2e-5],
        True,
    ),
    (
        [0.6067, 0.7188, 0.1115, -0.1304, 0.3147, 0.1501, -0.04046, -0.2364, -0.2432, 0.7066,
         -0.7043, -0.7368, 0.1782, 2.024, -0.2279, -0.4958, 0.07052, 0.2624, 0.5177, -1.001,
         0.2881],
        [0.28687, -0.76659, 0.52067, 0.20931, -0.848, 0.43643, 0.32004, 0.42392, -1.0, -1.0, -1.0,
         0.99999, 0.99999, -0.04873, 0.99999, -0.00101, -0.47412, -0.02484, 0.88008, -0.73762,
         -0.34657, -0.30709],
        [0.48752, -0.40943, 0.72635, 0.49581, -0.45371, 0.57151, 0.54848, 0.79323, -0.99999,
         -0.68362, -0.70092, 1.0, 1.00001, -0.04771, 1.00001, 0.00101, -0.44926, 0.02484, 1.61772,
         0.73762, -0.03947, 0.30709],
        True,
    ),
    (
        [-0.9965, 0.0, -0.2727, -0.8776, -0.234, 0.0, 0.8405, 0.1341, 0.0, 0.0, 0.0, 0.0, -0.0086,
         0.7623, 0.0, -0.2653, 0.1247, 0.0, 0.2533, 0.9847, 0.6652],
        [0.22181, 0.35056, -1.0, -0.55603, 0.99999, 0.99999, -0.10479, 0.99999, 0.99999, 0.10551,
         -0.09885, -0.26852, 0.99999, -2e-5, 0.99999, -2e-5, 0.12468, -2e-5, 1.25328, -2e-5,
         2.16962, -2e-5],
        [0.22184, 0.3506, -0.99999, -0.556, 1.0, 1.0, -0.10476, 1.0, 1.0, 0.10554, -0.09882,
         -0.26849, 1.00001, 2e-5, 1.00001, 2e-5, 0.12472, 2e-5, 1.25332, 2e-5, 2.16965, 2e-5],
        True,
    ),
    (
        [-0.009521, -0.0002121, -0.004466, -0.02502, 0.0438, 0.02325, 0.02413, -0.01038, 0.02847,
         -0.05158, -0.006372, -0.04545, 0.04814, 0.015, 0.0007262, 0.0107, 0.01191, 0.03248,
         0.02847, -0.01663, 0.03013],
        [0.1488, 0.13663, 0.12038, -0.12874, -0.05455, 0.48664, 0.12688, -0.06045, 0.49923,
         -0.14271, 0.14168, 0.11305, 0.99999, -0.00058, 0.99999, -2e-5, 0.01424, -2e-5, 1.02845,
         -2e-5, 0.44, -2e-5],
        [0.14883, 0.13666, 0.12041, -0.12871, -0.05451, 0.48667, 0.12691, -0.06042, 0.49927,
         -0.14268, 0.14171, 0.11308, 1.00001, -0.00055, 1.00001, 2e-5, 0.01427, 2e-5, 1.02849, 2e-5,
         0.44003, 2e-5],
        True,
    ),
    (
        [-62.45, 32.62, -78.54, -33.36, -71.4, -23.49, 41.17, 66.22, -12.82, 84.74, -82.17, 7.324,
         -93.91, 18.13, -96.34, -83.56, -46.17, -59.64, 59.54, -49.96, 50.24],
        [-1.0, -1.0, 0.25486, -1.0, -0.02127, -1.0, -1.0, -1.0, 0.25653, -1.0, -0.02293, -1.0,
         0.99999, -190.23376, 0.99999, -0.01655, -129.70602, -704.19635, -3e-5, -60.64011, -3.14161,
         -402.05106],
        [1.0, 0.02622, 1.0, 1.0, 1.0, 0.34235, 1.0, 0.02587, 1.0, 1.0, 1.0, 0.34407, 1.00001,
         -190.21722, 1.00001, 0.01655, 574.4902, 704.1962, 60.64007, 60.64009, 3.14161, 402.05096],
        True,
    ),
    (
        [-0.09888, 0.8636, 1.05, -0.6635, 1.079, -0.8672, 0.6918, -0.4277, 0.9112, -0.07799, 0.7327,
         0.6732, -0.3105, 0.9204, -0.6794, 0.3948, -1.04, 1.003, 0.05665, -0.7101, -0.8805],
        [-0.83124, 0.99999, -0.57914, 0.364, -0.21987, 0.40774, 0.58503, 0.93537, -1.0, 0.1325,
         -0.07661, 0.99999, 0.99999, -0.066, 0.99999, -2e-5, -1.09252, -2e-5, 1.05663, -2e-5,
         -1.15016, -2e-5],
        [-0.8312, 1.0, -0.57911, 0.36404, -0.21984, 0.40777, 0.58506, 0.93541, -0.99999, 0.13253,
         -0.07658, 1.0, 1.00001, -0.06596, 1.00001, 2e-5, -1.09249, 2e-5, 1.05667, 2e-5, -1.15012,
         2e-5],
        True,
    ),
    (
        [-0.7691, 0.7284, -0.2776, -0.554, 0.3685, 0.4468, 0.7621, -0.1773, -0.1644, 0.0, -0.09251,
         -0.3955, 0.0, 2.618, 0.0, 0.4499, -0.6786, 0.0, 0.9203, 0.0, -0.2843],
        [-0.44134, 0.98234, -1.0, 0.11889, 0.28856, 0.8523, 0.29586, 0.69218, 0.00222, -1.0,
         -0.07612, 0.99999, 0.99999, 0.04998, 0.99999, -0.06504, -0.70262, -0.44992, 1.02028,
         -1.00002, 0.14046, -0.42063],
        [0.19192, 1.0, -0.6231, 0.9569, 0.98588, 1.0, 1.0, 1.0, 0.50434, -0.50629, 0.33836, 1.0,
         1.00001, 0.11504, 1.00001, 0.06504, -0.25268, 0.44992, 2.02032, 1.00002, 0.56111, 0.42063],
        True,
    ),
    (
        [-0.0003661, 0.009152, 0.001434, -0.001105, 0.02933, -0.001132, 0.008499, 0.002958,
         -0.0004418, 0.02264, -0.007825, -0.008051, -0.04998, 0.002234, -0.0006897, -0.02136,
         -0.01068, -0.00177, -0.002988, -0.001029, -0.009245],
        [0.08987, -0.00043, 0.30063, -0.08991, 0.00021, 0.29932, 0.08985, 0.00017, 0.29938,
         -0.08987, -0.00041, 0.30058, 0.99999, -0.0007, 0.99999, -2e-5, -0.01088, -2e-5, -0.003,
         -2e-5, -0.01153, -2e-5],
        [0.0899, -0.0004, 0.30066, -0.08988, 0.00024, 0.29935, 0.08988, 0.0002, 0.29941, -0.08984,
         -0.00038, 0.30061, 1.00001, -0.00067, 1.00001, 2e-5, -0.01085, 2e-5, -0.00297, 2e-5,
         -0.0115, 2e-5],
        True,
    ),
    (
        [0.0, -0.00146, -0.08123, 0.0, -0.08493, 0.06093, 0.0, 0.08532, 0.0203, -0.04157,
         -0.0007186, -0.05224, -0.01386, -0.05104, 0.04919, 0.02519, 0.0, 0.0912, 0.09136, -0.08066,
         -0.03505],
        [0.1396, 0.12203, 0.25139, -0.12437, -0.03668, 0.37577, 0.11051, -0.07469, 0.44804, -0.2029,
         0.11286, 0.27123, 0.99999, 0.04811, 0.99999, -2e-5, 0.00216, -2e-5, 1.09134, -2e-5,
         0.33857, -2e-5],
        [0.13963, 0.12206, 0.25143, -0.12434, -0.03664, 0.3758, 0.11054, -0.07466, 0.44807,
         -0.20287, 0.11289, 0.27126, 1.00001, 0.04814, 1.00001, 2e-5, 0.00219, 2e-5, 1.09138, 2e-5,
         0.3386, 2e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5,
         1.49999, 1.49999, 2.49999, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1.50001, 1.50001,
         2.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 2205a4f1fb874650
