"""Controller for playground:Go1JoystickFlatTerrain (mjx physics). Call it every 0.02
s.

Equations:
    # A trot. Diagonal legs swing together, on one clock, and all stand still
    # without a command.
    clock = phase(3.522)
    moving = min(
        fixed(1),
        fixed(10) * (abs(command_0) + abs(command_1) + abs(command_2))
    )
    beat = moving * sin(clock)
    sweep = moving * sin(clock + 2)
    sway = moving * sin(clock + 1.8)
    fold(b) = 1.06 * max(b, fixed(0))  # A leg folds while it swings.
    first = fold(beat)
    second = fold(-beat)
    ahead = (  # How far the feet travel.
        0.3 * command_0
        + 0.09
        + (-0.1 * command_0 + 0.045 * local_linvel_x - 0.1)
    )
    aside = 0.14 * command_1 + 0.057 * local_linvel_y
    turn = 0.03 * command_2 + (0.05 * command_2 - 0.026 * gyro_z)
    swerve = 1.5 * turn
    bend = 0.09 * beat
    left = (ahead - turn) * sweep + bend
    right = (ahead + turn) * sweep + bend
    front = (aside + swerve) * sway
    rear = (aside - swerve) * sway
    kick = 0.07 * command_0 * sweep + (0.34 * sweep - 0.1 * beat)
    back = (  # Where they land, and how the body is kept level.
        0.21 * command_0
        - 0.22 * local_linvel_x
        + 0.08 * gyro_y
        + moving * (0.07 * gyro_y - 0.32 * imu_gx - 0.054)
    )
    out = 0.2 * (local_linvel_y - command_1) + (0.02 * gyro_x - 0.026 * command_1)
    twist = 0.3 * gyro_z - 0.19 * command_2 + 0.0055
    pitch = 0.05 * gyro_y + (-0.13 * command_0 + 0.11 * local_linvel_x - 0.08)
    roll = (
        1.7 * imu_gy
        - 0.06 * gyro_x
        + (0.8 * local_linvel_y - 0.5 * command_1 - 0.06 * gyro_x - 0.018)
    )
    rise = (
        0.58 * moving
        - 0.26 * local_linvel_z
        + moving * (-0.2 * local_linvel_z - 0.022 * abs(command_0) + 0.1)
    )
    width = -0.066 * moving
    spread = moving * (0.043 * command_0 - 0.06)
    follow = 0.12
    first_thigh = follow * first + back
    second_thigh = follow * second + back
    FR_hip = out + twist - width - front
    FR_thigh = first_thigh + right + spread
    FR_calf = rise + pitch - roll - first + kick
    FL_hip = out + twist + width + front
    FL_thigh = second_thigh - left + spread
    FL_calf = rise + pitch + roll - second - kick
    RR_hip = out - twist - width + rear
    RR_thigh = second_thigh - right - spread
    RR_calf = rise - pitch - roll - second - kick
    RL_hip = out - twist + width - rear
    RL_thigh = first_thigh + left - spread
    RL_calf = rise - pitch + roll - first + kick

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

Mean return 22.7 over 100 held-out episodes; the zero-action baseline scores 17.5.
Of these episodes, 4 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
It holds up to 4 ms of delay; mass from 0.646x to 1.09x; strength from 0.925x to 1x;
    friction from 0.938x to 2.25x, each with the other trained conditions at their
    worst.

Generated by gpcompile from policy sha256:b7b2938d80bd4c4e; regenerate, do not edit.
"""

import jax.numpy as jnp

CLOCK_FREQUENCY = jnp.float32(3.522)  # Hz
K_MOVING = 10.0
SWEEP_CLOCK_OFFSET = 2.0  # rad
SWAY_CLOCK_OFFSET = 1.8  # rad
K_AHEAD_COMMAND_0 = 0.3
AHEAD_OFFSET = 0.09
K_AHEAD_COMMAND_0_EXTRA = 0.1
K_AHEAD_LOCAL_LINVEL_X = 0.045
AHEAD_COMMAND_0_LOCAL_LINVEL_X_OFFSET = 0.1
K_ASIDE_COMMAND_1 = 0.14
K_ASIDE_LOCAL_LINVEL_Y = 0.057
K_TURN_COMMAND_2 = 0.05
K_TURN_GYRO_Z = 0.026
K_TURN_COMMAND_2_EXTRA = 0.03
K_SWERVE_TURN = 1.5
K_BEND_BEAT = 0.09
K_KICK_SWEEP = 0.34
K_KICK_BEAT = 0.1
K_KICK_COMMAND_0_SWEEP = 0.07
K_BACK_COMMAND_0 = 0.21
K_BACK_LOCAL_LINVEL_X = 0.22
K_BACK_GYRO_Y = 0.08
K_BACK_GYRO_Y_EXTRA = 0.07
K_BACK_IMU_GX = 0.32
BACK_GYRO_Y_IMU_GX_OFFSET = 0.054
K_OUT_GYRO_X = 0.02
K_OUT_COMMAND_1 = 0.026
K_OUT_LOCAL_LINVEL_Y_COMMAND_1 = 0.2
K_TWIST_GYRO_Z = 0.3
K_TWIST_COMMAND_2 = 0.19
TWIST_OFFSET = 0.0055
K_PITCH_COMMAND_0 = 0.13
K_PITCH_LOCAL_LINVEL_X = 0.11
PITCH_OFFSET = 0.08
K_PITCH_GYRO_Y = 0.05
K_ROLL_IMU_GY = 1.7
K_ROLL_GYRO_X = 0.06
K_ROLL_LOCAL_LINVEL_Y = 0.8
K_ROLL_COMMAND_1 = 0.5
ROLL_OFFSET = 0.018
K_RISE_MOVING = 0.58
K_RISE_LOCAL_LINVEL_Z = 0.26
K_RISE_LOCAL_LINVEL_Z_EXTRA = 0.2
K_RISE_ABS_COMMAND_0 = 0.022
RISE_LOCAL_LINVEL_Z_COMMAND_0_OFFSET = 0.1
K_WIDTH_MOVING = 0.066
K_SPREAD_COMMAND_0 = 0.043
SPREAD_COMMAND_0_OFFSET = 0.06
K_FOLD_B = 1.06


def control_law(
    local_linvel_x, local_linvel_y, local_linvel_z, gyro_x, gyro_y, gyro_z, imu_gx, imu_gy,
    command_0, command_1, command_2, state,
):
    """Return the actions before any check or clipping. Call step, which calls this."""
    # A trot. Diagonal legs swing together, on one clock, and all stand still without a
    # command.
    clock = phase(CLOCK_FREQUENCY, state, "next_clock", "clock_remainder")

    moving = jnp.minimum(
        1.0, K_MOVING * (jnp.abs(command_0) + jnp.abs(command_1) + jnp.abs(command_2))
    )
    beat = moving * jnp.sin(clock)
    sweep = moving * jnp.sin(clock + SWEEP_CLOCK_OFFSET)
    sway = moving * jnp.sin(clock + SWAY_CLOCK_OFFSET)
    first = fold(beat)
    second = fold(-beat)

    # How far the feet travel.
    ahead = (
        K_AHEAD_COMMAND_0 * command_0
        + AHEAD_OFFSET
        + (
            -K_AHEAD_COMMAND_0_EXTRA * command_0
            + K_AHEAD_LOCAL_LINVEL_X * local_linvel_x
            - AHEAD_COMMAND_0_LOCAL_LINVEL_X_OFFSET
        )
    )

    aside = K_ASIDE_COMMAND_1 * command_1 + K_ASIDE_LOCAL_LINVEL_Y * local_linvel_y
    turn = (
        K_TURN_COMMAND_2 * command_2 - K_TURN_GYRO_Z * gyro_z + K_TURN_COMMAND_2_EXTRA * command_2
    )
    swerve = K_SWERVE_TURN * turn
    bend = K_BEND_BEAT * beat
    left = (ahead - turn) * sweep + bend
    right = (ahead + turn) * sweep + bend
    front = (aside + swerve) * sway
    rear = (aside - swerve) * sway
    kick = K_KICK_SWEEP * sweep - K_KICK_BEAT * beat + K_KICK_COMMAND_0_SWEEP * command_0 * sweep

    # Where they land, and how the body is kept level.
    back = (
        K_BACK_COMMAND_0 * command_0
        - K_BACK_LOCAL_LINVEL_X * local_linvel_x
        + K_BACK_GYRO_Y * gyro_y
        + moving
        * (K_BACK_GYRO_Y_EXTRA * gyro_y - K_BACK_IMU_GX * imu_gx - BACK_GYRO_Y_IMU_GX_OFFSET)
    )

    out = (
        K_OUT_GYRO_X * gyro_x
        - K_OUT_COMMAND_1 * command_1
        + K_OUT_LOCAL_LINVEL_Y_COMMAND_1 * (local_linvel_y - command_1)
    )
    twist = K_TWIST_GYRO_Z * gyro_z - K_TWIST_COMMAND_2 * command_2 + TWIST_OFFSET
    pitch = (
        -K_PITCH_COMMAND_0 * command_0
        + K_PITCH_LOCAL_LINVEL_X * local_linvel_x
        - PITCH_OFFSET
        + K_PITCH_GYRO_Y * gyro_y
    )
    roll = (
        K_ROLL_IMU_GY * imu_gy
        - K_ROLL_GYRO_X * gyro_x
        + (
            K_ROLL_LOCAL_LINVEL_Y * local_linvel_y
            - K_ROLL_COMMAND_1 * command_1
            - K_ROLL_GYRO_X * gyro_x
            - ROLL_OFFSET
        )
    )
    rise = (
        K_RISE_MOVING * moving
        - K_RISE_LOCAL_LINVEL_Z * local_linvel_z
        + moving
        * (
            -K_RISE_LOCAL_LINVEL_Z_EXTRA * local_linvel_z
            - K_RISE_ABS_COMMAND_0 * jnp.abs(command_0)
            + RISE_LOCAL_LINVEL_Z_COMMAND_0_OFFSET
        )
    )
    width = -K_WIDTH_MOVING * moving
    spread = moving * (K_SPREAD_COMMAND_0 * command_0 - SPREAD_COMMAND_0_OFFSET)
    follow = jnp.float32(0.12)
    first_thigh = follow * first + back
    second_thigh = follow * second + back
    FR_hip = out + twist - width - front
    FR_thigh = first_thigh + right + spread
    FR_calf = rise + pitch - roll - first + kick
    FL_hip = out + twist + width + front
    FL_thigh = second_thigh - left + spread
    FL_calf = rise + pitch + roll - second - kick
    RR_hip = out - twist - width + rear
    RR_thigh = second_thigh - right - spread
    RR_calf = rise - pitch - roll - second - kick
    RL_hip = out - twist + width - rear
    RL_thigh = first_thigh + left - spread
    RL_calf = rise - pitch + roll - first + kick

    return [
        FR_hip, FR_thigh, FR_calf, FL_hip, FL_thigh, FL_calf, RR_hip, RR_thigh, RR_calf, RL_hip,
        RL_thigh, RL_calf,
    ]


def fold(b):
    """A leg folds while it swings."""
    return K_FOLD_B * jnp.maximum(b, 0.0)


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
STATE = ("next_clock", "clock_remainder")
PERIOD = 0.02  # seconds between calls
POLICY_HASH = "b7b2938d80bd4c4e"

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

    # A bad reading leaves the state as it was.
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
        -2.23, -1.13, -1.23, -5.21, -4.23, -2.46, -0.344, -0.341, -2.11, -1.12, -1.69
    ])
    high = jnp.float32([
        2.41, 1.08, 1.21, 5.1, 4.19, 2.49, 0.414, 0.334, 2.11, 1.12, 1.69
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
        [0.07489, -0.2704, 0.206, -0.4555, -0.2419, 0.3586, 0.04544, 0.3086, 0.01075, -0.0879,
         -0.00798, 0.1902, -0.7958],
        [0.17622, -0.14929, 0.16897, -0.03371, -0.20008, 0.6301, -0.1036, -0.06478, 0.02279,
         -0.21227, -0.014, 0.99999, -0.16303, -2e-5],
        [0.17625, -0.14926, 0.169, -0.03368, -0.20005, 0.63013, -0.10357, -0.06475, 0.02282,
         -0.21224, -0.01396, 1.0, -0.163, 2e-5],
        True,
    ),
    (
        [-106.4, 0.0, -556.4, 0.0, 859.2, 334.4, 0.0, 0.0, -403.5, 725.1, 172.6, 0.0, 697.7],
        [-1.0, -1.0, 0.99999, 0.99999, 0.99999, -1.0, -1.0, 0.99999, 0.99999, -1.0, 0.99999, -1.0,
         0.70883, -0.00051],
        [-0.99999, -0.99999, 1.0, 1.0, 1.0, -0.99999, -0.99999, 1.0, 1.0, -0.99999, 1.0, -0.99999,
         0.70919, 0.00051],
        True,
    ),
    (
        [0.0, 2.843, -2.026, -1.255, -1.921, -0.927, -0.1196, 0.1331, -2.414, 0.08953, 2.63, -1.628,
         1.063],
        [-0.27313, -1.0, -0.7299, -0.22497, -0.49343, 0.99999, 0.99999, -0.3363, -1.0, 0.99999,
         -1.0, 0.99999, -0.12243, -2e-5],
        [-0.2731, -0.99999, -0.72987, -0.22493, -0.4934, 1.0, 1.0, -0.33627, -0.99999, 1.0,
         -0.99999, 1.0, -0.1224, 2e-5],
        True,
    ),
    (
        [0.0141, -0.001726, -0.01089, -0.01689, 0.004085, 0.002412, 0.02816, -0.000851, -0.009264,
         -0.001128, 0.01352, -0.01146, -0.009644],
        [0.0187, -0.03665, 0.18153, -0.01227, -0.03091, -0.00673, 0.01127, -0.00247, 0.18382,
         -0.01946, -0.00821, 0.29914, 0.42147, -2e-5],
        [0.01873, -0.03662, 0.18156, -0.01224, -0.03088, -0.0067, 0.0113, -0.00244, 0.18385,
         -0.01943, -0.00818, 0.29917, 0.4215, 2e-5],
        True,
    ),
    (
        [54.96, 11.18, -22.15, 91.01, 18.75, -76.71, -16.66, 56.84, 68.53, 32.29, -70.63, 100.5,
         -81.53],
        [-1.0, 0.99999, -1.0, -1.0, -1.0, 0.99999, 0.99999, -1.0, -1.0, -1.0, 0.99999, 0.99999,
         0.56299, -9e-5],
        [-0.99999, 1.0, -0.99999, -0.99999, -0.99999, 1.0, 1.0, -0.99999, -0.99999, -0.99999, 1.0,
         1.0, 0.56308, 9e-5],
        True,
    ),
    (
        [-0.8807, 2.898, 2.303, 2.121, 0.0, 1.543, 0.0, 0.1579, -0.3018, 0.0, -2.071, 1.703, 1.29],
        [0.99999, 0.38681, -1.0, 0.99999, -0.03483, 0.99999, -0.34145, -0.108, -1.0, -0.13833,
         0.31364, 0.74628, -2.84761, -2e-5],
        [1.0, 0.38684, -0.99999, 1.0, -0.0348, 1.0, -0.34141, -0.10797, -0.99999, -0.13829, 0.31367,
         0.74631, -2.84758, 2e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, 1.5, 1.5],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5,
         1.49999, 1.49999],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: e897a35fd57ffba5
