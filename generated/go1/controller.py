"""Controller for playground:Go1JoystickFlatTerrain (mjx physics). Call it every 0.02
s.

Equations:
    # A leg folds while it swings.
    fold(b) = 0.93 * max(b, 0)
    shared_integral = integral(0.13 * imu_gy - 0.007 * gyro_x, 0.4)
    out = (
        -0.07 * command_1
        + shared_integral
        + 0.025 * gyro_x
        + 0.11 * imu_gy
        + 0.18 * (local_linvel_y - command_1)
    )
    command_2_integral = integral(-0.00037 * command_2 - 0.0023, 0.47)
    twist = 0.29 * gyro_z - 0.2 * command_2 + command_2_integral + 0.012
    shared_sum = out + twist
    command_0_size = abs(command_0)
    shared_sum_2 = command_0_size + abs(command_1) + abs(command_2)
    moving = min(1, 10 * shared_sum_2)
    width = -0.046 * moving
    aside = 0.14 * command_1 + 0.05 * local_linvel_y
    turn = -0.09 * gyro_z + 0.09 * command_2 - 0.012 + 0.036 * command_2
    swerve = 1.1 * turn
    # A trot. Diagonal legs swing together, on one clock, and all stand still
    # without a command.
    clock = phase(3.81)
    sweep = moving * sin(clock + 1.8)
    front = (aside + swerve) * sweep
    fr_hip = shared_sum - width - front
    follow = 0.16
    beat = moving * sin(clock)
    first = fold(beat)
    shared_sum_3 = 0.028 * gyro_y - 0.16 * imu_gx - 0.025
    # Where they land, and how the body is kept level.
    back = (
        0.17 * command_0
        - 0.18 * local_linvel_x
        + 0.09 * gyro_y
        + moving * shared_sum_3
    )
    first_thigh = follow * first + back
    # How far the feet travel.
    ahead = (
        0.28 * command_0
        + 0.07
        + (-0.11 * local_linvel_x + 0.074 * command_0 - 0.09)
    )
    bend = 0.09 * beat
    right = (ahead + turn) * sweep + bend
    spread = moving * (0.05 * command_0 - 0.074)
    fr_thigh = first_thigh + right + spread
    shared_integral_2 = integral(-0.0086 * command_0_size + 0.011, 0.7)
    shared_sum_4 = shared_integral_2 - 0.2 * local_linvel_z + 0.05
    rise = 0.44 * moving - 0.3 * local_linvel_z + moving * shared_sum_4
    pitch = -0.16 * command_0 + 0.11 * local_linvel_x - 0.05 + 0.044 * gyro_y
    shared_sum_5 = rise + pitch
    shared_sum_6 = 0.45 * local_linvel_y - 0.25 * command_1 - 0.044 * gyro_x + 0.017
    roll = 1.6 * imu_gy - 0.05 * gyro_x + shared_sum_6
    shared_integral_3 = integral(-0.0015, 0.74)
    kick = (
        0.41 * sweep
        - 0.21 * beat
        + shared_integral_3
        + 0.009
        + 0.075 * command_0 * sweep
    )
    fr_calf = shared_sum_5 - roll - first + kick
    fl_hip = shared_sum + width + front
    second = fold(-beat)
    second_thigh = follow * second + back
    left = (ahead - turn) * sweep + bend
    fl_thigh = second_thigh - left + spread
    fl_calf = shared_sum_5 + roll - second - kick
    shared_sum_7 = out - twist
    rear = (aside - swerve) * sweep
    rr_hip = shared_sum_7 - width + rear
    rr_thigh = second_thigh - right - spread
    shared_sum_8 = rise - pitch
    rr_calf = shared_sum_8 - roll - second - kick
    rl_hip = shared_sum_7 + width - rear
    rl_thigh = first_thigh + left - spread
    rl_calf = shared_sum_8 + roll - first + kick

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
    index  name                 unit   used  stands for
    0      local_linvel_x              yes
    1      local_linvel_y              yes
    2      local_linvel_z              yes
    3      gyro_x                      yes
    4      gyro_y                      yes
    5      gyro_z                      yes
    6      imu_gx                      yes
    7      imu_gy                      yes
    8      imu_gz                      no
    9      fr_hip_joint_qpos    rad    no    'FR_hip_joint_qpos'
    10     fr_thigh_joint_qpos  rad    no    'FR_thigh_joint_qpos'
    11     fr_calf_joint_qpos   rad    no    'FR_calf_joint_qpos'
    12     fl_hip_joint_qpos    rad    no    'FL_hip_joint_qpos'
    13     fl_thigh_joint_qpos  rad    no    'FL_thigh_joint_qpos'
    14     fl_calf_joint_qpos   rad    no    'FL_calf_joint_qpos'
    15     rr_hip_joint_qpos    rad    no    'RR_hip_joint_qpos'
    16     rr_thigh_joint_qpos  rad    no    'RR_thigh_joint_qpos'
    17     rr_calf_joint_qpos   rad    no    'RR_calf_joint_qpos'
    18     rl_hip_joint_qpos    rad    no    'RL_hip_joint_qpos'
    19     rl_thigh_joint_qpos  rad    no    'RL_thigh_joint_qpos'
    20     rl_calf_joint_qpos   rad    no    'RL_calf_joint_qpos'
    21     fr_hip_joint_qvel    rad/s  no    'FR_hip_joint_qvel'
    22     fr_thigh_joint_qvel  rad/s  no    'FR_thigh_joint_qvel'
    23     fr_calf_joint_qvel   rad/s  no    'FR_calf_joint_qvel'
    24     fl_hip_joint_qvel    rad/s  no    'FL_hip_joint_qvel'
    25     fl_thigh_joint_qvel  rad/s  no    'FL_thigh_joint_qvel'
    26     fl_calf_joint_qvel   rad/s  no    'FL_calf_joint_qvel'
    27     rr_hip_joint_qvel    rad/s  no    'RR_hip_joint_qvel'
    28     rr_thigh_joint_qvel  rad/s  no    'RR_thigh_joint_qvel'
    29     rr_calf_joint_qvel   rad/s  no    'RR_calf_joint_qvel'
    30     rl_hip_joint_qvel    rad/s  no    'RL_hip_joint_qvel'
    31     rl_thigh_joint_qvel  rad/s  no    'RL_thigh_joint_qvel'
    32     rl_calf_joint_qvel   rad/s  no    'RL_calf_joint_qvel'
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

Frames, zeros and gears:
    local_linvel_x, local_linvel_y, local_linvel_z: as MuJoCo's velocimeter sensor
        reads it.
    gyro_x, gyro_y, gyro_z: as MuJoCo's gyro sensor reads it.
    imu_gx, imu_gy: the direction of gravity along its own axis.
    fr_hip, fr_thigh, fr_calf, fl_hip, fl_thigh, fl_calf, rr_hip, rr_thigh, rr_calf,
        rl_hip, rl_thigh, rl_calf: sets a ctrl whose unit is 1 rad.

Observations that drive each action:
    fr_hip: local_linvel_y, gyro_x, gyro_z, imu_gy, command_0, command_1, command_2
    fr_thigh: local_linvel_x, gyro_y, gyro_z, imu_gx, command_0, command_1,
        command_2
    fr_calf: local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, imu_gy,
        command_0, command_1, command_2
    fl_hip: local_linvel_y, gyro_x, gyro_z, imu_gy, command_0, command_1, command_2
    fl_thigh: local_linvel_x, gyro_y, gyro_z, imu_gx, command_0, command_1,
        command_2
    fl_calf: local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, imu_gy,
        command_0, command_1, command_2
    rr_hip: local_linvel_y, gyro_x, gyro_z, imu_gy, command_0, command_1, command_2
    rr_thigh: local_linvel_x, gyro_y, gyro_z, imu_gx, command_0, command_1,
        command_2
    rr_calf: local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, imu_gy,
        command_0, command_1, command_2
    rl_hip: local_linvel_y, gyro_x, gyro_z, imu_gy, command_0, command_1, command_2
    rl_thigh: local_linvel_x, gyro_y, gyro_z, imu_gx, command_0, command_1,
        command_2
    rl_calf: local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, imu_gy,
        command_0, command_1, command_2

From the reading x, the task computes: FR_hip_joint_qpos = x -0.1;
FR_thigh_joint_qpos = x -0.9; FR_calf_joint_qpos = x +1.8; FL_hip_joint_qpos = x
+0.1; FL_thigh_joint_qpos = x -0.9; FL_calf_joint_qpos = x +1.8; RR_hip_joint_qpos =
x -0.1; RR_thigh_joint_qpos = x -0.9; RR_calf_joint_qpos = x +1.8; RL_hip_joint_qpos
= x +0.1; RL_thigh_joint_qpos = x -0.9; RL_calf_joint_qpos = x +1.8.
From the action x, the task sets each motor's ctrl: FR_hip = 0.5 x +0.1; FR_thigh =
0.5 x +0.9; FR_calf = 0.5 x -1.8; FL_hip = 0.5 x -0.1; FL_thigh = 0.5 x +0.9;
FL_calf = 0.5 x -1.8; RR_hip = 0.5 x +0.1; RR_thigh = 0.5 x +0.9; RR_calf = 0.5 x
-1.8; RL_hip = 0.5 x -0.1; RL_thigh = 0.5 x +0.9; RL_calf = 0.5 x -1.8.

Mean return 22.5 over 100 fresh episodes; doing nothing scores 17.5.
Median 23.3, standard deviation 5.9, worst 0.1, best 31.3.
Of these episodes, 5 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
FR_hip is at a limit in 0% of steps, and moves by 0.0621 a step.
FR_thigh is at a limit in 0% of steps, and moves by 0.0938 a step.
FR_calf is at a limit in 13% of steps, and moves by 0.268 a step.
FL_hip is at a limit in 0% of steps, and moves by 0.0621 a step.
FL_thigh is at a limit in 0% of steps, and moves by 0.0935 a step.
FL_calf is at a limit in 14% of steps, and moves by 0.259 a step.
RR_hip is at a limit in 0% of steps, and moves by 0.0617 a step.
RR_thigh is at a limit in 0% of steps, and moves by 0.094 a step.
RR_calf is at a limit in 18% of steps, and moves by 0.248 a step.
RL_hip is at a limit in 0% of steps, and moves by 0.0636 a step.
RL_thigh is at a limit in 0% of steps, and moves by 0.0919 a step.
RL_calf is at a limit in 19% of steps, and moves by 0.246 a step.
It holds up to 8 ms of delay; mass from 0.583x to 1.16x; strength from 0.875x to
    1.22x; friction from 0.75x to 2.5x. Past that, it loses a fifth of its lead over
    doing nothing.

What it has read, which in_envelope goes by:
    observation     visited          return if stuck at its mean
    local_linvel_x  -1.63 to 1.77    6.943
    local_linvel_y  -1.5 to 1.55     16.49
    local_linvel_z  -0.682 to 1.86   21.79
    gyro_x          -7.96 to 8.25    22.06
    gyro_y          -5.6 to 5.33     20.17
    gyro_z          -3.49 to 5.22    9.873
    imu_gx          -0.96 to 0.85    21.75
    imu_gy          -0.987 to 1.04   21.76
    command_0       -1.5 to 1.5      16.02
    command_1       -0.798 to 0.799  20.09
    command_2       -1.2 to 1.2      20.77

Generated by gpcompile from policy sha256:0ea33c1dfddb8ea9; regenerate, do not edit.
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
    "next_clock",
    "last_shared_integral_2",
    "last_shared_integral_3",
)
PERIOD = 0.02  # seconds between calls
POLICY_HASH = "0ea33c1dfddb8ea9"

_USED = [0, 1, 2, 3, 4, 5, 6, 7, 45, 46, 47]  # the observations that are read
_LOW = [-1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0]
_HIGH = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]


def initial_state():
    """The memory before the first call. Take it anew whenever the motors are enabled."""
    return jnp.zeros(5, jnp.float32)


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
    state = jnp.broadcast_to(state, (*batch, 5)).reshape(-1, 5)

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
    next_clock = state[:, 2]
    last_shared_integral_2 = state[:, 3]
    last_shared_integral_3 = state[:, 4]

    shared_integral = integral(
        0.13 * imu_gy - 0.007 * gyro_x, jnp.float32(0.4), last_shared_integral
    )
    out = (
        -0.07 * command_1
        + shared_integral
        + 0.025 * gyro_x
        + 0.11 * imu_gy
        + 0.18 * (local_linvel_y - command_1)
    )
    command_2_integral = integral(
        -0.00037 * command_2 - 0.0023, jnp.float32(0.47), last_command_2_integral
    )
    twist = 0.29 * gyro_z - 0.2 * command_2 + command_2_integral + 0.012
    shared_sum = out + twist
    command_0_size = jnp.abs(command_0)
    shared_sum_2 = command_0_size + jnp.abs(command_1) + jnp.abs(command_2)
    moving = jnp.minimum(1.0, 10.0 * shared_sum_2)
    width = -0.046 * moving
    aside = 0.14 * command_1 + 0.05 * local_linvel_y
    turn = -0.09 * gyro_z + 0.09 * command_2 - 0.012 + 0.036 * command_2
    swerve = 1.1 * turn
    # A trot. Diagonal legs swing together, on one clock, and all stand still
    # without a command.
    clock = next_clock
    sweep = moving * jnp.sin(clock + 1.8)
    front = (aside + swerve) * sweep
    fr_hip = shared_sum - width - front
    follow = jnp.full(len(observation), 0.16, jnp.float32)
    beat = moving * jnp.sin(clock)
    first = fold(beat)
    shared_sum_3 = 0.028 * gyro_y - 0.16 * imu_gx - 0.025
    # Where they land, and how the body is kept level.
    back = (
        0.17 * command_0 - 0.18 * local_linvel_x + 0.09 * gyro_y + moving * shared_sum_3
    )
    first_thigh = follow * first + back
    # How far the feet travel.
    ahead = (
        0.28 * command_0 + 0.07 + (-0.11 * local_linvel_x + 0.074 * command_0 - 0.09)
    )
    bend = 0.09 * beat
    right = (ahead + turn) * sweep + bend
    spread = moving * (0.05 * command_0 - 0.074)
    fr_thigh = first_thigh + right + spread
    shared_integral_2 = integral(
        -0.0086 * command_0_size + 0.011, jnp.float32(0.7), last_shared_integral_2
    )
    shared_sum_4 = shared_integral_2 - 0.2 * local_linvel_z + 0.05
    rise = 0.44 * moving - 0.3 * local_linvel_z + moving * shared_sum_4
    pitch = -0.16 * command_0 + 0.11 * local_linvel_x - 0.05 + 0.044 * gyro_y
    shared_sum_5 = rise + pitch
    shared_sum_6 = 0.45 * local_linvel_y - 0.25 * command_1 - 0.044 * gyro_x + 0.017
    roll = 1.6 * imu_gy - 0.05 * gyro_x + shared_sum_6
    shared_integral_3 = integral(
        jnp.float32(-0.0015), jnp.float32(0.74), last_shared_integral_3
    )
    kick = (
        0.41 * sweep
        - 0.21 * beat
        + shared_integral_3
        + 0.009
        + 0.075 * command_0 * sweep
    )
    fr_calf = shared_sum_5 - roll - first + kick
    fl_hip = shared_sum + width + front
    second = fold(-beat)
    second_thigh = follow * second + back
    left = (ahead - turn) * sweep + bend
    fl_thigh = second_thigh - left + spread
    fl_calf = shared_sum_5 + roll - second - kick
    shared_sum_7 = out - twist
    rear = (aside - swerve) * sweep
    rr_hip = shared_sum_7 - width + rear
    rr_thigh = second_thigh - right - spread
    shared_sum_8 = rise - pitch
    rr_calf = shared_sum_8 - roll - second - kick
    rl_hip = shared_sum_7 + width - rear
    rl_thigh = first_thigh + left - spread
    rl_calf = shared_sum_8 + roll - first + kick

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
        phase(3.81, clock),
        shared_integral_2,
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
    return action.reshape(*batch, 12), state.reshape(*batch, 5), ok.reshape(batch)


def step_named(state, /, **readings):
    """Return (a dict of actions, the next state, ok), with each signal by its name."""
    action, state, ok = step_checked(_as_array(readings), state)
    return _by_name(action), state, ok


def in_envelope(observation):
    """Whether the used observations are near those that the policy was tested on."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (48,):
        raise ValueError(f"expected shape (..., 48), got {observation.shape}")
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        -2.32, -2.12, -1.2, -11.3, -7.8, -5.24, -1.33, -1.4, -2.11, -1.12, -1.69
    ])
    high = jnp.float32([
        2.46, 2.17, 2.38, 11.6, 7.53, 6.97, 1.22, 1.45, 2.11, 1.12, 1.69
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


def fold(b):
    # A leg folds while it swings.
    return 0.93 * jnp.maximum(b, 0.0)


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
        [-0.1438, 0.2625, -0.01914, -0.1032, -0.2149, 0.2617, 0.2768, -0.1286, -0.00201,
         -0.04797, -0.03871, -0.1382, -0.07028, 0.3373, -0.04031, -0.3079],
        [-0.00143, -0.09015, 0.05531, -0.13999, -0.17933, 0.33811, -0.04245, 0.01262,
         0.5859, -0.2002, 0.1018, 0.10733, -0.13853, -0.07034, 0.81606, -0.04011,
         -0.30795],
        [-0.0014, -0.09012, 0.05535, -0.13996, -0.1793, 0.33814, -0.04242, 0.01265,
         0.58593, -0.20017, 0.10183, 0.10737, -0.1385, -0.07031, 0.81609, -0.04008,
         -0.30791],
        True,
    ),
    (
        [-10.38, -4.96, -0.8127, 5.495, -1.091, 5.431, -6.455, 0.1461, -7.813, -0.1565,
         -1.481, -1.173, 3.84, 5.249, 3.19, -2.838],
        [0.99999, -0.73872, 0.99999, 0.49576, 0.99999, -0.97884, -1.0, 0.99999, 0.99999,
         -1.0, 0.99999, -1.0, -0.40002, 0.46998, -0.55542, 0.69998, -0.74002],
        [1.0, -0.73868, 1.0, 0.4958, 1.0, -0.97879, -0.99999, 1.0, 1.0, -0.99999, 1.0,
         -0.99999, -0.39999, 0.47001, -0.55539, 0.70001, -0.73999],
        True,
    ),
    (
        [-1.797, 12.23, -0.8143, -11.19, -12.88, -15.49, -2.321, 3.691, -9.307, 15.56,
         9.158, -0.008866, -2.244, 1.942, 8.365, 3.732],
        [-1.0, -1.0, -1.0, -1.0, -1.0, 0.99999, 0.99999, -1.0, -1.0, 0.99999, 0.99999,
         0.99999, 0.00228, -0.47001, 2.42076, 0.69998, 0.73999],
        [-0.99999, -0.99999, -0.99999, -0.99999, -0.99999, 1.0, 1.0, -0.99999, -0.99999,
         1.0, 1.0, 1.0, 0.00231, -0.46998, 2.42079, 0.70001, 0.74002],
        True,
    ),
    (
        [1.333, 0.6845, 3.526, -3.386, 2.563, 0.9113, 3.167, 0.8183, 1.322, -2.151,
         -3.322, 1.656, 0.1062, -0.01185, -0.06019, 1.345],
        [0.99999, -0.45973, -1.0, 0.99999, -1.0, -0.10467, 0.3554, -0.02751, -1.0,
         -0.3165, 0.55713, 0.99999, 0.39999, 0.10616, 0.46691, -0.06021, 0.73999],
        [1.0, -0.4597, -0.99999, 1.0, -0.99999, -0.10464, 0.35543, -0.02748, -0.99999,
         -0.31646, 0.55716, 1.0, 0.40002, 0.10619, 0.46694, -0.06018, 0.74002],
        True,
    ),
    (
        [2.205, 2.608, -0.9706, -4.612, 8.336, -2.193, -5.745, -2.189, 8.721, -3.641,
         1.409, -4.542, 6.323, -6.513, -5.56, 2.424],
        [0.21396, 0.99999, 0.99999, 0.16167, 0.91817, -1.0, 0.32682, -0.53174, 0.00656,
         0.99999, 0.99999, 0.99999, -0.40002, 0.46998, 0.24895, -0.70001, 0.73999],
        [0.21399, 1.0, 1.0, 0.1617, 0.91821, -0.99999, 0.32685, -0.5317, 0.00661, 1.0,
         1.0, 1.0, -0.39999, 0.47001, 0.24898, -0.69998, 0.74002],
        True,
    ),
    (
        [33.65, -18.92, 35.39, -43.26, 22.25, 19.24, 128.7, -46.3, -98.0, 17.79, -100.0,
         -80.1, -0.4564, 76.87, 41.73, -83.51],
        [0.99999, -1.0, 0.99999, 0.99999, -1.0, -1.0, -1.0, -1.0, 0.99999, -1.0, -1.0,
         -1.0, -0.40002, -0.45572, 1.95053, 0.69998, -0.74002],
        [1.0, -0.99999, 1.0, 1.0, -0.99999, -0.99999, -0.99999, -0.99999, 1.0, -0.99999,
         -0.99999, -0.99999, -0.39999, -0.45569, 1.95058, 0.70001, -0.73999],
        True,
    ),
    (
        [-22.15, 39.5, 26.82, 90.58, 0.0, -70.4, -82.86, 61.93, 56.82, -17.73, 49.52,
         -18.3, -82.25, 10.12, 0.0, -49.42],
        [-1.0, 0.99999, -1.0, -1.0, 0.99999, 0.99999, 0.99999, 0.99999, -1.0, 0.99999,
         0.99999, 0.99999, -0.40002, -0.47001, -1.96761, -0.00957, -0.74002],
        [-0.99999, 1.0, -0.99999, -0.99999, 1.0, 1.0, 1.0, 1.0, -0.99999, 1.0, 1.0, 1.0,
         -0.39999, -0.46998, -1.96758, -0.00954, -0.73999],
        True,
    ),
    (
        [0.01387, -0.03046, 0.01695, 0.005519, 0.008498, -0.01606, 0.009314, 0.006182,
         0.009517, 0.01209, 0.008048, -0.0002127, -0.02252, -0.02667, 0.02627, 0.01916],
        [-0.00809, -0.03848, 0.23689, -0.04137, -0.02533, -0.04937, 0.02567, 0.02382,
         0.03059, -0.00781, 0.01067, 0.35542, -0.00021, -0.02258, 0.45209, 0.02647,
         0.01911],
        [-0.00806, -0.03844, 0.23692, -0.04134, -0.0253, -0.04934, 0.0257, 0.02385,
         0.03062, -0.00778, 0.01071, 0.35545, -0.00018, -0.02255, 0.45212, 0.0265,
         0.01915],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5, 1.5, 1.5, 1.5],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5,
         -1e-5, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5,
         1.50001, 1.50001, 1.50001, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 4156a0350e306d3d
