"""Controller for playground:Go1JoystickFlatTerrain (mjx physics). Call it every 0.02
s.

Equations:
    started = prev(fixed(1))  # 0 at the first call and then 1, so that a ramp begins at rest
    target_vx = slew(started * command_0, 2.73)  # the command, ramped from rest, in m/s
    target_vy = slew(started * command_1, 1.12)  # the command, ramped from rest, in m/s
    vx_error = local_linvel_x - target_vx  # the speed less its target
    vy_error = local_linvel_y - target_vy  # the speed less its target
    wz_error = gyro_z - command_2  # the speed less its target
    moving = slew(  # 0 without a command: the clock stops and the robot stands
        abs(target_vx) + abs(target_vy) + abs(command_2) > fixed(0.02),
        fixed(5)
    )
    cadence = 3.3 + fixed(0.26) * abs(target_vx)  # cycles a second
    clock = phase(moving * cadence)  # the gait's phase
    stride_x = 0.038 * target_vx + 0.023 * vx_error  # half a stride forwards, in m
    stride_y = 0.055 * target_vy + 0.063 * vy_error  # half a stride sideways, in m
    turn_x = 0.0032 * command_2  # in a turn, the outer feet stride further
    # in a turn, the front and the rear stride to opposite sides
    turn_y = 0.0095 * command_2 - 0.02 * wz_error
    # Raibert's rule: the feet move towards a speed error
    shift_x = -0.0074 + 0.0066 * target_vx + 0.098 * vx_error - 0.018 * gyro_y
    shift_y = 0.033 * vy_error + 0.0075 * gyro_x  # Raibert's rule for the sideways speed
    twist = 0.0083 * command_2 + 0.031 * wz_error  # Raibert's rule for the yaw rate
    # a swinging foot reaches forwards, and a standing foot pushes back
    reach_x = 0.0435 + 0.003 * target_vx - 0.069 * vx_error + 0.0076 * gyro_y
    # a swinging foot reaches to the left, and a standing foot pushes to the
    # right
    reach_y = -0.0064 * vy_error + 0.106 * imu_gy - 0.0176 * gyro_x
    lift = 0.082  # half of a foot's rise, in m
    # all legs shorten, in m
    crouch = -0.00065 - 0.00055 * abs(target_vx) + 0.028 * local_linvel_z
    # the front legs shorten and the rear legs lengthen
    level_pitch = -0.0025 - 0.027 * imu_gx + 0.0034 * target_vx
    level_roll = (  # the left legs shorten and the right legs lengthen
        0.0022 * target_vy
        - 0.045 * vy_error
        + 0.0096 * target_vx * command_2
    )
    left = fixed(1)  # a leg's side
    right = fixed(-1)  # a leg's side
    front = fixed(1)  # a leg's end
    rear = fixed(-1)  # a leg's end
    leg(cycle, side, end):  # the law of every leg
        swing = tanh(fixed(2) * sin(cycle))  # near 1 in the air, and near -1 on the ground
        sweep = sin(cycle - 0.91)  # from -1 to 1 during the swing
        # ahead of its place in the stance, in m
        foot_x = sweep * (stride_x - side * turn_x) + swing * reach_x + shift_x
        foot_y = (  # to the left
            sweep * (stride_y + end * turn_y)
            + swing * reach_y
            + shift_y
            + end * twist
            - 0.0065 * side
            + 0.0103 * side * swing
        )
        foot_z = (  # up
            swing * lift
            + crouch
            + end * level_pitch
            + side * level_roll
            - 0.0213 * sweep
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

From the reading x, the task computes: FR_hip_joint_qpos = x - 0.1;
FR_thigh_joint_qpos = x - 0.9; FR_calf_joint_qpos = x + 1.8; FL_hip_joint_qpos = x +
0.1; FL_thigh_joint_qpos = x - 0.9; FL_calf_joint_qpos = x + 1.8; RR_hip_joint_qpos
= x - 0.1; RR_thigh_joint_qpos = x - 0.9; RR_calf_joint_qpos = x + 1.8;
RL_hip_joint_qpos = x + 0.1; RL_thigh_joint_qpos = x - 0.9; RL_calf_joint_qpos = x +
1.8.
From the action x, the task sets each motor's ctrl: FR_hip = 0.5 x + 0.1; FR_thigh =
0.5 x + 0.9; FR_calf = 0.5 x - 1.8; FL_hip = 0.5 x - 0.1; FL_thigh = 0.5 x + 0.9;
FL_calf = 0.5 x - 1.8; RR_hip = 0.5 x + 0.1; RR_thigh = 0.5 x + 0.9; RR_calf = 0.5 x
- 1.8; RL_hip = 0.5 x - 0.1; RL_thigh = 0.5 x + 0.9; RL_calf = 0.5 x - 1.8.

Mean return 26.6 over 100 held-out episodes; the zero-action baseline scores 17.5.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
It holds up to 0 ms of delay; mass from 0.7x to 1.19x; strength from 0.85x to 1.25x;
    friction from 0.75x to 2.5x, each with the other trained conditions at their
    worst. A factor scales all bodies or all motors alike.

Generated by gpcompile from policy sha256:588c8d65d83149be; regenerate, do not edit.
"""

import jax.numpy as jnp

TARGET_VX_RATE_LIMIT = jnp.float32(2.73)
TARGET_VY_RATE_LIMIT = jnp.float32(1.12)
MOVING_THRESHOLD = 0.02
MOVING_RATE_LIMIT = jnp.float32(5.0)  # 1/s
CADENCE_OFFSET = 3.3  # Hz
K_CADENCE_ABS_TARGET_VX = 0.26
K_STRIDE_X_TARGET_VX = 0.038
K_STRIDE_X_VX_ERROR = 0.023
K_STRIDE_Y_TARGET_VY = 0.055
K_STRIDE_Y_VY_ERROR = 0.063
K_TURN_X_COMMAND_2 = 0.0032
K_TURN_Y_COMMAND_2 = 0.0095
K_TURN_Y_WZ_ERROR = 0.02
SHIFT_X_OFFSET = 0.0074
K_SHIFT_X_TARGET_VX = 0.0066
K_SHIFT_X_VX_ERROR = 0.098
K_SHIFT_X_GYRO_Y = 0.018
K_SHIFT_Y_VY_ERROR = 0.033
K_SHIFT_Y_GYRO_X = 0.0075
K_TWIST_COMMAND_2 = 0.0083
K_TWIST_WZ_ERROR = 0.031
REACH_X_OFFSET = 0.0435
K_REACH_X_TARGET_VX = 0.003
K_REACH_X_VX_ERROR = 0.069
K_REACH_X_GYRO_Y = 0.0076
K_REACH_Y_VY_ERROR = 0.0064
K_REACH_Y_IMU_GY = 0.106
K_REACH_Y_GYRO_X = 0.0176
CROUCH_OFFSET = 0.00065
K_CROUCH_ABS_TARGET_VX = 0.00055
K_CROUCH_LOCAL_LINVEL_Z = 0.028
LEVEL_PITCH_OFFSET = 0.0025
K_LEVEL_PITCH_IMU_GX = 0.027
K_LEVEL_PITCH_TARGET_VX = 0.0034
K_LEVEL_ROLL_TARGET_VY = 0.0022
K_LEVEL_ROLL_VY_ERROR = 0.045
K_LEVEL_ROLL_TARGET_VX_COMMAND_2 = 0.0096
K_LEG_SWING_SIN_CYCLE = 2.0
LEG_SWEEP_OFFSET = 0.91  # rad
K_LEG_FOOT_Y_SIDE = 0.0065
K_LEG_FOOT_Y_SIDE_SWING = 0.0103
K_LEG_FOOT_Z_SWEEP = 0.0213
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
    started = state["started"]
    since = state["since"]

    # the command, ramped from rest, in m/s
    target_vx = slew(
        started * command_0,
        TARGET_VX_RATE_LIMIT,
        state,
        "last_target_vx",
        "target_vx_remainder",
        since,
    )
    target_vy = slew(
        started * command_1,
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

    # half a stride forwards, in m
    stride_x = K_STRIDE_X_TARGET_VX * target_vx + K_STRIDE_X_VX_ERROR * vx_error

    # half a stride sideways, in m
    stride_y = K_STRIDE_Y_TARGET_VY * target_vy + K_STRIDE_Y_VY_ERROR * vy_error

    # in a turn, the outer feet stride further
    turn_x = K_TURN_X_COMMAND_2 * command_2

    # in a turn, the front and the rear stride to opposite sides
    turn_y = K_TURN_Y_COMMAND_2 * command_2 - K_TURN_Y_WZ_ERROR * wz_error

    # Raibert's rule: the feet move towards a speed error
    shift_x = (
        -SHIFT_X_OFFSET
        + K_SHIFT_X_TARGET_VX * target_vx
        + K_SHIFT_X_VX_ERROR * vx_error
        - K_SHIFT_X_GYRO_Y * gyro_y
    )

    # Raibert's rule for the sideways speed
    shift_y = K_SHIFT_Y_VY_ERROR * vy_error + K_SHIFT_Y_GYRO_X * gyro_x

    # Raibert's rule for the yaw rate
    twist = K_TWIST_COMMAND_2 * command_2 + K_TWIST_WZ_ERROR * wz_error

    # a swinging foot reaches forwards, and a standing foot pushes back
    reach_x = (
        REACH_X_OFFSET
        + K_REACH_X_TARGET_VX * target_vx
        - K_REACH_X_VX_ERROR * vx_error
        + K_REACH_X_GYRO_Y * gyro_y
    )

    # a swinging foot reaches to the left, and a standing foot pushes to the right
    reach_y = -K_REACH_Y_VY_ERROR * vy_error + K_REACH_Y_IMU_GY * imu_gy - K_REACH_Y_GYRO_X * gyro_x

    # half of a foot's rise, in m
    lift = jnp.float32(0.082)

    # all legs shorten, in m
    crouch = (
        -CROUCH_OFFSET
        - K_CROUCH_ABS_TARGET_VX * jnp.abs(target_vx)
        + K_CROUCH_LOCAL_LINVEL_Z * local_linvel_z
    )

    # the front legs shorten and the rear legs lengthen
    level_pitch = (
        -LEVEL_PITCH_OFFSET - K_LEVEL_PITCH_IMU_GX * imu_gx + K_LEVEL_PITCH_TARGET_VX * target_vx
    )

    # the left legs shorten and the right legs lengthen
    level_roll = (
        K_LEVEL_ROLL_TARGET_VY * target_vy
        - K_LEVEL_ROLL_VY_ERROR * vy_error
        + K_LEVEL_ROLL_TARGET_VX_COMMAND_2 * target_vx * command_2
    )

    # a leg's side
    left = jnp.float32(1.0)
    right = jnp.float32(-1.0)

    # a leg's end
    front = jnp.float32(1.0)
    rear = jnp.float32(-1.0)

    # a trot
    FR_hip, FR_thigh, FR_calf = leg(
        clock, right, front, moving, stride_x, stride_y, turn_x, turn_y, shift_x, shift_y, twist,
        reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )

    FL_hip, FL_thigh, FL_calf = leg(
        clock + 3.1415927, left, front, moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )
    RR_hip, RR_thigh, RR_calf = leg(
        clock + 3.1415927, right, rear, moving, stride_x, stride_y, turn_x, turn_y, shift_x,
        shift_y, twist, reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )
    RL_hip, RL_thigh, RL_calf = leg(
        clock, left, rear, moving, stride_x, stride_y, turn_x, turn_y, shift_x, shift_y, twist,
        reach_x, reach_y, lift, crouch, level_pitch, level_roll,
    )

    state["started"] = 1.0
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
    "started", "last_target_vx", "since", "target_vx_remainder", "last_target_vy",
    "target_vy_remainder", "last_moving", "moving_remainder", "next_clock", "clock_remainder",
)
PERIOD = 0.02  # seconds between calls
POLICY_HASH = "588c8d65d83149be"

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
        -2.33, -1.32, -1.03, -6.52, -4.18, -2.63, -0.407, -0.428, -2.11, -1.12, -1.69
    ])
    high = jnp.float32([
        2.34, 1.39, 1.13, 7.1, 4.23, 2.66, 0.326, 0.435, 2.11, 1.12, 1.69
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
        [3.649, -4.044, 6.397, 3.357, 1.386, -0.7361, 9.213, 1.223, -0.4806, 2.966, 5.741, -4.497,
         2.457, -6.064, -4.041, 2.379, 8.733, -5.406, -0.8421, 10.27, -1.88],
        [-0.08041, -0.90522, 0.33177, -0.13782, -0.36346, 0.57216, 0.3957, 0.46583, -0.93091,
         0.01286, -0.65526, -0.11792, 0.99999, -1.87976, 0.99999, -2e-5, -4.60513, -4e-5, 0.15788,
         -2e-5, 2.18197, -2e-5],
        [-0.08037, -0.90514, 0.3318, -0.13778, -0.36341, 0.5722, 0.39575, 0.46589, -0.93081, 0.0129,
         -0.65519, -0.11787, 1.00001, -1.87972, 1.00001, 2e-5, -4.60508, 4e-5, 0.15792, 2e-5,
         2.18201, 2e-5],
        True,
    ),
    (
        [0.144, 1.27, 0.07618, -0.5026, -0.7252, -1.146, -0.2146, 1.008, 0.7463, 0.1308, -0.04307,
         0.665, -0.1829, 1.405, 0.1334, 0.1072, -0.189, 0.6105, 0.2748, -0.08199, -0.5973],
        [-0.75501, 0.25744, -0.93439, 0.61921, -1.0, 0.99999, 0.99999, -0.10348, -0.63796, -0.09075,
         -0.85537, 0.99999, 0.99999, 0.00508, 0.99999, -0.67921, -0.12225, -0.02023, 0.98528,
         -0.38952, -0.27055, -0.19211],
        [-0.49732, 1.0, -0.53832, 0.92509, -0.02218, 1.0, 1.0, 1.0, -0.32587, -0.06525, 0.27408,
         1.0, 1.00001, 0.6843, 1.00001, 0.67921, -0.102, 0.02023, 1.37482, 0.38952, -0.07842,
         0.19211],
        True,
    ),
    (
        [276.1, -174.5, 299.2, 60.3, -122.5, 102.4, 91.79, 165.7, -221.4, -120.7, 263.4, -180.5,
         -519.3, -73.07, 256.6, -107.3, 120.6, 167.8, 25.8, -297.9, -90.54],
        [-1.0, -1.0, 0.99999, -1.0, 0.99999, -1.0, -1.0, -1.0, 0.99999, -1.0, 0.99999, -1.0,
         0.99999, 40219.273, 0.99999, -0.05805, 21906.936, -0.03141, 26.79988, -0.00023, -0.76197,
         -0.3719],
        [-0.99999, -0.99999, 1.0, -0.99999, 1.0, -0.99999, -0.99999, -0.99999, 1.0, -0.99999, 1.0,
         -0.99999, 1.00001, 40219.324, 1.00001, 0.05805, 21906.963, 0.03141, 26.80011, 0.00023,
         -0.3984, 0.3719],
        True,
    ),
    (
        [13.51, 57.46, 58.43, -93.78, -26.55, -91.59, -56.13, -65.71, -16.39, 75.21, -51.67, -81.47,
         47.63, -14.31, 16.38, -98.04, 93.05, 71.66, 15.96, -83.04, -25.78],
        [0.99999, 0.99999, -1.0, 0.99999, -1.0, 0.99999, 0.99999, 0.99999, -1.0, 0.99999, -1.0,
         0.99999, 0.99999, 1351.6725, 0.99999, -0.00192, -6034.3125, -0.00872, 16.95994, -0.00011,
         0.04025, -0.00613],
        [1.0, 1.0, -0.99999, 1.0, -0.99999, 1.0, 1.0, 1.0, -0.99999, 1.0, -0.99999, 1.0, 1.00001,
         1351.6741, 1.00001, 0.00192, -6034.305, 0.00872, 16.96006, 0.00011, 0.04623, 0.00613],
        True,
    ),
    (
        [0.2192, -0.1599, -0.1426, -0.4059, 0.6618, -0.07908, -0.05168, -0.4959, -0.1825, -0.5933,
         -0.05931, -0.7591, 0.4601, 2.136, 0.4234, 0.3716, -0.5841, 1.001, 0.8866, -0.3676,
         -0.1437],
        [0.59856, 0.73684, 0.99999, -0.70329, -0.22715, -0.34696, -0.48632, -0.24398, -0.30764,
         0.10886, 0.70516, 0.99999, 0.99999, 0.50732, 0.99999, -0.32158, -0.19012, -0.07879,
         1.88558, -0.00102, 0.30188, -0.02027],
        [0.75259, 1.0, 1.0, -0.54928, 0.71786, -0.22956, -0.33234, 0.70103, -0.19026, 0.26272, 1.0,
         1.0, 1.00001, 0.82892, 1.00001, 0.32158, -0.11131, 0.07879, 1.88662, 0.00102, 0.32216,
         0.02027],
        True,
    ),
    (
        [0.0005678, -0.002524, 0.0005499, -0.002482, -0.001373, -0.006331, 0.0009121, 0.003735,
         0.0006218, -0.006103, -0.005149, 0.001323, -0.00137, -0.005741, 0.008942, 0.004588,
         0.006178, 0.003659, 0.004819, -0.002722, -0.0006134],
        [0.13403, 0.14497, 0.14483, -0.13862, -0.07228, 0.53071, 0.13211, -0.04438, 0.48031,
         -0.13605, 0.1836, 0.07493, 0.99999, 0.00893, 0.99999, -2e-5, 0.00615, -2e-5, 1.0048, -2e-5,
         0.41363, -2e-5],
        [0.13406, 0.145, 0.14486, -0.13859, -0.07225, 0.53074, 0.13214, -0.04435, 0.48034, -0.13602,
         0.18363, 0.07496, 1.00001, 0.00896, 1.00001, 2e-5, 0.00618, 2e-5, 1.00483, 2e-5, 0.41366,
         2e-5],
        True,
    ),
    (
        [-0.00423, 0.006112, 0.009252, 0.004655, 0.006893, -0.003951, -0.001784, -2.617e-5,
         -0.004627, -0.01243, 0.01207, -0.004961, 0.001638, 0.004221, 0.0005245, 0.000605,
         -0.006745, -0.007562, 0.009757, 0.005558, 0.003037],
        [0.09037, 0.00149, 0.29818, -0.09041, -0.00079, 0.30245, 0.09049, -0.0004, 0.30174,
         -0.09039, 0.00172, 0.29775, 0.99999, 0.00053, 0.99999, -2e-5, -0.0067, -2e-5, 0.00974,
         -2e-5, 0.01263, -2e-5],
        [0.0904, 0.00152, 0.29821, -0.09038, -0.00076, 0.30248, 0.09052, -0.00037, 0.30177,
         -0.09036, 0.00175, 0.29778, 1.00001, 0.00056, 1.00001, 2e-5, -0.00667, 2e-5, 0.00977, 2e-5,
         0.01266, 2e-5],
        True,
    ),
    (
        [8.926, -9.065, -7.257, -6.906, -0.2774, -1.874, -0.1472, -1.493, -7.587, -3.725, -7.065,
         4.19, -10.84, 0.9775, 6.09, 1.71, -6.677, 5.246, -4.514, 8.101, 2.66],
        [0.99999, 0.99999, -1.0, -1.0, 0.99999, 0.99999, -1.0, 0.99999, -1.0, 0.04863, -1.0,
         0.99999, 0.99999, -25.69956, 0.99999, -6e-5, -22.28478, -4e-5, -3.51402, -2e-5, 0.06997,
         -4e-5],
        [1.0, 1.0, -0.99999, -0.99999, 1.0, 1.0, -0.99999, 1.0, -0.99999, 0.04882, -0.99999, 1.0,
         1.00001, -25.6995, 1.00001, 6e-5, -22.28472, 4e-5, -3.51398, 2e-5, 0.07002, 4e-5],
        True,
    ),
    (
        [-0.323, -0.5916, -0.2005, -0.01368, 0.08053, -0.3363, -0.444, -0.3397, -0.01943, -0.1137,
         0.597, -0.2165, 0.6752, 0.6633, -0.02046, 0.3957, 0.432, -0.4362, 0.05708, -0.7907,
         -0.1328],
        [0.0849, 0.00078, 0.99999, -0.80709, 0.64874, -1.0, -0.66825, -0.18181, 0.45133, 0.37817,
         0.51202, 0.54709, 0.99999, -0.01627, 0.99999, -2e-5, 0.4566, -2e-5, 1.05706, -2e-5,
         -0.48459, -2e-5],
        [0.08493, 0.00082, 1.0, -0.80705, 0.64878, -0.99999, -0.66822, -0.18178, 0.45137, 0.3782,
         0.51206, 0.54712, 1.00001, -0.01624, 1.00001, 2e-5, 0.45663, 2e-5, 1.0571, 2e-5, -0.48456,
         2e-5],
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

# gpcompile checksum: d22bdc633af9f24a
