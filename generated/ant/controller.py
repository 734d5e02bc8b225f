"""Controller for ant (spring physics). Call it every 0.05 s.

Equations:
    clock = phase(1.978)  # one turn for each stride
    clock_sin = sin(clock)
    clock_cos = cos(clock)
    # the law of one side, which the other mirrors half a stride later
    side(beat, sweep, ankle_angle, hip_angle_2, ankle_angle_2, hip_velocity,
            hip_velocity_2, mirrored_torso_quat_x, mirrored_torso_quat_z,
            mirrored_torso_spin_x, mirrored_torso_spin_z):
        hip_drive = (
            2.675 * beat
            + 1.216 * sweep
            - 5.6 * torso_quat_y
            - 0.61 * torso_velocity_z
            - 0.0185 * hip_velocity
            - 0.64 * mirrored_torso_quat_z
            - 0.14 * mirrored_torso_spin_x
        )
        ankle_drive = (
            2.286 * beat
            + 0.155 * torso_velocity_x
            - 0.134 * torso_velocity_z
            + 0.255 * torso_spin_y
            - 5.39 * ankle_angle
            + 0.452 * hip_angle_2
            + 1.83 * ankle_angle_2
            + 0.1138 * hip_velocity
            + 0.064 * hip_velocity_2
            + 15.4 * mirrored_torso_quat_x
            + 0.35 * mirrored_torso_spin_z
        )
        hip_drive_2 = (
            -2.98 * beat
            - 1.757 * sweep
            + 1.65 * torso_height
            - 0.54 * ankle_angle
            - 0.056 * hip_velocity_2
        )
        ankle_drive_2 = (
            0.71 * beat
            + 0.808 * sweep
            - 15.44 * torso_quat_w
            - 9.3 * torso_quat_y
            + 0.55 * torso_velocity_z
            - 3.32 * ankle_angle_2
            + 14.94
        )
        return (
            tanh(hip_drive),
            tanh(ankle_drive),
            tanh(hip_drive_2),
            tanh(ankle_drive_2)
        )
    hip_1, ankle_1, hip_2, ankle_2 = side(
        clock_sin,
        clock_cos,
        ankle_1_angle,
        hip_2_angle,
        ankle_2_angle,
        hip_1_velocity,
        hip_2_velocity,
        torso_quat_x,
        torso_quat_z,
        torso_spin_x,
        torso_spin_z
    )
    mirrored_hip_4, ankle_4, mirrored_hip_3, ankle_3 = side(
        -clock_sin,
        -clock_cos,
        ankle_4_angle,
        -hip_3_angle,
        ankle_3_angle,
        -hip_4_velocity,
        -hip_3_velocity,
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
    0      torso_height      m      yes
    1      torso_quat_w             yes
    2      torso_quat_x             yes
    3      torso_quat_y             yes
    4      torso_quat_z             yes
    5      hip_1_angle       rad    no
    6      ankle_1_angle     rad    yes
    7      hip_2_angle       rad    yes
    8      ankle_2_angle     rad    yes
    9      hip_3_angle       rad    yes
    10     ankle_3_angle     rad    yes
    11     hip_4_angle       rad    no
    12     ankle_4_angle     rad    yes
    13     torso_velocity_x  m/s    yes
    14     torso_velocity_y  m/s    no
    15     torso_velocity_z  m/s    yes
    16     torso_spin_x      rad/s  yes
    17     torso_spin_y      rad/s  yes
    18     torso_spin_z      rad/s  yes
    19     hip_1_velocity    rad/s  yes
    20     ankle_1_velocity  rad/s  no
    21     hip_2_velocity    rad/s  yes
    22     ankle_2_velocity  rad/s  no
    23     hip_3_velocity    rad/s  yes
    24     ankle_3_velocity  rad/s  no
    25     hip_4_velocity    rad/s  yes
    26     ankle_4_velocity  rad/s  no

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
    torso_height: upwards in the world's frame.
    torso_quat_w, torso_quat_x, torso_quat_y, torso_quat_z: the torso's orientation
        in the world's frame, and (1, 0, 0, 0) when level.
    ankle_1_angle, hip_2_angle, ankle_2_angle, hip_3_angle, ankle_3_angle,
        ankle_4_angle: relative to the parent link, and 0 in the model's own pose.
    torso_velocity_x, torso_velocity_z: in the world's frame.
    torso_spin_x, torso_spin_y, torso_spin_z: about the torso's own axis.
    hip_1_velocity, hip_2_velocity, hip_3_velocity, hip_4_velocity: relative to the
        parent link.
    hip_4, ankle_4, hip_1, ankle_1, hip_2, ankle_2, hip_3, ankle_3: 1 gives 150 N m
        at the joint.

Mean return 7892.0 over 100 held-out episodes; the zero-action baseline scores
    999.9.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
It holds up to 10 ms of delay; strength from 0.975x to 1.22x; friction from 0.438x
    to 1.25x, each with the other trained conditions at their worst. A factor scales
    all bodies or all motors alike.

Generated by gpcompile from policy sha256:656d55358f4cffc4; regenerate, do not edit.
"""

import jax.numpy as jnp

CLOCK_FREQUENCY = jnp.float32(1.978)  # Hz
K_SIDE_HIP_DRIVE_BEAT = 2.675
K_SIDE_HIP_DRIVE_SWEEP = 1.216
K_SIDE_HIP_DRIVE_TORSO_QUAT_Y = 5.6
K_SIDE_HIP_DRIVE_TORSO_VELOCITY_Z = 0.61  # per m/s
K_SIDE_HIP_DRIVE_HIP_VELOCITY = 0.0185  # per rad/s
K_SIDE_HIP_DRIVE_MIRRORED_TORSO_QUAT_Z = 0.64
K_SIDE_HIP_DRIVE_MIRRORED_TORSO_SPIN_X = 0.14  # per rad/s
K_SIDE_ANKLE_DRIVE_BEAT = 2.286
K_SIDE_ANKLE_DRIVE_TORSO_VELOCITY_X = 0.155  # per m/s
K_SIDE_ANKLE_DRIVE_TORSO_VELOCITY_Z = 0.134  # per m/s
K_SIDE_ANKLE_DRIVE_TORSO_SPIN_Y = 0.255  # per rad/s
K_SIDE_ANKLE_DRIVE_ANKLE_ANGLE = 5.39  # per rad
K_SIDE_ANKLE_DRIVE_HIP_ANGLE_2 = 0.452  # per rad
K_SIDE_ANKLE_DRIVE_ANKLE_ANGLE_2 = 1.83  # per rad
K_SIDE_ANKLE_DRIVE_HIP_VELOCITY = 0.1138  # per rad/s
K_SIDE_ANKLE_DRIVE_HIP_VELOCITY_2 = 0.064  # per rad/s
K_SIDE_ANKLE_DRIVE_MIRRORED_TORSO_QUAT_X = 15.4
K_SIDE_ANKLE_DRIVE_MIRRORED_TORSO_SPIN_Z = 0.35  # per rad/s
K_SIDE_HIP_DRIVE_2_BEAT = 2.98
K_SIDE_HIP_DRIVE_2_SWEEP = 1.757
K_SIDE_HIP_DRIVE_2_TORSO_HEIGHT = 1.65  # per m
K_SIDE_HIP_DRIVE_2_ANKLE_ANGLE = 0.54  # per rad
K_SIDE_HIP_DRIVE_2_HIP_VELOCITY_2 = 0.056  # per rad/s
K_SIDE_ANKLE_DRIVE_2_BEAT = 0.71
K_SIDE_ANKLE_DRIVE_2_SWEEP = 0.808
K_SIDE_ANKLE_DRIVE_2_TORSO_QUAT_W = 15.44
K_SIDE_ANKLE_DRIVE_2_TORSO_QUAT_Y = 9.3
K_SIDE_ANKLE_DRIVE_2_TORSO_VELOCITY_Z = 0.55  # per m/s
K_SIDE_ANKLE_DRIVE_2_ANKLE_ANGLE_2 = 3.32  # per rad
SIDE_ANKLE_DRIVE_2_OFFSET = 14.94


def control_law(
    torso_height, torso_quat_w, torso_quat_x, torso_quat_y, torso_quat_z, ankle_1_angle,
    hip_2_angle, ankle_2_angle, hip_3_angle, ankle_3_angle, ankle_4_angle, torso_velocity_x,
    torso_velocity_z, torso_spin_x, torso_spin_y, torso_spin_z, hip_1_velocity, hip_2_velocity,
    hip_3_velocity, hip_4_velocity, state,
):
    """Return the actions before any check or clipping. Call step, which calls this."""
    # one turn for each stride
    clock = phase(CLOCK_FREQUENCY, state, "next_clock", "clock_remainder")

    clock_sin = jnp.sin(clock)
    clock_cos = jnp.cos(clock)
    hip_1, ankle_1, hip_2, ankle_2 = side(
        clock_sin, clock_cos, ankle_1_angle, hip_2_angle, ankle_2_angle, hip_1_velocity,
        hip_2_velocity, torso_quat_x, torso_quat_z, torso_spin_x, torso_spin_z, torso_height,
        torso_quat_w, torso_quat_y, torso_velocity_x, torso_velocity_z, torso_spin_y,
    )
    mirrored_hip_4, ankle_4, mirrored_hip_3, ankle_3 = side(
        -clock_sin, -clock_cos, ankle_4_angle, -hip_3_angle, ankle_3_angle, -hip_4_velocity,
        -hip_3_velocity, -torso_quat_x, -torso_quat_z, -torso_spin_x, -torso_spin_z, torso_height,
        torso_quat_w, torso_quat_y, torso_velocity_x, torso_velocity_z, torso_spin_y,
    )
    hip_4 = -mirrored_hip_4
    hip_3 = -mirrored_hip_3

    return [hip_4, ankle_4, hip_1, ankle_1, hip_2, ankle_2, hip_3, ankle_3]


def side(
    beat, sweep, ankle_angle, hip_angle_2, ankle_angle_2, hip_velocity, hip_velocity_2,
    mirrored_torso_quat_x, mirrored_torso_quat_z, mirrored_torso_spin_x, mirrored_torso_spin_z,
    torso_height, torso_quat_w, torso_quat_y, torso_velocity_x, torso_velocity_z, torso_spin_y,
):
    """the law of one side, which the other mirrors half a stride later"""
    hip_drive = (
        K_SIDE_HIP_DRIVE_BEAT * beat
        + K_SIDE_HIP_DRIVE_SWEEP * sweep
        - K_SIDE_HIP_DRIVE_TORSO_QUAT_Y * torso_quat_y
        - K_SIDE_HIP_DRIVE_TORSO_VELOCITY_Z * torso_velocity_z
        - K_SIDE_HIP_DRIVE_HIP_VELOCITY * hip_velocity
        - K_SIDE_HIP_DRIVE_MIRRORED_TORSO_QUAT_Z * mirrored_torso_quat_z
        - K_SIDE_HIP_DRIVE_MIRRORED_TORSO_SPIN_X * mirrored_torso_spin_x
    )
    ankle_drive = (
        K_SIDE_ANKLE_DRIVE_BEAT * beat
        + K_SIDE_ANKLE_DRIVE_TORSO_VELOCITY_X * torso_velocity_x
        - K_SIDE_ANKLE_DRIVE_TORSO_VELOCITY_Z * torso_velocity_z
        + K_SIDE_ANKLE_DRIVE_TORSO_SPIN_Y * torso_spin_y
        - K_SIDE_ANKLE_DRIVE_ANKLE_ANGLE * ankle_angle
        + K_SIDE_ANKLE_DRIVE_HIP_ANGLE_2 * hip_angle_2
        + K_SIDE_ANKLE_DRIVE_ANKLE_ANGLE_2 * ankle_angle_2
        + K_SIDE_ANKLE_DRIVE_HIP_VELOCITY * hip_velocity
        + K_SIDE_ANKLE_DRIVE_HIP_VELOCITY_2 * hip_velocity_2
        + K_SIDE_ANKLE_DRIVE_MIRRORED_TORSO_QUAT_X * mirrored_torso_quat_x
        + K_SIDE_ANKLE_DRIVE_MIRRORED_TORSO_SPIN_Z * mirrored_torso_spin_z
    )
    hip_drive_2 = (
        -K_SIDE_HIP_DRIVE_2_BEAT * beat
        - K_SIDE_HIP_DRIVE_2_SWEEP * sweep
        + K_SIDE_HIP_DRIVE_2_TORSO_HEIGHT * torso_height
        - K_SIDE_HIP_DRIVE_2_ANKLE_ANGLE * ankle_angle
        - K_SIDE_HIP_DRIVE_2_HIP_VELOCITY_2 * hip_velocity_2
    )
    ankle_drive_2 = (
        K_SIDE_ANKLE_DRIVE_2_BEAT * beat
        + K_SIDE_ANKLE_DRIVE_2_SWEEP * sweep
        - K_SIDE_ANKLE_DRIVE_2_TORSO_QUAT_W * torso_quat_w
        - K_SIDE_ANKLE_DRIVE_2_TORSO_QUAT_Y * torso_quat_y
        + K_SIDE_ANKLE_DRIVE_2_TORSO_VELOCITY_Z * torso_velocity_z
        - K_SIDE_ANKLE_DRIVE_2_ANKLE_ANGLE_2 * ankle_angle_2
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
POLICY_HASH = "656d55358f4cffc4"

# fmt: off
_USED = [  # the observations that the law reads
    0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 12, 13, 15, 16, 17, 18, 19, 21, 23, 25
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
        0.108, -1.43, -0.211, -0.286, -1.41, 0.078, -1.67, -1.3, -1.68, -1.28, 0.082, -9.07, -4.0,
        -3.28, -3.86, -8.71, -21.5, -23.1, -22.9, -21.1
    ])
    high = jnp.float32([
        0.981, 1.53, 0.264, 0.366, 1.41, 1.62, 1.68, -0.077, 1.67, -0.114, 1.33, 13.9, 4.48, 4.11,
        3.75, 10.3, 22.4, 22.0, 22.3, 22.2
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
        [0.1711, 0.9668, -0.2972, -0.2123, 0.3666, -0.5781, 1.35, 0.811, -0.02797, 0.6975, 1.257,
         -0.1049, 0.8834, 0.2577, 1.023, 0.5733, 0.5712, 0.995, 0.3477, 1.45, -0.3046, -1.196],
        [-0.52975, -0.45056, 0.6209, 0.38282, -0.23892, 0.32586, -0.38457, -0.38057, -0.87921,
         -2e-5],
        [-0.52972, -0.45051, 0.62093, 0.38286, -0.23889, 0.32591, -0.38453, -0.38052, -0.87918,
         2e-5],
        True,
    ),
    (
        [-0.01707, -0.04709, 0.05485, -0.00877, 0.01369, 0.02353, 0.02242, 0.02339, 0.08875,
         0.03636, -0.01259, 0.03953, 0.03335, 0.03413, -0.05792, -0.07421, -0.03691, 0.01404,
         0.09767, -0.05822, 0.03062, -0.04934],
        [0.84997, -0.66803, 0.86508, 0.66313, -0.95531, 0.99998, -0.94999, 0.99998, 0.60267, -2e-5],
        [0.85, -0.668, 0.86511, 0.66316, -0.95528, 1.0, -0.94996, 1.0, 0.6027, 2e-5],
        True,
    ),
    (
        [-6.808, -28.16, -30.69, 10.64, -101.8, -62.79, -272.6, 121.0, 313.1, 118.0, 86.83, -49.76,
         83.59, -202.2, -47.59, 79.4, 168.4, 16.18, -58.5, 41.8, 217.3, 89.82],
        [0.99998, 0.99998, -1.0, -1.0, 0.99998, -1.0, 0.99998, 0.99997, -0.13474, -0.00016],
        [1.0, 1.0, -0.99998, -0.99998, 1.0, -0.99997, 1.0, 1.0, -0.13462, 0.00016],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         1.5, 1.5],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, 1.49999, 1.49999],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 256bf19b839504cf
