"""Controller for playground:WalkerWalk (mjx physics). Call it every 0.025 s.

Equations:
    clock = phase(1.214)  # one turn for each stride
    clock_sin = sin(clock)
    # the law of one leg, which the other mirrors half a stride later
    leg(beat, other_thigh_xx, thigh_xz, other_thigh_xz, leg_xx, other_leg_xx,
            leg_xz, other_leg_xz, foot_xx, other_foot_xx, foot_xz, other_foot_xz,
            hip_qvel, other_hip_qvel, knee_qvel, other_knee_qvel, ankle_qvel,
            other_ankle_qvel):
        hip_drive = (
            -0.75 * beat
            + 1.86 * torso_xx
            + 1.25 * rootz_qvel
            - 2.29 * rootx_qvel
            - 0.18 * rooty_qvel
            + 2.17 * other_thigh_xx
            + 1.62 * other_thigh_xz
            - 6.05 * leg_xz
            - 1.63 * foot_xx
            + 2.08 * other_foot_xx
            + 2.04 * other_foot_xz
            + 0.215 * hip_qvel
            + 0.112 * other_knee_qvel
            + 0.093 * other_ankle_qvel
        )
        knee_drive = (
            -3.32 * torso_xz
            - 0.593 * rootz_qvel
            + 0.881 * rootx_qvel
            - 3.714 * other_thigh_xz
            - 5.976 * leg_xx
            + 2.937 * other_leg_xx
            + 2.77 * leg_xz
            + 1.924 * other_leg_xz
            + 6.34 * foot_xx
            - 1.26 * foot_xz
            - 0.213 * hip_qvel
            + 0.291 * other_hip_qvel
            - 0.301 * knee_qvel
            - 1.23
        )
        ankle_drive = (
            6.024 * torso_xx
            - 0.343 * rootx_qvel
            - 3.58 * other_thigh_xx
            - 3.53 * thigh_xz
            - 2.13 * other_leg_xx
            - 1.82 * leg_xz
            - 0.54 * foot_xx
            + 0.142 * other_knee_qvel
            - 0.05 * ankle_qvel
        )
        return tanh(hip_drive), tanh(knee_drive), tanh(ankle_drive)
    left_hip, left_knee, left_ankle = leg(
        clock_sin,
        right_thigh_xx,
        left_thigh_xz,
        right_thigh_xz,
        left_leg_xx,
        right_leg_xx,
        left_leg_xz,
        right_leg_xz,
        left_foot_xx,
        right_foot_xx,
        left_foot_xz,
        right_foot_xz,
        left_hip_qvel,
        right_hip_qvel,
        left_knee_qvel,
        right_knee_qvel,
        left_ankle_qvel,
        right_ankle_qvel
    )
    right_hip, right_knee, right_ankle = leg(
        -clock_sin,
        left_thigh_xx,
        right_thigh_xz,
        left_thigh_xz,
        right_leg_xx,
        left_leg_xx,
        right_leg_xz,
        left_leg_xz,
        right_foot_xx,
        left_foot_xx,
        right_foot_xz,
        left_foot_xz,
        right_hip_qvel,
        left_hip_qvel,
        right_knee_qvel,
        left_knee_qvel,
        right_ankle_qvel,
        left_ankle_qvel
    )

How to read them:
    Arithmetic is float32, in the order written.
    A reading that is not finite gives every action its rest. So does a reading
        beyond 1e9, and the state stays as it was. A NaN or an overflow in the law
        has the same effect on the actions, but resets the state.

Observations:
    index  name              unit   used
    0      torso_xx                 yes
    1      torso_xz                 yes
    2      right_thigh_xx           yes
    3      right_thigh_xz           yes
    4      right_leg_xx             yes
    5      right_leg_xz             yes
    6      right_foot_xx            yes
    7      right_foot_xz            yes
    8      left_thigh_xx            yes
    9      left_thigh_xz            yes
    10     left_leg_xx              yes
    11     left_leg_xz              yes
    12     left_foot_xx             yes
    13     left_foot_xz             yes
    14     torso_zz                 no
    15     rootz_qvel        m/s    yes
    16     rootx_qvel        m/s    yes
    17     rooty_qvel        rad/s  yes
    18     right_hip_qvel    rad/s  yes
    19     right_knee_qvel   rad/s  yes
    20     right_ankle_qvel  rad/s  yes
    21     left_hip_qvel     rad/s  yes
    22     left_knee_qvel    rad/s  yes
    23     left_ankle_qvel   rad/s  yes

Actions:
    index  name         range
    0      right_hip    -1 to 1
    1      right_knee   -1 to 1
    2      right_ankle  -1 to 1
    3      left_hip     -1 to 1
    4      left_knee    -1 to 1
    5      left_ankle   -1 to 1

Frames, zeros and gears:
    torso_xx, torso_xz, right_thigh_xx, right_thigh_xz, right_leg_xx, right_leg_xz,
        right_foot_xx, right_foot_xz, left_thigh_xx, left_thigh_xz, left_leg_xx,
        left_leg_xz, left_foot_xx, left_foot_xz: the row and column of its rotation
        matrix into the world's frame.
    rootz_qvel: relative to the parent body along (0, 0, 1).
    rootx_qvel: relative to the parent body along (1, 0, 0).
    rooty_qvel: relative to the parent body about (0, 1, 0).
    right_hip_qvel, right_knee_qvel, right_ankle_qvel, left_hip_qvel,
        left_knee_qvel, left_ankle_qvel: relative to the parent body about (0, -1,
        0).
    right_hip, left_hip: 1 gives 100 N m at the joint.
    right_knee, left_knee: 1 gives 50 N m at the joint.
    right_ankle, left_ankle: 1 gives 20 N m at the joint.

Mean return 838.5 over 100 held-out episodes; the zero-action baseline scores 20.5.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
It holds up to 20 ms of delay; mass from 0.783x to 1.25x; strength from 0.8x to
    1.28x; friction from 0.312x to 6x, each with the other trained conditions at
    their worst. A factor scales all bodies or all motors alike.

Generated by gpcompile from policy sha256:9f7de2ee527eb9e7; regenerate, do not edit.
"""

import jax.numpy as jnp

CLOCK_FREQUENCY = jnp.float32(1.214)  # Hz
K_LEG_HIP_DRIVE_BEAT = 0.75
K_LEG_HIP_DRIVE_TORSO_XX = 1.86
K_LEG_HIP_DRIVE_ROOTZ_QVEL = 1.25  # per m/s
K_LEG_HIP_DRIVE_ROOTX_QVEL = 2.29  # per m/s
K_LEG_HIP_DRIVE_ROOTY_QVEL = 0.18  # per rad/s
K_LEG_HIP_DRIVE_OTHER_THIGH_XX = 2.17
K_LEG_HIP_DRIVE_OTHER_THIGH_XZ = 1.62
K_LEG_HIP_DRIVE_LEG_XZ = 6.05
K_LEG_HIP_DRIVE_FOOT_XX = 1.63
K_LEG_HIP_DRIVE_OTHER_FOOT_XX = 2.08
K_LEG_HIP_DRIVE_OTHER_FOOT_XZ = 2.04
K_LEG_HIP_DRIVE_HIP_QVEL = 0.215  # per rad/s
K_LEG_HIP_DRIVE_OTHER_KNEE_QVEL = 0.112  # per rad/s
K_LEG_HIP_DRIVE_OTHER_ANKLE_QVEL = 0.093  # per rad/s
K_LEG_KNEE_DRIVE_TORSO_XZ = 3.32
K_LEG_KNEE_DRIVE_ROOTZ_QVEL = 0.593  # per m/s
K_LEG_KNEE_DRIVE_ROOTX_QVEL = 0.881  # per m/s
K_LEG_KNEE_DRIVE_OTHER_THIGH_XZ = 3.714
K_LEG_KNEE_DRIVE_LEG_XX = 5.976
K_LEG_KNEE_DRIVE_OTHER_LEG_XX = 2.937
K_LEG_KNEE_DRIVE_LEG_XZ = 2.77
K_LEG_KNEE_DRIVE_OTHER_LEG_XZ = 1.924
K_LEG_KNEE_DRIVE_FOOT_XX = 6.34
K_LEG_KNEE_DRIVE_FOOT_XZ = 1.26
K_LEG_KNEE_DRIVE_HIP_QVEL = 0.213  # per rad/s
K_LEG_KNEE_DRIVE_OTHER_HIP_QVEL = 0.291  # per rad/s
K_LEG_KNEE_DRIVE_KNEE_QVEL = 0.301  # per rad/s
LEG_KNEE_DRIVE_OFFSET = 1.23
K_LEG_ANKLE_DRIVE_TORSO_XX = 6.024
K_LEG_ANKLE_DRIVE_ROOTX_QVEL = 0.343  # per m/s
K_LEG_ANKLE_DRIVE_OTHER_THIGH_XX = 3.58
K_LEG_ANKLE_DRIVE_THIGH_XZ = 3.53
K_LEG_ANKLE_DRIVE_OTHER_LEG_XX = 2.13
K_LEG_ANKLE_DRIVE_LEG_XZ = 1.82
K_LEG_ANKLE_DRIVE_FOOT_XX = 0.54
K_LEG_ANKLE_DRIVE_OTHER_KNEE_QVEL = 0.142  # per rad/s
K_LEG_ANKLE_DRIVE_ANKLE_QVEL = 0.05  # per rad/s


def control_law(
    torso_xx, torso_xz, right_thigh_xx, right_thigh_xz, right_leg_xx, right_leg_xz, right_foot_xx,
    right_foot_xz, left_thigh_xx, left_thigh_xz, left_leg_xx, left_leg_xz, left_foot_xx,
    left_foot_xz, rootz_qvel, rootx_qvel, rooty_qvel, right_hip_qvel, right_knee_qvel,
    right_ankle_qvel, left_hip_qvel, left_knee_qvel, left_ankle_qvel, state,
):
    """Return the actions before any check or clipping. Call step, which calls this."""
    # one turn for each stride
    clock = phase(CLOCK_FREQUENCY, state, "next_clock", "clock_remainder")

    clock_sin = jnp.sin(clock)
    left_hip, left_knee, left_ankle = leg(
        clock_sin, right_thigh_xx, left_thigh_xz, right_thigh_xz, left_leg_xx, right_leg_xx,
        left_leg_xz, right_leg_xz, left_foot_xx, right_foot_xx, left_foot_xz, right_foot_xz,
        left_hip_qvel, right_hip_qvel, left_knee_qvel, right_knee_qvel, left_ankle_qvel,
        right_ankle_qvel, torso_xx, torso_xz, rootz_qvel, rootx_qvel, rooty_qvel,
    )
    right_hip, right_knee, right_ankle = leg(
        -clock_sin, left_thigh_xx, right_thigh_xz, left_thigh_xz, right_leg_xx, left_leg_xx,
        right_leg_xz, left_leg_xz, right_foot_xx, left_foot_xx, right_foot_xz, left_foot_xz,
        right_hip_qvel, left_hip_qvel, right_knee_qvel, left_knee_qvel, right_ankle_qvel,
        left_ankle_qvel, torso_xx, torso_xz, rootz_qvel, rootx_qvel, rooty_qvel,
    )

    return [right_hip, right_knee, right_ankle, left_hip, left_knee, left_ankle]


def leg(
    beat, other_thigh_xx, thigh_xz, other_thigh_xz, leg_xx, other_leg_xx, leg_xz, other_leg_xz,
    foot_xx, other_foot_xx, foot_xz, other_foot_xz, hip_qvel, other_hip_qvel, knee_qvel,
    other_knee_qvel, ankle_qvel, other_ankle_qvel, torso_xx, torso_xz, rootz_qvel, rootx_qvel,
    rooty_qvel,
):
    """the law of one leg, which the other mirrors half a stride later"""
    hip_drive = (
        -K_LEG_HIP_DRIVE_BEAT * beat
        + K_LEG_HIP_DRIVE_TORSO_XX * torso_xx
        + K_LEG_HIP_DRIVE_ROOTZ_QVEL * rootz_qvel
        - K_LEG_HIP_DRIVE_ROOTX_QVEL * rootx_qvel
        - K_LEG_HIP_DRIVE_ROOTY_QVEL * rooty_qvel
        + K_LEG_HIP_DRIVE_OTHER_THIGH_XX * other_thigh_xx
        + K_LEG_HIP_DRIVE_OTHER_THIGH_XZ * other_thigh_xz
        - K_LEG_HIP_DRIVE_LEG_XZ * leg_xz
        - K_LEG_HIP_DRIVE_FOOT_XX * foot_xx
        + K_LEG_HIP_DRIVE_OTHER_FOOT_XX * other_foot_xx
        + K_LEG_HIP_DRIVE_OTHER_FOOT_XZ * other_foot_xz
        + K_LEG_HIP_DRIVE_HIP_QVEL * hip_qvel
        + K_LEG_HIP_DRIVE_OTHER_KNEE_QVEL * other_knee_qvel
        + K_LEG_HIP_DRIVE_OTHER_ANKLE_QVEL * other_ankle_qvel
    )
    knee_drive = (
        -K_LEG_KNEE_DRIVE_TORSO_XZ * torso_xz
        - K_LEG_KNEE_DRIVE_ROOTZ_QVEL * rootz_qvel
        + K_LEG_KNEE_DRIVE_ROOTX_QVEL * rootx_qvel
        - K_LEG_KNEE_DRIVE_OTHER_THIGH_XZ * other_thigh_xz
        - K_LEG_KNEE_DRIVE_LEG_XX * leg_xx
        + K_LEG_KNEE_DRIVE_OTHER_LEG_XX * other_leg_xx
        + K_LEG_KNEE_DRIVE_LEG_XZ * leg_xz
        + K_LEG_KNEE_DRIVE_OTHER_LEG_XZ * other_leg_xz
        + K_LEG_KNEE_DRIVE_FOOT_XX * foot_xx
        - K_LEG_KNEE_DRIVE_FOOT_XZ * foot_xz
        - K_LEG_KNEE_DRIVE_HIP_QVEL * hip_qvel
        + K_LEG_KNEE_DRIVE_OTHER_HIP_QVEL * other_hip_qvel
        - K_LEG_KNEE_DRIVE_KNEE_QVEL * knee_qvel
        - LEG_KNEE_DRIVE_OFFSET
    )
    ankle_drive = (
        K_LEG_ANKLE_DRIVE_TORSO_XX * torso_xx
        - K_LEG_ANKLE_DRIVE_ROOTX_QVEL * rootx_qvel
        - K_LEG_ANKLE_DRIVE_OTHER_THIGH_XX * other_thigh_xx
        - K_LEG_ANKLE_DRIVE_THIGH_XZ * thigh_xz
        - K_LEG_ANKLE_DRIVE_OTHER_LEG_XX * other_leg_xx
        - K_LEG_ANKLE_DRIVE_LEG_XZ * leg_xz
        - K_LEG_ANKLE_DRIVE_FOOT_XX * foot_xx
        + K_LEG_ANKLE_DRIVE_OTHER_KNEE_QVEL * other_knee_qvel
        - K_LEG_ANKLE_DRIVE_ANKLE_QVEL * ankle_qvel
    )
    return jnp.tanh(hip_drive), jnp.tanh(knee_drive), jnp.tanh(ankle_drive)


OBSERVATIONS = (
    "torso_xx", "torso_xz", "right_thigh_xx", "right_thigh_xz", "right_leg_xx", "right_leg_xz",
    "right_foot_xx", "right_foot_xz", "left_thigh_xx", "left_thigh_xz", "left_leg_xx",
    "left_leg_xz", "left_foot_xx", "left_foot_xz", "torso_zz", "rootz_qvel", "rootx_qvel",
    "rooty_qvel", "right_hip_qvel", "right_knee_qvel", "right_ankle_qvel", "left_hip_qvel",
    "left_knee_qvel", "left_ankle_qvel",
)
ACTIONS = ("right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle")
STATE = ("next_clock", "clock_remainder")
PERIOD = 0.025  # seconds between calls
POLICY_HASH = "9f7de2ee527eb9e7"

# fmt: off
_USED = [  # the observations that the law reads
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16, 17, 18, 19, 20, 21, 22, 23
]
# fmt: on
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]  # the actions after a fault


def initial_state():
    """Return the state for the first call. Take a new one whenever the motors are enabled."""
    return jnp.zeros(len(STATE), jnp.float32)


def step(observation, state):
    """Return (actions, next state) for observations of shape (..., 24). All are finite."""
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
        -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41, -1.41,
        -1.41, -8.57, -7.8, -44.8, -81.9, -65.4, -90.0, -81.1, -65.6, -98.9
    ])
    high = jnp.float32([
        1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 1.41, 7.0,
        7.77, 40.7, 72.8, 81.5, 88.7, 72.3, 93.3, 93.6
    ])
    floor = jnp.float32([
        0.405001, 0.405001, 0.405001, 0.405001, 0.405001, 0.405001, 0.405001, 0.405001, 0.405001,
        0.405001, 0.405001, 0.405001, 0.405001, 0.405001, 2.5677, 2.25585, 13.1625, 24.1785, 24.462,
        26.082, 23.9355, 28.5525, 28.8765
    ])
    # fmt: on
    alive = (abs(used) >= floor).any(axis=-1)  # no test had all readings near 0
    return ((low <= used) & (used <= high)).all(axis=-1) & alive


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
        raise ValueError(f"expected shape (..., 24), got {observation.shape}")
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
        [-1.557, -6.812, -0.3917, -0.8661, -0.1848, -0.3529, -3.899, -5.697, -0.8667, -0.267,
         -0.1035, -2.245, -2.946, -2.516, -0.9356, -3.375, -2.151, 2.08, -5.592, 3.845, 0.9472,
         -0.6991, -4.137, -5.378, 10.76],
        [-0.42906, -0.51044, 0.54765, -0.20241, 0.437, -0.37465, -0.71051, -2e-5],
        [-0.42901, -0.51036, 0.54769, -0.20234, 0.43709, -0.37461, -0.71047, 2e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, 1.49999, 1.49999],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 0e57fa6d11a20a97
