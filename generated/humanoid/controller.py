"""Controller for playground:BerkeleyHumanoidJoystickFlatTerrain (mjx physics). Call it
every 0.02 s.

Equations:
    started = prev(fixed(1))  # 0 at the first call and then 1, so that a ramp begins at rest
    target_vx = slew(started * command_0, 1.8)  # the command, ramped from rest, in m/s
    target_vy = slew(started * command_1, 6)  # the command, ramped from rest, in m/s
    vx_error = local_linvel_x - target_vx  # the speed less its target
    vy_error = local_linvel_y - target_vy  # the speed less its target
    wz_error = gyro_z - command_2  # the speed less its target
    cadence = min(6.6, fixed(3.8))  # strides a second, and more after a push
    clock = phase(cadence)
    land_x = (  # the swinging foot goes towards the capture point, in m ahead of its hip
        0.039
        + 0.105 * target_vx
        + 0.14 * vx_error
        + 0.9 * imu_gx
        + 0.074 * gyro_y
    )
    # the swinging foot goes towards the capture point, in m to the left
    land_y = 0.37 * target_vy + 0.355 * vy_error + 2.26 * imu_gy - 0.165 * gyro_x
    push_x = (  # the standing foot pushes so that the torso does not pitch
        0.071
        - 0.116 * target_vx
        - 0.26 * vx_error
        - 2.36 * imu_gx
        - 0.36 * gyro_y
    )
    # the standing foot pushes so that the torso does not roll
    push_y = -0.45 * target_vy - 0.32 * vy_error - 3.2 * imu_gy + 0.25 * gyro_x
    stride_x = 0.058 + 0.352 * target_vx + 0.307 * vx_error  # half a stride forwards, in m
    stride_y = -0.03 * target_vy + 0.13 * vy_error  # half a stride sideways, in m
    # the left leg shortens and the right leg lengthens
    sway = 0.145 * target_vy - 0.2 * vy_error + 0.34 * imu_gy + 0.142 * gyro_x
    tiptoe = (  # the standing foot presses its toes down to brake, in rad
        -0.08
        - 0.036 * target_vx
        + 4.06 * vx_error
        + 0.95 * imu_gx
        + 0.16 * gyro_y
    )
    # each foot turns so far in its swing, and back in its stance
    turn = 0.87 * command_2 + 0.034 * wz_error
    twist = -0.08 * command_2 + 2.3 * wz_error  # the standing hip damps the yaw
    lift = 0.463  # a foot's rise, in m
    leg(cycle, side, travel_x, travel_y):  # the law of either leg
        beat = sin(cycle)
        sweep = sin(cycle - 0.505)  # rises in the swing
        swing = fixed(0.5) + fixed(0.5) * tanh(2.29 * beat)  # 1 in the air
        stance = fixed(1) - swing  # 1 on the ground
        foot_x = (  # ahead of its place in the stance, in m
            swing * land_x
            + stance * push_x
            + sweep * stride_x
            + 1.5 * (stance * travel_x)
        )
        foot_y = (  # to the left
            swing * land_y
            + stance * push_y
            + sweep * stride_y
            - 0.0007 * side
            + 0.39 * (side * stance)
            - 0.053 * (side * sweep)
            - 0.16 * (stance * travel_y)
        )
        foot_z = (  # up
            swing * lift
            + side * sway
            - 0.227 * stance
            + 0.728 * beat
            - 0.374 * sweep
        )
        foot_pitch = stance * tiptoe - 5 * swing  # toes down, in rad
        foot_yaw = (  # toes to the left
            sweep * turn
            + stance * twist
            - 0.023 * side
            - 0.48 * (side * beat)
            + 2.9 * (side * beat * land_x)
            - 3.7 * (side * sweep * land_x)
        )
        hr = 1.056 * foot_y + 0.073 * foot_yaw  # inverse kinematics at the stance
        haa = -0.822 * foot_y + 0.089 * foot_yaw
        hfe = (
            -1.8 * foot_x
            - 0.109 * foot_z
            + 0.0137 * foot_pitch
            - 0.029 * (side * foot_yaw)
        )
        kfe = 16.4 * foot_z
        ffe = 7.4 * foot_x - 5.3 * foot_z + 9.3 * foot_pitch
        faa = -0.3 * foot_y - 0.103 * foot_yaw
        return hr, haa, hfe, kfe, ffe, faa
    LL_HR, LL_HAA, LL_HFE, LL_KFE, LL_FFE, LL_FAA = leg(
        clock,
        fixed(1),
        -fixed(0.41) * LL_HFE_qpos - fixed(0.21) * LL_KFE_qpos,
        fixed(0.39) * LL_HR_qpos - fixed(0.27) * LL_HAA_qpos
    )
    LR_HR, LR_HAA, LR_HFE, LR_KFE, LR_FFE, LR_FAA = leg(
        clock + pi,
        -fixed(1),
        -fixed(0.41) * LR_HFE_qpos - fixed(0.21) * LR_KFE_qpos,
        fixed(0.39) * LR_HR_qpos - fixed(0.27) * LR_HAA_qpos
    )

How to read them:
    Arithmetic is float32, in the order written.
    A reading that is not finite gives every action its rest. So does a reading
        beyond 1e9, and the state stays as it was. A NaN or an overflow in the law
        has the same effect on the actions, but resets the state.
    Last, each action is clipped to its range.

Observations:
    index  name            unit   used
    0      local_linvel_x         yes
    1      local_linvel_y         yes
    2      local_linvel_z         no
    3      gyro_x                 yes
    4      gyro_y                 yes
    5      gyro_z                 yes
    6      imu_gx                 yes
    7      imu_gy                 yes
    8      imu_gz                 no
    9      command_0              yes
    10     command_1              yes
    11     command_2              yes
    12     LL_HR_qpos      rad    yes
    13     LL_HAA_qpos     rad    yes
    14     LL_HFE_qpos     rad    yes
    15     LL_KFE_qpos     rad    yes
    16     LL_FFE_qpos     rad    no
    17     LL_FAA_qpos     rad    no
    18     LR_HR_qpos      rad    yes
    19     LR_HAA_qpos     rad    yes
    20     LR_HFE_qpos     rad    yes
    21     LR_KFE_qpos     rad    yes
    22     LR_FFE_qpos     rad    no
    23     LR_FAA_qpos     rad    no
    24     LL_HR_qvel      rad/s  no
    25     LL_HAA_qvel     rad/s  no
    26     LL_HFE_qvel     rad/s  no
    27     LL_KFE_qvel     rad/s  no
    28     LL_FFE_qvel     rad/s  no
    29     LL_FAA_qvel     rad/s  no
    30     LR_HR_qvel      rad/s  no
    31     LR_HAA_qvel     rad/s  no
    32     LR_HFE_qvel     rad/s  no
    33     LR_KFE_qvel     rad/s  no
    34     LR_FFE_qvel     rad/s  no
    35     LR_FAA_qvel     rad/s  no
    36     last_LL_HR             no
    37     last_LL_HAA            no
    38     last_LL_HFE            no
    39     last_LL_KFE            no
    40     last_LL_FFE            no
    41     last_LL_FAA            no
    42     last_LR_HR             no
    43     last_LR_HAA            no
    44     last_LR_HFE            no
    45     last_LR_KFE            no
    46     last_LR_FFE            no
    47     last_LR_FAA            no
    48     phase_0_cos            no
    49     phase_1_cos            no
    50     phase_0_sin            no
    51     phase_1_sin            no

Actions:
    index  name    range    stands for
    0      ll_hr   -1 to 1  'LL_HR'
    1      ll_haa  -1 to 1  'LL_HAA'
    2      ll_hfe  -1 to 1  'LL_HFE'
    3      ll_kfe  -1 to 1  'LL_KFE'
    4      ll_ffe  -1 to 1  'LL_FFE'
    5      ll_faa  -1 to 1  'LL_FAA'
    6      lr_hr   -1 to 1  'LR_HR'
    7      lr_haa  -1 to 1  'LR_HAA'
    8      lr_hfe  -1 to 1  'LR_HFE'
    9      lr_kfe  -1 to 1  'LR_KFE'
    10     lr_ffe  -1 to 1  'LR_FFE'
    11     lr_faa  -1 to 1  'LR_FAA'

Frames, zeros and gears:
    local_linvel_x, local_linvel_y: as MuJoCo's velocimeter sensor reads it.
    gyro_x, gyro_y, gyro_z: as MuJoCo's gyro sensor reads it.
    imu_gx, imu_gy: the direction of gravity along its own axis.
    LL_HR_qpos, LL_HAA_qpos, LL_HFE_qpos, LL_KFE_qpos, LR_HR_qpos, LR_HAA_qpos,
        LR_HFE_qpos, LR_KFE_qpos: computed from a reading that is relative to the
        parent body about (0, 0, 1), and 0 in the model's own pose.
    ll_hr, ll_haa, ll_hfe, ll_kfe, ll_ffe, ll_faa, lr_hr, lr_haa, lr_hfe, lr_kfe,
        lr_ffe, lr_faa: sets a ctrl whose unit is 1 rad.

From the reading x, the task computes: LL_HR_qpos = x + 0.071; LL_HAA_qpos = x -
0.103; LL_HFE_qpos = x + 0.463; LL_KFE_qpos = x - 0.983; LL_FFE_qpos = x + 0.35;
LL_FAA_qpos = x - 0.126; LR_HR_qpos = x - 0.071; LR_HAA_qpos = x + 0.103;
LR_HFE_qpos = x + 0.463; LR_KFE_qpos = x - 0.983; LR_FFE_qpos = x + 0.35;
LR_FAA_qpos = x + 0.126.
From the action x, the task sets each motor's ctrl: LL_HR = 0.5 x - 0.071; LL_HAA =
0.5 x + 0.103; LL_HFE = 0.5 x - 0.463; LL_KFE = 0.5 x + 0.983; LL_FFE = 0.5 x -
0.35; LL_FAA = 0.5 x + 0.126; LR_HR = 0.5 x + 0.071; LR_HAA = 0.5 x - 0.103; LR_HFE
= 0.5 x - 0.463; LR_KFE = 0.5 x + 0.983; LR_FFE = 0.5 x - 0.35; LR_FAA = 0.5 x -
0.126.

Mean return 26.4 over 100 held-out episodes; the zero-action baseline scores 0.5.
Of these episodes, 26 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
It holds up to 30 ms of delay; mass from 0.5x to 1.16x; strength from 0.925x to
    1.41x; friction from 0.375x to 2.25x, each with the other trained conditions at
    their worst. A factor scales all bodies or all motors alike.

Generated by gpcompile from policy sha256:7c739178ea5f9045; regenerate, do not edit.
"""

import jax.numpy as jnp

TARGET_VX_RATE_LIMIT = jnp.float32(1.8)
TARGET_VY_RATE_LIMIT = jnp.float32(6.0)
CLOCK_FREQUENCY = jnp.float32(3.8)  # Hz
LAND_X_OFFSET = 0.039
K_LAND_X_TARGET_VX = 0.105
K_LAND_X_VX_ERROR = 0.14
K_LAND_X_IMU_GX = 0.9
K_LAND_X_GYRO_Y = 0.074
K_LAND_Y_TARGET_VY = 0.37
K_LAND_Y_VY_ERROR = 0.355
K_LAND_Y_IMU_GY = 2.26
K_LAND_Y_GYRO_X = 0.165
PUSH_X_OFFSET = 0.071
K_PUSH_X_TARGET_VX = 0.116
K_PUSH_X_VX_ERROR = 0.26
K_PUSH_X_IMU_GX = 2.36
K_PUSH_X_GYRO_Y = 0.36
K_PUSH_Y_TARGET_VY = 0.45
K_PUSH_Y_VY_ERROR = 0.32
K_PUSH_Y_IMU_GY = 3.2
K_PUSH_Y_GYRO_X = 0.25
STRIDE_X_OFFSET = 0.058
K_STRIDE_X_TARGET_VX = 0.352
K_STRIDE_X_VX_ERROR = 0.307
K_STRIDE_Y_TARGET_VY = 0.03
K_STRIDE_Y_VY_ERROR = 0.13
K_SWAY_TARGET_VY = 0.145
K_SWAY_VY_ERROR = 0.2
K_SWAY_IMU_GY = 0.34
K_SWAY_GYRO_X = 0.142
TIPTOE_OFFSET = 0.08
K_TIPTOE_TARGET_VX = 0.036
K_TIPTOE_VX_ERROR = 4.06
K_TIPTOE_IMU_GX = 0.95
K_TIPTOE_GYRO_Y = 0.16
K_TURN_COMMAND_2 = 0.87
K_TURN_WZ_ERROR = 0.034
K_TWIST_COMMAND_2 = 0.08
K_TWIST_WZ_ERROR = 2.3
K_COMMON_SUM_LL_HFE_QPOS = 0.41
K_COMMON_SUM_LL_KFE_QPOS = 0.21
K_LL_LL_HR_QPOS = 0.39
K_LL_LL_HAA_QPOS = 0.27
K_LR_HFE_QPOS_MIX_LR_HFE_QPOS = 0.41
K_LR_HFE_QPOS_MIX_LR_KFE_QPOS = 0.21
K_LR_HR_QPOS_MIX_LR_HR_QPOS = 0.39
K_LR_HR_QPOS_MIX_LR_HAA_QPOS = 0.27
LEG_SWEEP_OFFSET = 0.505  # rad
LEG_SWING_OFFSET = 0.5
K_LEG_SWING_TANH_BEAT = 0.5
K_LEG_SWING_BEAT = 2.29
K_LEG_FOOT_X_STANCE_TRAVEL_X = 1.5
K_LEG_FOOT_Y_SIDE = 0.0007
K_LEG_FOOT_Y_SIDE_STANCE = 0.39
K_LEG_FOOT_Y_SIDE_SWEEP = 0.053
K_LEG_FOOT_Y_STANCE_TRAVEL_Y = 0.16
K_LEG_FOOT_Z_STANCE = 0.227
K_LEG_FOOT_Z_BEAT = 0.728
K_LEG_FOOT_Z_SWEEP = 0.374
K_LEG_FOOT_PITCH_SWING = 5.0
K_LEG_FOOT_YAW_SIDE = 0.023
K_LEG_FOOT_YAW_SIDE_BEAT = 0.48
K_LEG_FOOT_YAW = 2.9
K_LEG_FOOT_YAW_SIDE_MIX = 3.7
K_LEG_HR_FOOT_Y = 1.056
K_LEG_HR_FOOT_YAW = 0.073
K_LEG_HAA_FOOT_Y = 0.822
K_LEG_HAA_FOOT_YAW = 0.089
K_LEG_HFE_FOOT_X = 1.8
K_LEG_HFE_FOOT_Z = 0.109
K_LEG_HFE_FOOT_PITCH = 0.0137
K_LEG_HFE_SIDE_FOOT_YAW = 0.029
K_LEG_KFE_FOOT_Z = 16.4
K_LEG_FFE_FOOT_X = 7.4
K_LEG_FFE_FOOT_Z = 5.3
K_LEG_FFE_FOOT_PITCH = 9.3
K_LEG_FAA_FOOT_Y = 0.3
K_LEG_FAA_FOOT_YAW = 0.103


def control_law(
    local_linvel_x, local_linvel_y, gyro_x, gyro_y, gyro_z, imu_gx, imu_gy, command_0, command_1,
    command_2, LL_HR_qpos, LL_HAA_qpos, LL_HFE_qpos, LL_KFE_qpos, LR_HR_qpos, LR_HAA_qpos,
    LR_HFE_qpos, LR_KFE_qpos, state,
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

    clock = phase(CLOCK_FREQUENCY, state, "next_clock", "clock_remainder")

    # the swinging foot goes towards the capture point, in m ahead of its hip
    land_x = (
        LAND_X_OFFSET
        + K_LAND_X_TARGET_VX * target_vx
        + K_LAND_X_VX_ERROR * vx_error
        + K_LAND_X_IMU_GX * imu_gx
        + K_LAND_X_GYRO_Y * gyro_y
    )

    # the swinging foot goes towards the capture point, in m to the left
    land_y = (
        K_LAND_Y_TARGET_VY * target_vy
        + K_LAND_Y_VY_ERROR * vy_error
        + K_LAND_Y_IMU_GY * imu_gy
        - K_LAND_Y_GYRO_X * gyro_x
    )

    # the standing foot pushes so that the torso does not pitch
    push_x = (
        PUSH_X_OFFSET
        - K_PUSH_X_TARGET_VX * target_vx
        - K_PUSH_X_VX_ERROR * vx_error
        - K_PUSH_X_IMU_GX * imu_gx
        - K_PUSH_X_GYRO_Y * gyro_y
    )

    # the standing foot pushes so that the torso does not roll
    push_y = (
        -K_PUSH_Y_TARGET_VY * target_vy
        - K_PUSH_Y_VY_ERROR * vy_error
        - K_PUSH_Y_IMU_GY * imu_gy
        + K_PUSH_Y_GYRO_X * gyro_x
    )

    # half a stride forwards, in m
    stride_x = STRIDE_X_OFFSET + K_STRIDE_X_TARGET_VX * target_vx + K_STRIDE_X_VX_ERROR * vx_error

    # half a stride sideways, in m
    stride_y = -K_STRIDE_Y_TARGET_VY * target_vy + K_STRIDE_Y_VY_ERROR * vy_error

    # the left leg shortens and the right leg lengthens
    sway = (
        K_SWAY_TARGET_VY * target_vy
        - K_SWAY_VY_ERROR * vy_error
        + K_SWAY_IMU_GY * imu_gy
        + K_SWAY_GYRO_X * gyro_x
    )

    # the standing foot presses its toes down to brake, in rad
    tiptoe = (
        -TIPTOE_OFFSET
        - K_TIPTOE_TARGET_VX * target_vx
        + K_TIPTOE_VX_ERROR * vx_error
        + K_TIPTOE_IMU_GX * imu_gx
        + K_TIPTOE_GYRO_Y * gyro_y
    )

    # each foot turns so far in its swing, and back in its stance
    turn = K_TURN_COMMAND_2 * command_2 + K_TURN_WZ_ERROR * wz_error

    # the standing hip damps the yaw
    twist = -K_TWIST_COMMAND_2 * command_2 + K_TWIST_WZ_ERROR * wz_error

    # a foot's rise, in m
    lift = jnp.float32(0.463)

    common_sum = -K_COMMON_SUM_LL_HFE_QPOS * LL_HFE_qpos - K_COMMON_SUM_LL_KFE_QPOS * LL_KFE_qpos
    ll_hr, ll_haa, ll_hfe, ll_kfe, ll_ffe, ll_faa = leg(
        clock,
        jnp.float32(1.0),
        common_sum,
        K_LL_LL_HR_QPOS * LL_HR_qpos - K_LL_LL_HAA_QPOS * LL_HAA_qpos,
        land_x,
        land_y,
        push_x,
        push_y,
        stride_x,
        stride_y,
        sway,
        tiptoe,
        turn,
        twist,
        lift,
    )
    LR_HFE_qpos_mix = (
        -K_LR_HFE_QPOS_MIX_LR_HFE_QPOS * LR_HFE_qpos - K_LR_HFE_QPOS_MIX_LR_KFE_QPOS * LR_KFE_qpos
    )
    LR_HR_qpos_mix = (
        K_LR_HR_QPOS_MIX_LR_HR_QPOS * LR_HR_qpos - K_LR_HR_QPOS_MIX_LR_HAA_QPOS * LR_HAA_qpos
    )
    lr_hr, lr_haa, lr_hfe, lr_kfe, lr_ffe, lr_faa = leg(
        clock + 3.1415927, jnp.float32(-1.0), LR_HFE_qpos_mix, LR_HR_qpos_mix, land_x, land_y,
        push_x, push_y, stride_x, stride_y, sway, tiptoe, turn, twist, lift,
    )

    state["started"] = 1.0
    state["since"] = 1.0
    return [
        ll_hr, ll_haa, ll_hfe, ll_kfe, ll_ffe, ll_faa, lr_hr, lr_haa, lr_hfe, lr_kfe, lr_ffe,
        lr_faa,
    ]


def leg(
    cycle, side, travel_x, travel_y, land_x, land_y, push_x, push_y, stride_x, stride_y, sway,
    tiptoe, turn, twist, lift,
):
    """the law of either leg"""
    beat = jnp.sin(cycle)

    # rises in the swing
    sweep = jnp.sin(cycle - LEG_SWEEP_OFFSET)

    # 1 in the air
    swing = LEG_SWING_OFFSET + K_LEG_SWING_TANH_BEAT * jnp.tanh(K_LEG_SWING_BEAT * beat)

    # 1 on the ground
    stance = 1.0 - swing

    # ahead of its place in the stance, in m
    foot_x = (
        swing * land_x
        + stance * push_x
        + sweep * stride_x
        + K_LEG_FOOT_X_STANCE_TRAVEL_X * (stance * travel_x)
    )

    # to the left
    foot_y = (
        swing * land_y
        + stance * push_y
        + sweep * stride_y
        - K_LEG_FOOT_Y_SIDE * side
        + K_LEG_FOOT_Y_SIDE_STANCE * (side * stance)
        - K_LEG_FOOT_Y_SIDE_SWEEP * (side * sweep)
        - K_LEG_FOOT_Y_STANCE_TRAVEL_Y * (stance * travel_y)
    )

    # up
    foot_z = (
        swing * lift
        + side * sway
        - K_LEG_FOOT_Z_STANCE * stance
        + K_LEG_FOOT_Z_BEAT * beat
        - K_LEG_FOOT_Z_SWEEP * sweep
    )

    # toes down, in rad
    foot_pitch = stance * tiptoe - K_LEG_FOOT_PITCH_SWING * swing

    # toes to the left
    foot_yaw = (
        sweep * turn
        + stance * twist
        - K_LEG_FOOT_YAW_SIDE * side
        - K_LEG_FOOT_YAW_SIDE_BEAT * (side * beat)
        + K_LEG_FOOT_YAW * (side * beat * land_x)
        - K_LEG_FOOT_YAW_SIDE_MIX * (side * sweep * land_x)
    )

    # inverse kinematics at the stance
    hr = K_LEG_HR_FOOT_Y * foot_y + K_LEG_HR_FOOT_YAW * foot_yaw

    haa = -K_LEG_HAA_FOOT_Y * foot_y + K_LEG_HAA_FOOT_YAW * foot_yaw
    hfe = (
        -K_LEG_HFE_FOOT_X * foot_x
        - K_LEG_HFE_FOOT_Z * foot_z
        + K_LEG_HFE_FOOT_PITCH * foot_pitch
        - K_LEG_HFE_SIDE_FOOT_YAW * (side * foot_yaw)
    )
    kfe = K_LEG_KFE_FOOT_Z * foot_z
    ffe = K_LEG_FFE_FOOT_X * foot_x - K_LEG_FFE_FOOT_Z * foot_z + K_LEG_FFE_FOOT_PITCH * foot_pitch
    faa = -K_LEG_FAA_FOOT_Y * foot_y - K_LEG_FAA_FOOT_YAW * foot_yaw
    return hr, haa, hfe, kfe, ffe, faa


OBSERVATIONS = (
    "local_linvel_x", "local_linvel_y", "local_linvel_z", "gyro_x", "gyro_y", "gyro_z", "imu_gx",
    "imu_gy", "imu_gz", "command_0", "command_1", "command_2", "LL_HR_qpos", "LL_HAA_qpos",
    "LL_HFE_qpos", "LL_KFE_qpos", "LL_FFE_qpos", "LL_FAA_qpos", "LR_HR_qpos", "LR_HAA_qpos",
    "LR_HFE_qpos", "LR_KFE_qpos", "LR_FFE_qpos", "LR_FAA_qpos", "LL_HR_qvel", "LL_HAA_qvel",
    "LL_HFE_qvel", "LL_KFE_qvel", "LL_FFE_qvel", "LL_FAA_qvel", "LR_HR_qvel", "LR_HAA_qvel",
    "LR_HFE_qvel", "LR_KFE_qvel", "LR_FFE_qvel", "LR_FAA_qvel", "last_LL_HR", "last_LL_HAA",
    "last_LL_HFE", "last_LL_KFE", "last_LL_FFE", "last_LL_FAA", "last_LR_HR", "last_LR_HAA",
    "last_LR_HFE", "last_LR_KFE", "last_LR_FFE", "last_LR_FAA", "phase_0_cos", "phase_1_cos",
    "phase_0_sin", "phase_1_sin",
)
ACTIONS = (
    "LL_HR", "LL_HAA", "LL_HFE", "LL_KFE", "LL_FFE", "LL_FAA", "LR_HR", "LR_HAA", "LR_HFE",
    "LR_KFE", "LR_FFE", "LR_FAA",
)
STATE = (
    "next_clock", "clock_remainder", "started", "last_target_vx", "since", "target_vx_remainder",
    "last_target_vy", "target_vy_remainder",
)
PERIOD = 0.02  # seconds between calls
POLICY_HASH = "7c739178ea5f9045"

# fmt: off
_USED = [  # the observations that the law reads
    0, 1, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 18, 19, 20, 21
]
# fmt: on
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
    """Return (actions, next state) for observations of shape (..., 52). All are finite."""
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
        -3.59, -3.61, -6.17, -5.18, -7.91, -0.723, -0.521, -1.39, -1.4, -1.4, -0.729, -0.687,
        -0.772, -0.838, -0.669, -0.524, -0.853, -0.852
    ])
    high = jnp.float32([
        3.6, 3.51, 5.0, 4.24, 8.34, 0.572, 0.734, 1.4, 1.4, 1.41, 0.73, 0.547, 0.881, 0.894, 0.752,
        0.598, 1.01, 1.18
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
        raise ValueError(f"expected shape (..., 52), got {observation.shape}")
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
        [0.4719, 0.3789, 0.4406, -0.6076, -0.3118, 0.3709, 0.7557, -0.4568, -0.9573, 0.4283, -1.004,
         -0.2618, 0.06121, 0.8206, -0.961, -0.3025, 0.2325, -0.4722, -0.04908, 0.8282, 0.09405,
         0.8556, 0.6853, 0.9281, 0.8499, -0.8965],
        [-0.39124, 0.23266, 0.77381, 0.99999, -1.0, 0.15166, -0.05619, 0.06021, -0.18759, 0.99999,
         -1.0, 0.00663, 1.25663, -2e-5, 0.99999, 0.88512, 0.99999, -2e-5, -0.98655, -2e-5],
        [-0.3912, 0.23269, 0.77385, 1.0, -0.99999, 0.15169, -0.05615, 0.06025, -0.18755, 1.0,
         -0.99999, 0.00666, 1.25666, 2e-5, 1.00001, 0.88515, 1.00001, 2e-5, -0.98652, 2e-5],
        True,
    ),
    (
        [6.002, -2.594, 2.225, -3.662, -0.3312, 6.942, 1.446, -0.2109, 0.511, -1.127, -0.459,
         -1.203, -1.702, 0.8341, -5.472, -4.246, 0.1141, -0.8033, 3.56, -1.8, -2.75, 0.7272, 3.211,
         3.352, 3.778, 1.245],
        [-1.0, -0.30913, 0.99999, 0.99999, 0.99999, 0.99999, -1.0, -1.0, -1.0, -1.0, 0.99999,
         0.00923, 2.23751, -2e-5, 0.99999, 3.89596, 0.99999, -0.14724, -0.28027, -5.18327],
        [-0.99999, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, -0.31938, -0.99999, -0.99999, 1.0, 1.0, 2.23754,
         2e-5, 1.00001, 4.04322, 1.00001, 0.14724, 4.90302, 5.18327],
        True,
    ),
    (
        [-0.3136, 1.87, -0.2488, 1.301, 1.032, 1.083, -0.3334, -0.6738, -0.4619, -0.2872, -0.02115,
         0.8962, -0.4888, -0.1062, 0.08019, 0.7881, 0.274, 0.292, -1.013, -1.568, -0.7463, 0.04754,
         0.7897, -0.853, -0.04148, -0.8769],
        [0.99999, -0.06442, 0.99999, -1.0, -0.9646, -0.68951, 0.46478, -0.12586, -1.0, 0.99999,
         -1.0, -0.26517, -2.10349, -2e-5, 0.99999, -0.35016, 0.99999, -2e-5, -0.5322, -2e-5],
        [1.0, -0.06438, 1.0, -0.99999, -0.96429, -0.68947, 0.46482, -0.12583, -0.99999, 1.0,
         -0.99999, -0.26514, -2.10346, 2e-5, 1.00001, -0.35013, 1.00001, 2e-5, -0.53217, 2e-5],
        True,
    ),
    (
        [-1.38, 2.306, -1.746, -1.909, -0.6206, 1.431, 0.1524, -2.996, -0.5429, -2.569, -1.782,
         2.563, -1.692, 2.136, 0.5762, -2.18, 1.45, 0.7562, 0.5169, 2.727, -2.146, -1.38, 2.318,
         -0.05495, 2.333, -1.978],
        [0.83519, -1.0, -1.0, -1.0, -1.0, -0.78451, -1.0, 0.99999, 0.99999, 0.96627, -1.0, -0.28631,
         -2.56178, -2e-5, 0.99999, -1.39897, 0.99999, -7.80944, -0.93295, -1.16795],
        [1.0, -0.39871, 0.61787, 1.0, -0.99999, -0.23719, -0.94004, 1.0, 1.0, 1.0, -0.99999,
         0.27381, -2.56175, 2e-5, 1.00001, 6.41049, 1.00001, 7.80944, 0.23502, 1.16795],
        True,
    ),
    (
        [-0.6915, 0.1976, 0.2359, -0.4848, 0.1555, 0.4067, -0.9345, -0.6541, -0.002954, -0.9725,
         0.4611, -0.7876, 0.4716, -0.3948, 0.2886, -1.245, -0.0581, 0.1047, 0.8654, 0.8017, 0.8119,
         -0.4905, 0.07378, -0.184, -0.5954, -0.2207],
        [-1.0, 0.99999, -0.4656, 0.99999, -1.0, 0.60973, 0.99999, -1.0, 0.99999, -1.0, -1.0, -1.0,
         2.14461, -2e-5, 0.99999, -0.71508, 0.99999, -2e-5, -0.22311, -2e-5],
        [-0.99999, 1.0, -0.46557, 1.0, -0.99999, 0.60976, 1.0, -0.99999, 1.0, -0.99999, -0.99999,
         -0.99999, 2.14464, 2e-5, 1.00001, -0.71505, 1.00001, 2e-5, -0.22308, 2e-5],
        True,
    ),
    (
        [60.15, -24.51, 0.0, 40.47, 44.87, -61.69, 32.43, -52.89, 51.64, 26.77, 91.03, -47.95,
         -69.14, -37.58, 0.0, 33.94, 0.0, 72.36, -32.31, 0.0, 75.72, 1.338, -76.97, 63.75, -29.36,
         96.61],
        [0.99999, -1.0, 0.99999, 0.99999, 0.99999, -1.0, -1.0, 0.99999, 0.99999, -1.0, 0.99999,
         0.99999, -0.41657, -3e-5, 0.99999, -3941.0833, 0.99999, -0.00573, 4006.7883, -0.00572],
        [1.0, -0.99999, 1.0, 1.0, 1.0, -0.99999, -0.99999, 1.0, 1.0, -0.99999, 1.0, 1.0, -0.41653,
         3e-5, 1.00001, -3941.0784, 1.00001, 0.00573, 4006.7932, 0.00572],
        True,
    ),
    (
        [0.1343, 0.1679, -0.1405, 0.1618, -0.1805, 0.001528, -0.1867, 0.1079, 0.02547, 0.09174,
         -0.2746, -0.01266, -0.2157, 0.07943, 0.151, 0.07486, -0.1579, -0.1636, -0.2281, 0.01932,
         0.1179, -0.1007, 2.121, -0.2195, -0.01708, 0.2939],
        [0.61238, -0.53893, -0.0776, 0.40744, -1.0, -0.16113, -0.22246, 0.17572, -0.39433, 0.99999,
         -1.0, 0.03981, 0.26873, -2e-5, 0.99999, -0.28422, 0.99999, -0.11344, 0.29689, -0.0201],
        [0.63712, -0.51687, 0.09019, 0.52113, -0.63408, -0.14692, -0.19817, 0.19743, -0.2423, 1.0,
         -0.99999, 0.05389, 0.26876, 2e-5, 1.00001, -0.17076, 1.00001, 0.11344, 0.317, 0.0201],
        True,
    ),
    (
        [3.447, -2.023, -1.107, -0.4474, 0.8962, 0.6761, -0.218, -0.7743, 1.594, 0.1512, -0.8456,
         0.2882, 0.1598, 0.872, 0.3813, 0.42, 0.4306, -0.1089, 2.831, 0.818, -1.425, -0.4365,
         0.9203, 1.39, -1.441, -1.549],
        [-0.38386, 0.07359, -1.0, -1.0, -1.0, 0.23605, 0.40478, -0.41698, 0.99999, 0.99999,
         -0.96994, -0.05757, -2.15668, -2e-5, 0.99999, 2.49336, 0.99999, -2e-5, -3.82047, -2e-5],
        [-0.38382, 0.07363, -0.99999, -0.99999, -0.99999, 0.23609, 0.40483, -0.41694, 1.0, 1.0,
         -0.96934, -0.05753, -2.15665, 2e-5, 1.00001, 2.49339, 1.00001, 2e-5, -3.82043, 2e-5],
        True,
    ),
    (
        [0.1702, -0.5622, -0.1308, 0.01614, -0.2309, 0.2262, 0.09697, -0.3184, -0.02465, 0.3407,
         -0.3049, -0.3582, 0.1081, -0.3363, -0.03376, 0.3745, 0.2246, 0.133, -0.4471, 0.3088,
         0.2823, -0.3446, -0.1659, 0.05322, -0.3679, 0.004461],
        [0.27225, -0.32087, 0.88581, -0.44951, -1.0, -0.01592, 0.00944, 0.10442, -0.49715, 0.99999,
         -1.0, -0.06577, 0.33921, -2e-5, 0.99999, -0.03668, 0.99999, -2e-5, -0.00251, -2e-5],
        [0.27228, -0.32084, 0.88585, -0.44944, -0.99999, -0.01589, 0.00948, 0.10446, -0.49711, 1.0,
         -0.99999, -0.06574, 0.33924, 2e-5, 1.00001, -0.03665, 1.00001, 2e-5, -0.00248, 2e-5],
        True,
    ),
    (
        [1.524, 2.535, -2.529, 2.412, -2.317, -1.352, -0.6041, 0.6079, -2.893, 0.9577, 0.2191,
         0.3576, -0.06677, -1.789, 1.811, 2.82, -0.03471, 2.666, 1.432, 1.095, -0.4635, -2.094,
         0.4998, 0.2765, 3.556, 0.06841],
        [0.02694, -0.01126, 0.49217, 0.99999, -1.0, -0.01318, -0.83, -0.59185, -1.0, -0.92258,
         0.99999, 0.93408, 3.00451, -2e-5, 0.99999, -0.00528, 0.99999, -2e-5, 1.4093, -2e-5],
        [0.02698, -0.01122, 0.49222, 1.0, -0.99999, -0.01314, -0.82996, -0.59181, -0.99999,
         -0.92245, 1.0, 0.93412, 3.00454, 2e-5, 1.00001, -0.00525, 1.00001, 2e-5, 1.40933, 2e-5],
        True,
    ),
    (
        [0.6806, 0.9014, 0.1409, -0.7152, -0.8643, -0.4111, 0.6136, -0.1757, 0.3674, 0.7921,
         0.05443, 0.1049, 1.28, -0.595, 0.06512, 1.667, 1.119, 1.337, -0.168, 0.3357, -0.8822,
         -0.6729, 1.329, -0.9252, 0.09589, -0.5921],
        [-1.0, 0.15086, -0.48522, -1.0, 0.99999, 0.50027, 0.29629, -0.73429, -0.48343, 0.99999,
         -1.0, -0.12754, 0.64521, -2e-5, 0.99999, -1.56212, 0.99999, -0.82792, -1.03624, -0.42003],
        [-0.84873, 0.49663, 0.68927, -0.99789, 1.0, 0.66641, 0.70979, -0.39419, 0.60279, 1.0,
         -0.99999, 0.03653, 0.64524, 2e-5, 1.00001, -0.73418, 1.00001, 0.82792, -0.61619, 0.42003],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5, 1.5, 1.5,
         1.5, 1.5, 1.5, 1.5],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5,
         1.49999, 1.49999, 1.49999, 1.49999, 2.49999, 1.49999, 1.49999, 1.49999],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1.50001, 1.50001,
         1.50001, 1.50001, 2.50001, 1.50001, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: f509839cba098d2b
