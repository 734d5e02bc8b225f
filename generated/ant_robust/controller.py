"""Controller for ant (spring physics). Call it every 0.05 s.

Equations:
    clock = phase(1.788)  # one turn for each stride
    clock_cos = cos(clock)
    # the law of one side, which the other mirrors half a stride later
    side(sweep, hip_angle, ankle_angle, hip_angle_2, ankle_angle_2, hip_velocity,
            ankle_velocity, hip_velocity_2, ankle_velocity_2, mirrored_torso_quat_x,
            mirrored_torso_quat_z, mirrored_torso_spin_x, mirrored_torso_spin_z):
        hip_drive = (
            -1.222 * sweep
            - 1.308 * hip_angle
            - 0.39 * hip_angle_2
            - 0.16 * hip_velocity
            + 0.032 * ankle_velocity
            - 0.45 * mirrored_torso_quat_z
            - 0.41 * mirrored_torso_spin_x
            - 0.053 * mirrored_torso_spin_z
            + 1.267
        )
        ankle_drive = (
            -0.893 * sweep
            + 0.0621 * torso_velocity_x
            + 0.223 * torso_spin_y
            - 1.184 * ankle_angle
            - 0.055 * ankle_velocity
            + 0.0388 * hip_velocity_2
            + 0.063 * ankle_velocity_2
            + 3.04 * mirrored_torso_quat_x
            + 0.0656 * mirrored_torso_spin_z
        )
        hip_drive_2 = (
            1.612 * sweep
            + 0.696 * torso_quat_w
            + 2.077 * ankle_angle_2
            - 0.06 * hip_velocity_2
            + 0.203 * mirrored_torso_spin_x
            - 0.128 * mirrored_torso_spin_z
        )
        ankle_drive_2 = (
            0.18 * torso_velocity_z
            - 0.947 * hip_angle
            + 0.0283 * hip_velocity
            + 0.0395 * mirrored_torso_spin_z
            + 0.813
        )
        return (
            tanh(hip_drive),
            tanh(ankle_drive),
            tanh(hip_drive_2),
            tanh(ankle_drive_2)
        )
    hip_1, ankle_1, hip_2, ankle_2 = side(
        clock_cos,
        hip_1_angle,
        ankle_1_angle,
        hip_2_angle,
        ankle_2_angle,
        hip_1_velocity,
        ankle_1_velocity,
        hip_2_velocity,
        ankle_2_velocity,
        torso_quat_x,
        torso_quat_z,
        torso_spin_x,
        torso_spin_z
    )
    mirrored_hip_4, ankle_4, mirrored_hip_3, ankle_3 = side(
        -clock_cos,
        -hip_4_angle,
        ankle_4_angle,
        -hip_3_angle,
        ankle_3_angle,
        -hip_4_velocity,
        ankle_4_velocity,
        -hip_3_velocity,
        ankle_3_velocity,
        -torso_quat_x,
        -torso_quat_z,
        -torso_spin_x,
        -torso_spin_z
    )
    hip_4 = -mirrored_hip_4
    hip_3 = -mirrored_hip_3

How to read them:
    Arithmetic is float32, in the order written.
    A reading that is not finite gives every action its rest. So does a reading
        beyond 1e9, and the state stays as it was. A NaN or an overflow in the law
        has the same effect on the actions, but resets the state.

Observations:
    index  name              unit   used
    0      torso_height      m      no
    1      torso_quat_w             yes
    2      torso_quat_x             yes
    3      torso_quat_y             no
    4      torso_quat_z             yes
    5      hip_1_angle       rad    yes
    6      ankle_1_angle     rad    yes
    7      hip_2_angle       rad    yes
    8      ankle_2_angle     rad    yes
    9      hip_3_angle       rad    yes
    10     ankle_3_angle     rad    yes
    11     hip_4_angle       rad    yes
    12     ankle_4_angle     rad    yes
    13     torso_velocity_x  m/s    yes
    14     torso_velocity_y  m/s    no
    15     torso_velocity_z  m/s    yes
    16     torso_spin_x      rad/s  yes
    17     torso_spin_y      rad/s  yes
    18     torso_spin_z      rad/s  yes
    19     hip_1_velocity    rad/s  yes
    20     ankle_1_velocity  rad/s  yes
    21     hip_2_velocity    rad/s  yes
    22     ankle_2_velocity  rad/s  yes
    23     hip_3_velocity    rad/s  yes
    24     ankle_3_velocity  rad/s  yes
    25     hip_4_velocity    rad/s  yes
    26     ankle_4_velocity  rad/s  yes

Actions:
    index  name     range
    0      hip_4    -1 to 1
    1      ankle_4  -1 to 1
    2      hip_1    -1 to 1
    3      ankle_1  -1 to 1
    4      hip_2    -1 to 1
    5      ankle_2  -1 to 1
    6      hip_3    -1 to 1
    7      ankle_3  -1 to 1

Frames, zeros and gears:
    torso_quat_w, torso_quat_x, torso_quat_z: the torso's orientation in the world's
        frame, and (1, 0, 0, 0) when level.
    hip_1_angle, ankle_1_angle, hip_2_angle, ankle_2_angle, hip_3_angle,
        ankle_3_angle, hip_4_angle, ankle_4_angle: relative to the parent link, and
        0 in the model's own pose.
    torso_velocity_x, torso_velocity_z: in the world's frame.
    torso_spin_x, torso_spin_y, torso_spin_z: about the torso's own axis.
    hip_1_velocity, ankle_1_velocity, hip_2_velocity, ankle_2_velocity,
        hip_3_velocity, ankle_3_velocity, hip_4_velocity, ankle_4_velocity: relative
        to the parent link.
    hip_4, ankle_4, hip_1, ankle_1, hip_2, ankle_2, hip_3, ankle_3: 1 gives 150 N m
        at the joint.

Mean return 5172.4 over 100 held-out episodes; the zero-action baseline scores
    999.9.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
Conditions: delay 0 ms to 50 ms; noise 0.01.
It holds up to 55 ms of delay; strength from 0.9x to 1.22x; friction from 0.406x to
    1.62x, each with the other trained conditions at their worst. A factor scales
    all bodies or all motors alike.

Generated by gpcompile from policy sha256:e34381ef12fad0e5; regenerate, do not edit.
"""

import jax.numpy as jnp

CLOCK_FREQUENCY = jnp.float32(1.788)  # Hz
K_SIDE_HIP_DRIVE_SWEEP = 1.222
K_SIDE_HIP_DRIVE_HIP_ANGLE = 1.308  # per rad
K_SIDE_HIP_DRIVE_HIP_ANGLE_2 = 0.39  # per rad
K_SIDE_HIP_DRIVE_HIP_VELOCITY = 0.16  # per rad/s
K_SIDE_HIP_DRIVE_ANKLE_VELOCITY = 0.032  # per rad/s
K_SIDE_HIP_DRIVE_MIRRORED_TORSO_QUAT_Z = 0.45
K_SIDE_HIP_DRIVE_MIRRORED_TORSO_SPIN_X = 0.41  # per rad/s
K_SIDE_HIP_DRIVE_MIRRORED_TORSO_SPIN_Z = 0.053  # per rad/s
SIDE_HIP_DRIVE_OFFSET = 1.267
K_SIDE_ANKLE_DRIVE_SWEEP = 0.893
K_SIDE_ANKLE_DRIVE_TORSO_VELOCITY_X = 0.0621  # per m/s
K_SIDE_ANKLE_DRIVE_TORSO_SPIN_Y = 0.223  # per rad/s
K_SIDE_ANKLE_DRIVE_ANKLE_ANGLE = 1.184  # per rad
K_SIDE_ANKLE_DRIVE_ANKLE_VELOCITY = 0.055  # per rad/s
K_SIDE_ANKLE_DRIVE_HIP_VELOCITY_2 = 0.0388  # per rad/s
K_SIDE_ANKLE_DRIVE_ANKLE_VELOCITY_2 = 0.063  # per rad/s
K_SIDE_ANKLE_DRIVE_MIRRORED_TORSO_QUAT_X = 3.04
K_SIDE_ANKLE_DRIVE_MIRRORED_TORSO_SPIN_Z = 0.0656  # per rad/s
K_SIDE_HIP_DRIVE_2_SWEEP = 1.612
K_SIDE_HIP_DRIVE_2_TORSO_QUAT_W = 0.696
K_SIDE_HIP_DRIVE_2_ANKLE_ANGLE_2 = 2.077  # per rad
K_SIDE_HIP_DRIVE_2_HIP_VELOCITY_2 = 0.06  # per rad/s
K_SIDE_HIP_DRIVE_2_MIRRORED_TORSO_SPIN_X = 0.203  # per rad/s
K_SIDE_HIP_DRIVE_2_MIRRORED_TORSO_SPIN_Z = 0.128  # per rad/s
K_SIDE_ANKLE_DRIVE_2_TORSO_VELOCITY_Z = 0.18  # per m/s
K_SIDE_ANKLE_DRIVE_2_HIP_ANGLE = 0.947  # per rad
K_SIDE_ANKLE_DRIVE_2_HIP_VELOCITY = 0.0283  # per rad/s
K_SIDE_ANKLE_DRIVE_2_MIRRORED_TORSO_SPIN_Z = 0.0395  # per rad/s
SIDE_ANKLE_DRIVE_2_OFFSET = 0.813


def control_law(
    torso_quat_w, torso_quat_x, torso_quat_z, hip_1_angle, ankle_1_angle, hip_2_angle,
    ankle_2_angle, hip_3_angle, ankle_3_angle, hip_4_angle, ankle_4_angle, torso_velocity_x,
    torso_velocity_z, torso_spin_x, torso_spin_y, torso_spin_z, hip_1_velocity, ankle_1_velocity,
    hip_2_velocity, ankle_2_velocity, hip_3_velocity, ankle_3_velocity, hip_4_velocity,
    ankle_4_velocity, state,
):
    """Return the actions before any check or clipping. Call step, which calls this."""
    # one turn for each stride
    clock = phase(CLOCK_FREQUENCY, state, "next_clock", "clock_remainder")

    clock_cos = jnp.cos(clock)
    hip_1, ankle_1, hip_2, ankle_2 = side(
        clock_cos, hip_1_angle, ankle_1_angle, hip_2_angle, ankle_2_angle, hip_1_velocity,
        ankle_1_velocity, hip_2_velocity, ankle_2_velocity, torso_quat_x, torso_quat_z,
        torso_spin_x, torso_spin_z, torso_quat_w, torso_velocity_x, torso_velocity_z, torso_spin_y,
    )
    mirrored_hip_4, ankle_4, mirrored_hip_3, ankle_3 = side(
        -clock_cos, -hip_4_angle, ankle_4_angle, -hip_3_angle, ankle_3_angle, -hip_4_velocity,
        ankle_4_velocity, -hip_3_velocity, ankle_3_velocity, -torso_quat_x, -torso_quat_z,
        -torso_spin_x, -torso_spin_z, torso_quat_w, torso_velocity_x, torso_velocity_z,
        torso_spin_y,
    )
    hip_4 = -mirrored_hip_4
    hip_3 = -mirrored_hip_3

    return [hip_4, ankle_4, hip_1, ankle_1, hip_2, ankle_2, hip_3, ankle_3]


def side(
    sweep, hip_angle, ankle_angle, hip_angle_2, ankle_angle_2, hip_velocity, ankle_velocity,
    hip_velocity_2, ankle_velocity_2, mirrored_torso_quat_x, mirrored_torso_quat_z,
    mirrored_torso_spin_x, mirrored_torso_spin_z, torso_quat_w, torso_velocity_x, torso_velocity_z,
    torso_spin_y,
):
    """the law of one side, which the other mirrors half a stride later"""
    hip_drive = (
        -K_SIDE_HIP_DRIVE_SWEEP * sweep
        - K_SIDE_HIP_DRIVE_HIP_ANGLE * hip_angle
        - K_SIDE_HIP_DRIVE_HIP_ANGLE_2 * hip_angle_2
        - K_SIDE_HIP_DRIVE_HIP_VELOCITY * hip_velocity
        + K_SIDE_HIP_DRIVE_ANKLE_VELOCITY * ankle_velocity
        - K_SIDE_HIP_DRIVE_MIRRORED_TORSO_QUAT_Z * mirrored_torso_quat_z
        - K_SIDE_HIP_DRIVE_MIRRORED_TORSO_SPIN_X * mirrored_torso_spin_x
        - K_SIDE_HIP_DRIVE_MIRRORED_TORSO_SPIN_Z * mirrored_torso_spin_z
        + SIDE_HIP_DRIVE_OFFSET
    )
    ankle_drive = (
        -K_SIDE_ANKLE_DRIVE_SWEEP * sweep
        + K_SIDE_ANKLE_DRIVE_TORSO_VELOCITY_X * torso_velocity_x
        + K_SIDE_ANKLE_DRIVE_TORSO_SPIN_Y * torso_spin_y
        - K_SIDE_ANKLE_DRIVE_ANKLE_ANGLE * ankle_angle
        - K_SIDE_ANKLE_DRIVE_ANKLE_VELOCITY * ankle_velocity
        + K_SIDE_ANKLE_DRIVE_HIP_VELOCITY_2 * hip_velocity_2
        + K_SIDE_ANKLE_DRIVE_ANKLE_VELOCITY_2 * ankle_velocity_2
        + K_SIDE_ANKLE_DRIVE_MIRRORED_TORSO_QUAT_X * mirrored_torso_quat_x
        + K_SIDE_ANKLE_DRIVE_MIRRORED_TORSO_SPIN_Z * mirrored_torso_spin_z
    )
    hip_drive_2 = (
        K_SIDE_HIP_DRIVE_2_SWEEP * sweep
        + K_SIDE_HIP_DRIVE_2_TORSO_QUAT_W * torso_quat_w
        + K_SIDE_HIP_DRIVE_2_ANKLE_ANGLE_2 * ankle_angle_2
        - K_SIDE_HIP_DRIVE_2_HIP_VELOCITY_2 * hip_velocity_2
        + K_SIDE_HIP_DRIVE_2_MIRRORED_TORSO_SPIN_X * mirrored_torso_spin_x
        - K_SIDE_HIP_DRIVE_2_MIRRORED_TORSO_SPIN_Z * mirrored_torso_spin_z
    )
    ankle_drive_2 = (
        K_SIDE_ANKLE_DRIVE_2_TORSO_VELOCITY_Z * torso_velocity_z
        - K_SIDE_ANKLE_DRIVE_2_HIP_ANGLE * hip_angle
        + K_SIDE_ANKLE_DRIVE_2_HIP_VELOCITY * hip_velocity
        + K_SIDE_ANKLE_DRIVE_2_MIRRORED_TORSO_SPIN_Z * mirrored_torso_spin_z
        + SIDE_ANKLE_DRIVE_2_OFFSET
    )
    return (
        jnp.tanh(hip_drive), jnp.tanh(ankle_drive), jnp.tanh(hip_drive_2), jnp.tanh(ankle_drive_2),
    )


OBSERVATIONS = (
    "torso_height", "torso_quat_w", "torso_quat_x", "torso_quat_y", "torso_quat_z", "hip_1_angle",
    "ankle_1_angle", "hip_2_angle", "ankle_2_angle", "hip_3_angle", "ankle_3_angle", "hip_4_angle",
    "ankle_4_angle", "torso_velocity_x", "torso_velocity_y", "torso_velocity_z", "torso_spin_x",
    "torso_spin_y", "torso_spin_z", "hip_1_velocity", "ankle_1_velocity", "hip_2_velocity",
    "ankle_2_velocity", "hip_3_velocity", "ankle_3_velocity", "hip_4_velocity", "ankle_4_velocity",
)
ACTIONS = ("hip_4", "ankle_4", "hip_1", "ankle_1", "hip_2", "ankle_2", "hip_3", "ankle_3")
STATE = ("next_clock", "clock_remainder")
PERIOD = 0.05  # seconds between calls
POLICY_HASH = "e34381ef12fad0e5"

# fmt: off
_USED = [  # the observations that the law reads
    1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26
]
# fmt: on
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]  # the actions after a fault


def initial_state():
    """Return the state for the first call. Take a new one whenever the motors are enabled."""
    return jnp.zeros(len(STATE), jnp.float32)


def step(observation, state):
    """Return (actions, next state) for observations of shape (..., 27). All are finite."""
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
        -0.488, -0.302, -1.43, -0.878, 0.088, -1.43, -1.35, -1.37, -1.32, -1.38, 0.106, -5.57, -3.9,
        -3.76, -2.77, -11.9, -16.4, -13.6, -21.3, -7.09, -20.2, -10.2, -17.7, -13.3
    ])
    high = jnp.float32([
        1.39, 0.256, 1.43, 1.35, 1.57, 1.35, -0.13, 1.42, -0.109, 0.918, 1.64, 8.79, 4.58, 3.54,
        3.27, 11.4, 18.9, 13.0, 20.6, 10.8, 21.3, 11.6, 16.1, 11.4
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
        raise ValueError(f"expected shape (..., 27), got {observation.shape}")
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
        [-2.005, 0.2444, 7.002, -0.05456, 1.006, 2.159, 1.085, -0.9133, -0.04058, -0.8519, -0.3924,
         -3.531, 0.4558, -2.682, 3.084, -1.404, -5.899, -1.553, -5.505, 4.856, 1.86, 0.5961, 1.221,
         2.622, 1.791, 0.8122],
        [-0.94533, -0.09146, -0.30903, 0.29224, 0.43941, 0.61956, 0.57254, 0.10875, -3.11828,
         -2e-5],
        [-0.94529, -0.09142, -0.30899, 0.29227, 0.43945, 0.61959, 0.57258, 0.10878, -3.11825, 2e-5],
        True,
    ),
    (
        [0.4512, -0.7159, -3.935, 0.4713, -1.686, 0.9961, 3.713, 0.9165, 0.09477, 1.928, 3.316,
         -1.568, 0.1067, 2.313, 2.248, 3.918, 3.642, -3.791, -1.597, 1.227, 1.767, -1.05, -1.276,
         1.082, -0.6661, 1.107],
        [-0.99966, -0.79872, -0.65729, 0.00255, 0.99998, 0.56741, 0.55011, 0.98761, 1.0026, -2e-5],
        [-0.99963, -0.79868, -0.65725, 0.00259, 1.0, 0.56744, 0.55014, 0.98764, 1.00263, 2e-5],
        True,
    ),
    (
        [0.4304, 0.2055, -0.1527, 0.2918, -0.1248, 0.7835, 0.9273, -0.2331, 0.5835, 0.05779, 0.1361,
         0.8512, -0.8257, -0.9596, 0.6652, 0.5563, 0.74, 0.9572, 0.5983, -0.07704, 0.5611, -0.7635,
         0.2798, -0.7133, 0.8893, 0.0437],
        [-0.92329, -0.08903, 0.15361, 0.39129, 0.9944, 0.4061, -0.66163, 0.59746, 1.4947, -2e-5],
        [-0.92326, -0.08899, 0.15364, 0.39132, 0.99443, 0.40614, -0.66159, 0.59749, 1.49473, 2e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, 1.49999, 1.49999],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: b4e54e1542c3bcaf
