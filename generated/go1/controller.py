"""Controller for playground:Go1JoystickFlatTerrain (mjx physics). Call it every 0.02
s.

Equations:
    # A leg folds while it swings.
    fold(b) = 0.9255 * max(b, 0)
    shared_gap = 0.1307 * imu_gy - 0.0073 * gyro_x + 4.409e-6
    shared_integral = integral(shared_gap, 0.3982)
    out = (
        -0.06939 * command_1
        + 0.1086 * imu_gy
        + 0.02539 * gyro_x
        + shared_integral
        - 0.003058
        + 0.1751 * (local_linvel_y - command_1)
    )
    command_2_integral = integral(-0.0003661 * command_2 - 0.002331, 0.4714)
    twist = -0.2012 * command_2 + 0.2851 * gyro_z + command_2_integral + 0.01179
    shared_sum = out + twist
    command_0_size = abs(command_0)
    shared_sum_2 = command_0_size + abs(command_1) + abs(command_2)
    moving = min(1, 10 * shared_sum_2)
    width = -0.04639 * moving
    aside = 0.1379 * command_1 + 0.05203 * local_linvel_y
    command_2_integral_2 = integral(0.001546 * command_2 + 0.0005125, 0.1664)
    turn = (
        0.08792 * command_2
        - 0.09175 * gyro_z
        + command_2_integral_2
        - 0.0115
        + 0.03628 * command_2
    )
    swerve = 1.129 * turn
    # A trot. Diagonal legs swing together, on one clock, and all stand still
    # without a command.
    clock = phase(3.81)
    sway = moving * sin(clock + 1.77)
    front = (aside + swerve) * sway
    fr_hip = shared_sum - width - front
    follow = 0.1628
    beat = moving * sin(clock)
    first = fold(beat)
    shared_sum_3 = -0.1597 * imu_gx + 0.02775 * gyro_y - 0.02531
    # Where they land, and how the body is kept level.
    back = (
        0.1673 * command_0
        - 0.1764 * local_linvel_x
        + 0.08725 * gyro_y
        + moving * shared_sum_3
    )
    first_thigh = follow * first + back
    # How far the feet travel.
    ahead = (
        0.2776 * command_0
        + 0.07242
        + (0.07376 * command_0 - 0.1085 * local_linvel_x - 0.09414)
    )
    sweep = moving * sin(clock + 1.81)
    bend = 0.08687 * beat
    right = (ahead + turn) * sweep + bend
    spread = moving * (0.05018 * command_0 - 0.07403)
    fr_thigh = first_thigh + right + spread
    shared_integral_2 = integral(-0.008553 * command_0_size + 0.01108, 0.6789)
    shared_sum_4 = (
        -0.005908 * command_0_size
        - 0.2099 * local_linvel_z
        + shared_integral_2
        + 0.04978
    )
    rise = 0.4352 * moving - 0.305 * local_linvel_z + moving * shared_sum_4
    pitch = (
        -0.1614 * command_0
        + 0.111 * local_linvel_x
        + 0.05553 * imu_gx
        - 0.05237
        + 0.04419 * gyro_y
    )
    shared_sum_5 = rise + pitch
    gyro_x_integral = integral(0.01102 * gyro_x + 0.0001925, 0.8397)
    shared_sum_6 = (
        -0.2519 * command_1
        + 0.446 * local_linvel_y
        - 0.0439 * gyro_x
        + gyro_x_integral
        + 0.01665
    )
    roll = 1.636 * imu_gy - 0.05186 * gyro_x + shared_sum_6
    shared_product = command_0 * beat
    shared_sum_7 = (
        -0.02326 * beat
        - 0.04926 * sweep
        + 0.03142 * shared_product
        - 0.001481
    )
    shared_integral_3 = integral(shared_sum_7, 0.7379)
    kick = (
        -0.2142 * beat
        + 0.4104 * sweep
        + 0.005892 * shared_product
        + shared_integral_3
        + 0.008851
        + 0.07522 * command_0 * sweep
    )
    fr_calf = shared_sum_5 - roll - first + kick
    fl_hip = shared_sum + width + front
    second = fold(-beat)
    second_thigh = follow * second + back
    left = (ahead - turn) * sweep + bend
    fl_thigh = second_thigh - left + spread
    fl_calf = shared_sum_5 + roll - second - kick
    shared_gap_2 = out - twist
    rear = (aside - swerve) * sway
    rr_hip = shared_gap_2 - width + rear
    rr_thigh = second_thigh - right - spread
    shared_gap_3 = rise - pitch
    rr_calf = shared_gap_3 - roll - second - kick
    rl_hip = shared_gap_2 + width - rear
    rl_thigh = first_thigh + left - spread
    rl_calf = shared_gap_3 + roll - first + kick

How to read them:
    Arithmetic is float32, in the order written.
    min(x, y) is NaN when x or y is NaN.
    max(x, y) is NaN when x or y is NaN.
    integral(x, limit) adds up period * x, this call's too, within -limit to limit.
    phase(hertz) starts at 0, grows by 2 * pi * hertz * period after each call, and
        wraps.
    A call whose ok is false gives every action its rest. After a reading that is
        not finite, the memory stays as it was. After a NaN or an overflow inside,
        it starts anew.
    Last, each action is clipped to its range.

Observations:
    index  name                 unit   range  used  stands for
    0      local_linvel_x              any    yes
    1      local_linvel_y              any    yes
    2      local_linvel_z              any    yes
    3      gyro_x                      any    yes
    4      gyro_y                      any    yes
    5      gyro_z                      any    yes
    6      imu_gx                      any    yes
    7      imu_gy                      any    yes
    8      imu_gz                      any    no
    9      fr_hip_joint_qpos    rad    any    no    'FR_hip_joint_qpos'
    10     fr_thigh_joint_qpos  rad    any    no    'FR_thigh_joint_qpos'
    11     fr_calf_joint_qpos   rad    any    no    'FR_calf_joint_qpos'
    12     fl_hip_joint_qpos    rad    any    no    'FL_hip_joint_qpos'
    13     fl_thigh_joint_qpos  rad    any    no    'FL_thigh_joint_qpos'
    14     fl_calf_joint_qpos   rad    any    no    'FL_calf_joint_qpos'
    15     rr_hip_joint_qpos    rad    any    no    'RR_hip_joint_qpos'
    16     rr_thigh_joint_qpos  rad    any    no    'RR_thigh_joint_qpos'
    17     rr_calf_joint_qpos   rad    any    no    'RR_calf_joint_qpos'
    18     rl_hip_joint_qpos    rad    any    no    'RL_hip_joint_qpos'
    19     rl_thigh_joint_qpos  rad    any    no    'RL_thigh_joint_qpos'
    20     rl_calf_joint_qpos   rad    any    no    'RL_calf_joint_qpos'
    21     fr_hip_joint_qvel    rad/s  any    no    'FR_hip_joint_qvel'
    22     fr_thigh_joint_qvel  rad/s  any    no    'FR_thigh_joint_qvel'
    23     fr_calf_joint_qvel   rad/s  any    no    'FR_calf_joint_qvel'
    24     fl_hip_joint_qvel    rad/s  any    no    'FL_hip_joint_qvel'
    25     fl_thigh_joint_qvel  rad/s  any    no    'FL_thigh_joint_qvel'
    26     fl_calf_joint_qvel   rad/s  any    no    'FL_calf_joint_qvel'
    27     rr_hip_joint_qvel    rad/s  any    no    'RR_hip_joint_qvel'
    28     rr_thigh_joint_qvel  rad/s  any    no    'RR_thigh_joint_qvel'
    29     rr_calf_joint_qvel   rad/s  any    no    'RR_calf_joint_qvel'
    30     rl_hip_joint_qvel    rad/s  any    no    'RL_hip_joint_qvel'
    31     rl_thigh_joint_qvel  rad/s  any    no    'RL_thigh_joint_qvel'
    32     rl_calf_joint_qvel   rad/s  any    no    'RL_calf_joint_qvel'
    33     last_FR_hip                 any    no
    34     last_FR_thigh               any    no
    35     last_FR_calf                any    no
    36     last_FL_hip                 any    no
    37     last_FL_thigh               any    no
    38     last_FL_calf                any    no
    39     last_RR_hip                 any    no
    40     last_RR_thigh               any    no
    41     last_RR_calf                any    no
    42     last_RL_hip                 any    no
    43     last_RL_thigh               any    no
    44     last_RL_calf                any    no
    45     command_0                   any    yes
    46     command_1                   any    yes
    47     command_2                   any    yes

Actions:
    index  name      range    stands for
    0      fr_hip    -1 to 1  'FR_hip'
    1      fr_thigh  -1 to 1  'FR_thigh'
    2      fr_calf   -1 to 1  'FR_calf'
    3      fl_hip    -1 to 1  'FL_hip'
    4      fl_thigh  -1 to 1  'FL_thigh'
    5      fl_calf   -1 to 1  'FL_calf'
    6      rr_hip    -1 to 1  'RR_hip'
    7      rr_thigh  -1 to 1  'RR_thigh'
    8      rr_calf   -1 to 1  'RR_calf'
    9      rl_hip    -1 to 1  'RL_hip'
    10     rl_thigh  -1 to 1  'RL_thigh'
    11     rl_calf   -1 to 1  'RL_calf'

Observations that drive each action:
    fr_hip: local_linvel_y, gyro_x, gyro_z, imu_gy, command_0, command_1, command_2
    fr_thigh: local_linvel_x, gyro_y, gyro_z, imu_gx, command_0, command_1,
        command_2
    fr_calf: local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, imu_gx,
        imu_gy, command_0, command_1, command_2
    fl_hip: local_linvel_y, gyro_x, gyro_z, imu_gy, command_0, command_1, command_2
    fl_thigh: local_linvel_x, gyro_y, gyro_z, imu_gx, command_0, command_1,
        command_2
    fl_calf: local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, imu_gx,
        imu_gy, command_0, command_1, command_2
    rr_hip: local_linvel_y, gyro_x, gyro_z, imu_gy, command_0, command_1, command_2
    rr_thigh: local_linvel_x, gyro_y, gyro_z, imu_gx, command_0, command_1,
        command_2
    rr_calf: local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, imu_gx,
        imu_gy, command_0, command_1, command_2
    rl_hip: local_linvel_y, gyro_x, gyro_z, imu_gy, command_0, command_1, command_2
    rl_thigh: local_linvel_x, gyro_y, gyro_z, imu_gx, command_0, command_1,
        command_2
    rl_calf: local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, imu_gx,
        imu_gy, command_0, command_1, command_2

From the reading x, the task computes: FR_hip_joint_qpos = x -0.1;
FR_thigh_joint_qpos = x -0.9; FR_calf_joint_qpos = x +1.8; FL_hip_joint_qpos = x
+0.1; FL_thigh_joint_qpos = x -0.9; FL_calf_joint_qpos = x +1.8; RR_hip_joint_qpos =
x -0.1; RR_thigh_joint_qpos = x -0.9; RR_calf_joint_qpos = x +1.8; RL_hip_joint_qpos
= x +0.1; RL_thigh_joint_qpos = x -0.9; RL_calf_joint_qpos = x +1.8.
From the action x, the task sets each motor's ctrl: FR_hip = 0.5 x +0.1; FR_thigh =
0.5 x +0.9; FR_calf = 0.5 x -1.8; FL_hip = 0.5 x -0.1; FL_thigh = 0.5 x +0.9;
FL_calf = 0.5 x -1.8; RR_hip = 0.5 x +0.1; RR_thigh = 0.5 x +0.9; RR_calf = 0.5 x
-1.8; RL_hip = 0.5 x -0.1; RL_thigh = 0.5 x +0.9; RL_calf = 0.5 x -1.8.

Mean return 22.6 over 100 fresh episodes; doing nothing scores 17.5.
Median 23.2, standard deviation 5.7, worst 0.1, best 31.3.
Of these episodes, 5 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
FR_hip is at a limit in 0% of steps, and moves by 0.061 a step.
FR_thigh is at a limit in 0% of steps, and moves by 0.0926 a step.
FR_calf is at a limit in 13% of steps, and moves by 0.269 a step.
FL_hip is at a limit in 0% of steps, and moves by 0.0614 a step.
FL_thigh is at a limit in 0% of steps, and moves by 0.0932 a step.
FL_calf is at a limit in 14% of steps, and moves by 0.261 a step.
RR_hip is at a limit in 0% of steps, and moves by 0.0609 a step.
RR_thigh is at a limit in 0% of steps, and moves by 0.0933 a step.
RR_calf is at a limit in 18% of steps, and moves by 0.25 a step.
RL_hip is at a limit in 0% of steps, and moves by 0.0625 a step.
RL_thigh is at a limit in 0% of steps, and moves by 0.0909 a step.
RL_calf is at a limit in 19% of steps, and moves by 0.248 a step.
It holds up to 8 ms of delay; mass from 0.542x to 1.16x; strength from 0.85x to
    1.09x; friction from 0.75x to 2.5x. Past that, it loses a fifth of its lead over
    doing nothing.

Generated by gpcompile from policy sha256:488339595867e762; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "local_linvel_x",
    "local_linvel_y",
    "local_linvel_z",
    "gyro_x",
    "gyro_y",
    "gyro_z",
    "imu_gx",
    "imu_gy",
    "imu_gz",
    "FR_hip_joint_qpos",
    "FR_thigh_joint_qpos",
    "FR_calf_joint_qpos",
    "FL_hip_joint_qpos",
    "FL_thigh_joint_qpos",
    "FL_calf_joint_qpos",
    "RR_hip_joint_qpos",
    "RR_thigh_joint_qpos",
    "RR_calf_joint_qpos",
    "RL_hip_joint_qpos",
    "RL_thigh_joint_qpos",
    "RL_calf_joint_qpos",
    "FR_hip_joint_qvel",
    "FR_thigh_joint_qvel",
    "FR_calf_joint_qvel",
    "FL_hip_joint_qvel",
    "FL_thigh_joint_qvel",
    "FL_calf_joint_qvel",
    "RR_hip_joint_qvel",
    "RR_thigh_joint_qvel",
    "RR_calf_joint_qvel",
    "RL_hip_joint_qvel",
    "RL_thigh_joint_qvel",
    "RL_calf_joint_qvel",
    "last_FR_hip",
    "last_FR_thigh",
    "last_FR_calf",
    "last_FL_hip",
    "last_FL_thigh",
    "last_FL_calf",
    "last_RR_hip",
    "last_RR_thigh",
    "last_RR_calf",
    "last_RL_hip",
    "last_RL_thigh",
    "last_RL_calf",
    "command_0",
    "command_1",
    "command_2",
)
ACTIONS = (
    "FR_hip",
    "FR_thigh",
    "FR_calf",
    "FL_hip",
    "FL_thigh",
    "FL_calf",
    "RR_hip",
    "RR_thigh",
    "RR_calf",
    "RL_hip",
    "RL_thigh",
    "RL_calf",
)
STATE = (
    "last_shared_integral",
    "last_command_2_integral",
    "last_command_2_integral_2",
    "next_clock",
    "last_shared_integral_2",
    "last_gyro_x_integral",
    "last_shared_integral_3",
)
PERIOD = 0.02  # seconds between calls

_USED = [0, 1, 2, 3, 4, 5, 6, 7, 45, 46, 47]  # the observations that are read
_LOW = [-1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0]
_HIGH = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]


def initial_state():
    """The memory before the first call. Take it anew whenever the motors are enabled."""
    return jnp.zeros(7, jnp.float32)


def step(observation, state):
    """Observations (..., 48) and a state to (actions, the next state), all finite."""
    return step_checked(observation, state)[:2]


def step_checked(observation, state):
    """Return (actions, the next state, ok). Without ok, every action is at rest."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (48,):
        raise ValueError(f"expected shape (..., 48), got {observation.shape}")
    batch = observation.shape[:-1]
    observation = observation.reshape(-1, 48)
    state = jnp.asarray(state, dtype=jnp.float32)
    state = jnp.broadcast_to(state, (*batch, 7)).reshape(-1, 7)

    local_linvel_x = observation[:, 0]
    local_linvel_y = observation[:, 1]
    local_linvel_z = observation[:, 2]
    gyro_x = observation[:, 3]
    gyro_y = observation[:, 4]
    gyro_z = observation[:, 5]
    imu_gx = observation[:, 6]
    imu_gy = observation[:, 7]
    command_0 = observation[:, 45]
    command_1 = observation[:, 46]
    command_2 = observation[:, 47]
    last_shared_integral = state[:, 0]
    last_command_2_integral = state[:, 1]
    last_command_2_integral_2 = state[:, 2]
    next_clock = state[:, 3]
    last_shared_integral_2 = state[:, 4]
    last_gyro_x_integral = state[:, 5]
    last_shared_integral_3 = state[:, 6]

    shared_gap = 0.1307 * imu_gy - 0.0073 * gyro_x + 4.409e-6
    shared_integral = integral(shared_gap, jnp.float32(0.3982), last_shared_integral)
    out = (
        -0.06939 * command_1
        + 0.1086 * imu_gy
        + 0.02539 * gyro_x
        + shared_integral
        - 0.003058
        + 0.1751 * (local_linvel_y - command_1)
    )
    command_2_integral = integral(
        -0.0003661 * command_2 - 0.002331, jnp.float32(0.4714), last_command_2_integral
    )
    twist = -0.2012 * command_2 + 0.2851 * gyro_z + command_2_integral + 0.01179
    shared_sum = out + twist
    command_0_size = jnp.abs(command_0)
    shared_sum_2 = command_0_size + jnp.abs(command_1) + jnp.abs(command_2)
    moving = jnp.minimum(1.0, 10.0 * shared_sum_2)
    width = -0.04639 * moving
    aside = 0.1379 * command_1 + 0.05203 * local_linvel_y
    command_2_integral_2 = integral(
        0.001546 * command_2 + 0.0005125, jnp.float32(0.1664), last_command_2_integral_2
    )
    turn = (
        0.08792 * command_2
        - 0.09175 * gyro_z
        + command_2_integral_2
        - 0.0115
        + 0.03628 * command_2
    )
    swerve = 1.129 * turn
    # A trot. Diagonal legs swing together, on one clock, and all stand still
    # without a command.
    clock = next_clock
    sway = moving * jnp.sin(clock + 1.77)
    front = (aside + swerve) * sway
    fr_hip = shared_sum - width - front
    follow = jnp.full(len(observation), 0.1628, jnp.float32)
    beat = moving * jnp.sin(clock)
    first = fold(beat)
    shared_sum_3 = -0.1597 * imu_gx + 0.02775 * gyro_y - 0.02531
    # Where they land, and how the body is kept level.
    back = (
        0.1673 * command_0
        - 0.1764 * local_linvel_x
        + 0.08725 * gyro_y
        + moving * shared_sum_3
    )
    first_thigh = follow * first + back
    # How far the feet travel.
    ahead = (
        0.2776 * command_0
        + 0.07242
        + (0.07376 * command_0 - 0.1085 * local_linvel_x - 0.09414)
    )
    sweep = moving * jnp.sin(clock + 1.81)
    bend = 0.08687 * beat
    right = (ahead + turn) * sweep + bend
    spread = moving * (0.05018 * command_0 - 0.07403)
    fr_thigh = first_thigh + right + spread
    shared_integral_2 = integral(
        -0.008553 * command_0_size + 0.01108,
        jnp.float32(0.6789),
        last_shared_integral_2,
    )
    shared_sum_4 = (
        -0.005908 * command_0_size
        - 0.2099 * local_linvel_z
        + shared_integral_2
        + 0.04978
    )
    rise = 0.4352 * moving - 0.305 * local_linvel_z + moving * shared_sum_4
    pitch = (
        -0.1614 * command_0
        + 0.111 * local_linvel_x
        + 0.05553 * imu_gx
        - 0.05237
        + 0.04419 * gyro_y
    )
    shared_sum_5 = rise + pitch
    gyro_x_integral = integral(
        0.01102 * gyro_x + 0.0001925, jnp.float32(0.8397), last_gyro_x_integral
    )
    shared_sum_6 = (
        -0.2519 * command_1
        + 0.446 * local_linvel_y
        - 0.0439 * gyro_x
        + gyro_x_integral
        + 0.01665
    )
    roll = 1.636 * imu_gy - 0.05186 * gyro_x + shared_sum_6
    shared_product = command_0 * beat
    shared_sum_7 = (
        -0.02326 * beat - 0.04926 * sweep + 0.03142 * shared_product - 0.001481
    )
    shared_integral_3 = integral(
        shared_sum_7, jnp.float32(0.7379), last_shared_integral_3
    )
    kick = (
        -0.2142 * beat
        + 0.4104 * sweep
        + 0.005892 * shared_product
        + shared_integral_3
        + 0.008851
        + 0.07522 * command_0 * sweep
    )
    fr_calf = shared_sum_5 - roll - first + kick
    fl_hip = shared_sum + width + front
    second = fold(-beat)
    second_thigh = follow * second + back
    left = (ahead - turn) * sweep + bend
    fl_thigh = second_thigh - left + spread
    fl_calf = shared_sum_5 + roll - second - kick
    shared_gap_2 = out - twist
    rear = (aside - swerve) * sway
    rr_hip = shared_gap_2 - width + rear
    rr_thigh = second_thigh - right - spread
    shared_gap_3 = rise - pitch
    rr_calf = shared_gap_3 - roll - second - kick
    rl_hip = shared_gap_2 + width - rear
    rl_thigh = first_thigh + left - spread
    rl_calf = shared_gap_3 + roll - first + kick

    action = jnp.stack(
        [
            fr_hip,
            fr_thigh,
            fr_calf,
            fl_hip,
            fl_thigh,
            fl_calf,
            rr_hip,
            rr_thigh,
            rr_calf,
            rl_hip,
            rl_thigh,
            rl_calf,
        ],
        axis=1,
    )
    next_state = [
        shared_integral,
        command_2_integral,
        command_2_integral_2,
        phase(3.81, clock),
        shared_integral_2,
        gyro_x_integral,
        shared_integral_3,
    ]
    next_state = jnp.stack(
        [jnp.full(len(observation), x, jnp.float32) for x in next_state], axis=1
    )

    sensed = jnp.isfinite(observation[:, _USED]).all(axis=1)
    ok = sensed & ~jnp.isnan(action).any(axis=1) & jnp.isfinite(next_state).all(axis=1)
    action = jnp.clip(action, jnp.float32(_LOW), jnp.float32(_HIGH))
    action = jnp.where(ok[:, None], action, jnp.float32(_REST))
    # A bad reading leaves the memory as it was. Any other fault may lie in it.
    state = jnp.where(sensed[:, None], jnp.float32(0), state)
    state = jnp.where(ok[:, None], next_state, state)
    return action.reshape(*batch, 12), state.reshape(*batch, 7), ok.reshape(batch)


def fold(b):
    # A leg folds while it swings.
    return 0.9255 * jnp.maximum(b, 0.0)


def integral(x, limit, last):
    return jnp.minimum(jnp.maximum(last + PERIOD * x, -abs(limit)), abs(limit))


def phase(hertz, angle):
    return wrap_angle(angle + 6.2831855 * PERIOD * hertz)


def wrap_angle(x):
    rest, turn = jnp.fmod(x, jnp.float32(6.2831855)), jnp.float32(6.2831855)
    return jnp.where(abs(rest) > turn / 2, rest - jnp.sign(rest) * turn, rest)


def self_test():
    """Raise AssertionError if this machine disagrees with the recorded vectors."""
    if initial_state().any():
        raise AssertionError("the state does not start at 0")
    for values, lowest, highest, expected_ok in _VECTORS:
        observation = [0.0] * 48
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
        [-0.1958, 0.03606, 0.1964, 0.1634, -0.3031, -0.1418, 0.3673, 0.0496, -0.2335,
         -0.04242, 0.0971, -0.1139, 0.457, 0.09222, 0.3031, -0.006024, 0.01262,
         -0.2204],
        [0.26331, -0.11827, 0.0089, 0.37296, -0.07374, 0.40926, -0.56122, -0.08349,
         0.22493, -0.43764, -0.12802, 0.31089, -0.11381, 0.45694, 0.09222, 0.78186,
         -0.00586, 0.01264, -0.22147],
        [0.26334, -0.11824, 0.00894, 0.37299, -0.07371, 0.40929, -0.56118, -0.08346,
         0.22496, -0.43761, -0.12799, 0.31092, -0.11378, 0.45697, 0.09225, 0.78189,
         -0.00583, 0.01267, -0.22144],
        True,
    ),
    (
        [72.49, 18.85, -28.11, -13.23, 2.18, 27.59, 20.32, -11.14, 46.67, 25.05, 46.52,
         -6.812, 15.38, -62.43, -14.38, 3.297, -20.38, 42.54],
        [-1.0, -1.0, 0.99999, -1.0, -1.0, -0.20792, -1.0, -1.0, 0.99999, -1.0, -1.0,
         -1.0, -0.39822, 0.47138, -0.16642, -1.33487, 0.67889, -0.83971, 0.73789],
        [-0.99999, -0.99999, 1.0, -0.99999, -0.99999, -0.20782, -0.99999, -0.99999, 1.0,
         -0.99999, -0.99999, -0.99999, -0.39819, 0.47141, -0.16639, -1.33483, 0.67892,
         -0.83968, 0.73792],
        True,
    ),
    (
        [720.8, 607.0, 493.0, -953.7, -946.0, -377.1, -51.09, 819.5, -625.1, 0.0,
         -397.6, 0.0, 0.0, 0.0, -185.5, -411.5, 854.7, 578.0],
        [0.99999, -1.0, -1.0, 0.99999, -1.0, 0.99999, 0.99999, -1.0, -1.0, 0.99999,
         -1.0, 0.99999, 0.39819, 0.00285, -0.0123, -2.80888, -0.67892, 0.83968,
         0.73789],
        [1.0, -0.99999, -0.99999, 1.0, -0.99999, 1.0, 1.0, -0.99999, -0.99999, 1.0,
         -0.99999, 1.0, 0.39822, 0.00288, -0.01227, -2.80881, -0.67889, 0.83971,
         0.73792],
        True,
    ),
    (
        [0.0, 1.389, 0.0, -1.164, -1.167, 2.236, -1.643, 0.3744, -0.02415, 0.0, -0.0142,
         -1.327, -1.185, 1.462, -0.3774, -0.4873, -2.877, -1.168],
        [0.04646, -0.09974, -1.0, 0.0211, -0.03095, 0.74104, -0.26045, 0.06628, 0.08274,
         -0.39492, -0.00251, 0.16727, -0.39822, -0.47141, 0.16639, 0.10136, -0.4871,
         -0.83971, -0.73792],
        [0.04649, -0.09971, -0.99999, 0.02113, -0.03092, 0.74107, -0.26042, 0.06631,
         0.08277, -0.39489, -0.00248, 0.1673, -0.39819, -0.47138, 0.16642, 0.10139,
         -0.48707, -0.83968, -0.73789],
        True,
    ),
    (
        [-514.5, -693.2, -613.3, 59.11, 345.4, -62.88, 942.0, -516.3, 380.8, -751.6,
         132.5, -201.4, 456.9, 799.8, 532.1, 667.4, -925.5, -356.4],
        [-1.0, 0.99999, 0.99999, -1.0, 0.99999, -1.0, 0.99999, 0.99999, 0.99999,
         0.99999, -1.0, -1.0, -0.39822, 0.47138, 0.16639, -1.49209, 0.67889, -0.83971,
         -0.73792],
        [-0.99999, 1.0, 1.0, -0.99999, 1.0, -0.99999, 1.0, 1.0, 1.0, 1.0, -0.99999,
         -0.99999, -0.39819, 0.47141, 0.16642, -1.49193, 0.67892, -0.83968, -0.73789],
        True,
    ),
    (
        [-2.979, 6.012, -2.699, -4.646, -8.127, -4.386, -0.5704, 6.35, 0.0, 0.01518,
         9.272, 0.0, -3.999, 9.123, -2.215, 3.95, 0.0, 9.058],
        [-0.92831, -1.0, -1.0, -1.0, -0.78198, 0.99999, 0.99999, 0.71275, -1.0, 0.99999,
         0.21577, 0.99999, 0.01726, -0.47141, 0.16639, -1.73624, 0.67889, -0.00104,
         0.73789],
        [-0.92826, -0.99999, -0.99999, -0.99999, -0.78195, 1.0, 1.0, 0.71279, -0.99999,
         1.0, 0.2158, 1.0, 0.01729, -0.47138, 0.16642, -1.73621, 0.67892, -0.00101,
         0.73792],
        True,
    ),
    (
        [-0.06774, 0.03062, 0.0, -0.006738, -0.05111, -0.06821, -0.07792, 0.0, 0.0,
         -0.046, 0.04704, 0.09244, -0.05025, 0.01523, 0.01841, 0.0, -0.05538, 0.09055],
        [0.06961, -0.0693, 0.84597, 0.00716, -0.049, -0.09194, 0.19582, 0.06025,
         0.06668, 0.15063, 0.03995, 0.95324, 0.09243, -0.05031, 0.01523, 0.49717,
         0.00021, -0.05539, 0.08961],
        [0.06965, -0.06927, 0.846, 0.00719, -0.04897, -0.09191, 0.19585, 0.06028,
         0.06672, 0.15066, 0.03998, 0.95328, 0.09246, -0.05028, 0.01526, 0.4972,
         0.00024, -0.05536, 0.08964],
        True,
    ),
    (
        [-45.67, -8.911, -19.66, -50.32, 1.173, 0.0, 0.0, 4.994, -99.46, 0.0, 20.08,
         17.75, 0.0, -96.63, 39.3, 62.74, 1.961, -33.21],
        [-1.0, -1.0, 0.99999, -1.0, -1.0, 0.99999, 0.99999, -1.0, -1.0, 0.99999,
         0.99999, 0.99999, 0.39819, -0.00021, -0.16642, 2.07965, 0.67889, 0.83968,
         -0.73792],
        [-0.99999, -0.99999, 1.0, -0.99999, -0.99999, 1.0, 1.0, -0.99999, -0.99999, 1.0,
         1.0, 1.0, 0.39822, -0.00018, -0.16639, 2.07968, 0.67892, 0.83971, -0.73789],
        True,
    ),
    (
        [-2.092, 0.0, -3.12, 8.966, -4.149, -5.08, 1.663, -4.839, -7.702, 4.481, -5.932,
         -6.478, -3.604, 6.337, 0.0, 0.0, 0.0, 0.0],
        [-1.0, -1.0, 0.99999, -1.0, 0.16916, -1.0, -0.30009, 0.99999, 0.99999, -1.0,
         -1.0, -1.0, -0.39822, -0.47141, 0.16639, 0.47876, -0.00111, 0.00196, -0.001],
        [-0.99999, -0.99999, 1.0, -0.99999, 0.1692, -0.99999, -0.30005, 1.0, 1.0,
         -0.99999, -0.99999, -0.99999, -0.39819, -0.47138, 0.16642, 0.47879, -0.00108,
         0.00199, -0.00097],
        True,
    ),
    (
        [2.807, 0.8591, -0.8093, 0.8238, -0.4984, -0.8334, -2.957, -0.07707, -1.74,
         -0.4016, 0.6048, -0.666, -2.162, -1.901, 1.114, -1.043, -0.5451, 0.4623],
        [-0.90233, -0.55292, 0.31303, -1.0, -0.43924, -0.01102, 0.73003, -0.10519,
         -0.22082, 0.62755, -0.21887, -0.89244, -0.39822, -0.47141, -0.16642, 1.59276,
         -0.67892, -0.54493, 0.46064],
        [-0.9023, -0.55289, 0.31306, -0.99999, -0.4392, -0.01099, 0.73006, -0.10515,
         -0.22079, 0.62758, -0.21884, -0.8924, -0.39819, -0.47138, -0.16639, 1.59279,
         -0.67889, -0.5449, 0.46067],
        True,
    ),
    (
        [-0.6858, -0.7056, -1.498, -4.795, -4.309, -3.365, -0.1274, 0.6317, 0.526,
         4.659, 2.432, 4.074, -0.4553, -3.686, -4.281, -1.242, -7.212, -0.7371],
        [-1.0, -0.54002, -1.0, -1.0, -0.53951, 0.54386, 0.94899, 0.0938, 0.99999,
         0.99422, 0.0933, -1.0, 0.39819, -0.45538, -0.16642, 2.48095, -0.67892,
         -0.83971, -0.73665],
        [-0.99999, -0.53998, -0.99999, -0.99999, -0.53948, 0.54389, 0.94903, 0.09383,
         1.0, 0.99425, 0.09333, -0.99999, 0.39822, -0.45535, -0.16639, 2.48098,
         -0.67889, -0.83968, -0.73662],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5,
         -1e-5, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5,
         1.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: aa5e52c58dd4ffeb
