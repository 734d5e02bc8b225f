"""Controller for arm.toml (mjx physics). Call it every 0.005 s.

Equations:
    limit(value, band) = clip(value, -band, band)  # keeps a value between -band and band
    waist_error = waist_angle - waist_target  # the reading minus its command
    shoulder_error = shoulder_angle - shoulder_target  # the reading minus its command
    elbow_error = elbow_angle - elbow_target  # the reading minus its command
    twist_error = twist_angle - twist_target  # the reading minus its command
    wrist_error = wrist_angle - wrist_target  # the reading minus its command
    flange_error = flange_angle - flange_target  # the reading minus its command
    # removes the steady error under a constant load
    shoulder_integral = integral(limit(shoulder_error, 0.0041), 0.014)
    # removes the steady error under a constant load
    elbow_integral = integral(limit(elbow_error, 0.0072), 0.0076)
    # removes the steady error under a constant load
    twist_integral = integral(limit(twist_error, 0.0082), 0.005)
    # removes the steady error under a constant load
    wrist_integral = integral(limit(wrist_error, 0.006), 0.005)
    gravity_shoulder = -39 * sin(shoulder_angle)  # carries the weight beyond this joint
    # brings waist_error to 0
    waist_torque = -2070 * limit(waist_error, 0.107) - 97 * waist_speed
    shoulder_torque = (  # brings shoulder_error to 0
        gravity_shoulder
        - 1290 * limit(shoulder_error, 0.12)
        - 82 * shoulder_speed
        - 5600 * shoulder_integral
    )
    elbow_torque = (  # brings elbow_error to 0
        -1000 * limit(elbow_error, 0.062)
        - 27 * elbow_speed
        - 5700 * elbow_integral
    )
    twist_torque = (  # brings twist_error to 0
        -146 * limit(twist_error, 0.2)
        - 3.8 * twist_speed
        - 570 * twist_integral
    )
    # brings wrist_error to 0
    wrist_torque = -126 * wrist_error - 3.7 * wrist_speed - 1100 * wrist_integral
    # brings flange_error to 0
    flange_torque = -90 * limit(flange_error, 0.22) - 2.5 * flange_speed

How to read them:
    Arithmetic is float32, in the order written.
    A reading that is not finite gives every action its rest. So does a reading
        beyond 1e9, and the state stays as it was. A NaN or an overflow in the law
        has the same effect on the actions, but resets the state.
    Last, each action is clipped to its range.

Observations:
    index  name             unit   used
    0      waist_angle      rad    yes
    1      shoulder_angle   rad    yes
    2      elbow_angle      rad    yes
    3      twist_angle      rad    yes
    4      wrist_angle      rad    yes
    5      flange_angle     rad    yes
    6      waist_speed      rad/s  yes
    7      shoulder_speed   rad/s  yes
    8      elbow_speed      rad/s  yes
    9      twist_speed      rad/s  yes
    10     wrist_speed      rad/s  yes
    11     flange_speed     rad/s  yes
    12     waist_target     rad    yes
    13     shoulder_target  rad    yes
    14     elbow_target     rad    yes
    15     twist_target     rad    yes
    16     wrist_target     rad    yes
    17     flange_target    rad    yes

Actions:
    index  name             unit  range
    0      waist_torque     N m   -60 to 60
    1      shoulder_torque  N m   -100 to 100
    2      elbow_torque     N m   -60 to 60
    3      twist_torque     N m   -12 to 12
    4      wrist_torque     N m   -12 to 12
    5      flange_torque    N m   -12 to 12

Frames, zeros and gears:
    waist_angle: waist.qpos, relative to the parent body about (0, 0, 1), and 0 in
        the model's own pose.
    shoulder_angle: shoulder.qpos, relative to the parent body about (0, 1, 0), and
        0 in the model's own pose.
    elbow_angle: elbow.qpos, relative to the parent body about (0, 1, 0), and 0 in
        the model's own pose.
    twist_angle: twist.qpos, relative to the parent body about (0, 0, 1), and 0 in
        the model's own pose.
    wrist_angle: wrist.qpos, relative to the parent body about (0, 1, 0), and 0 in
        the model's own pose.
    flange_angle: flange.qpos, relative to the parent body about (0, 0, 1), and 0 in
        the model's own pose.
    waist_speed: waist.qvel, relative to the parent body about (0, 0, 1).
    shoulder_speed: shoulder.qvel, relative to the parent body about (0, 1, 0).
    elbow_speed: elbow.qvel, relative to the parent body about (0, 1, 0).
    twist_speed: twist.qvel, relative to the parent body about (0, 0, 1).
    wrist_speed: wrist.qvel, relative to the parent body about (0, 1, 0).
    flange_speed: flange.qvel, relative to the parent body about (0, 0, 1).

Mean return 467.3 over 100 held-out episodes; the zero-action baseline scores 33.4.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 500 steps each, native engine, seed 0.
The mujoco engine agrees, with a mean return of 467.3.
Conditions: delay 0 ms to 5 ms; joint_friction 0.5x to 1.5x; waist_speed.noise
    0.005; shoulder_speed.noise 0.005; elbow_speed.noise 0.005; twist_speed.noise
    0.005; wrist_speed.noise 0.005; flange_speed.noise 0.005; waist_angle.resolution
    5e-05; shoulder_angle.resolution 5e-05; elbow_angle.resolution 5e-05;
    twist_angle.resolution 5e-05; wrist_angle.resolution 5e-05;
    flange_angle.resolution 5e-05; hand.added_mass 0 kg to 2 kg.
It holds up to 7.5 ms of delay; mass from 0.562x to 2.38x; strength from 0.542x to
    1.31x, each with the other trained conditions at their worst. A factor scales
    all bodies or all motors alike.
Of 1,000 held-out episodes, 99.7% meet every requirement and do not fail, and 95%
must:
    requirement  verdict  median     worst      pass rate
    settles      met      0.21       0.355      100%
    steady       met      0.0001264  0.0002456  100%
    hand_speed   met      1.861      3.109      99.7%
    robust       met      37.35      37.35      100%
The requirements are:
    settles: settling_time(miss, 0.03) < 1.2
    steady: peak(miss, 2) < 0.005
    hand_speed: sqrt(hand.vx^2 + hand.vy^2 + hand.vz^2) < 3
    robust: phase_margin > 30
The design review passed.
The worst of 1,002 searched episodes misses hand_speed (3.383). It has delay 5 ms,
    waist.joint_friction 0.562x, shoulder.joint_friction 1.17x, elbow.joint_friction
    0.681x, twist.joint_friction 1.35x, wrist.joint_friction 0.5x,
    flange.joint_friction 0.524x, hand.added_mass 0 kg; the commands waist_goal
    0.434, shoulder_goal 1, elbow_goal 1.33, twist_goal 0.5, wrist_goal 1.1,
    flange_goal -0.5; a start at shoulder.qpos 0.633, elbow.qpos 0.95, wrist.qpos
    0.55. A pass rate under 100% allows such an episode. The loop is stable in all
    35 corners and hard cases.
The loop is stable. Its gain margin is 7.7 dB, its phase margin 37.4 degrees, and
    its delay margin 6.8 ms on top of the task's longest delay. For the same change
    at every actuator at once, the gain margin is 6.5 dB and the phase margin 35.2
    degrees.

Generated by gpcompile from policy sha256:870d0a46383d46df; regenerate, do not edit.
"""

import jax.numpy as jnp

SHOULDER_INTEGRAL_BAND = jnp.float32(0.0041)  # rad
SHOULDER_INTEGRAL_LIMIT = jnp.float32(0.014)  # rad s
ELBOW_INTEGRAL_BAND = jnp.float32(0.0072)  # rad
ELBOW_INTEGRAL_LIMIT = jnp.float32(0.0076)  # rad s
TWIST_INTEGRAL_BAND = jnp.float32(0.0082)  # rad
TWIST_INTEGRAL_LIMIT = jnp.float32(0.005)  # rad s
WRIST_INTEGRAL_BAND = jnp.float32(0.006)  # rad
WRIST_INTEGRAL_LIMIT = jnp.float32(0.005)  # rad s
K_GRAVITY_SHOULDER_SIN_SHOULDER_ANGLE = 39.0  # N m
K_WAIST_TORQUE_LIMIT_WAIST_ERROR = 2070.0  # N m per rad
WAIST_TORQUE_BAND = jnp.float32(0.107)  # rad
K_WAIST_TORQUE_WAIST_SPEED = 97.0  # N m per rad/s
K_SHOULDER_TORQUE_LIMIT_SHOULDER_ERROR = 1290.0  # N m per rad
SHOULDER_TORQUE_BAND = jnp.float32(0.12)  # rad
K_SHOULDER_TORQUE_SHOULDER_SPEED = 82.0  # N m per rad/s
K_SHOULDER_TORQUE_SHOULDER_INTEGRAL = 5600.0  # N m per rad s
K_ELBOW_TORQUE_LIMIT_ELBOW_ERROR = 1000.0  # N m per rad
ELBOW_TORQUE_BAND = jnp.float32(0.062)  # rad
K_ELBOW_TORQUE_ELBOW_SPEED = 27.0  # N m per rad/s
K_ELBOW_TORQUE_ELBOW_INTEGRAL = 5700.0  # N m per rad s
K_TWIST_TORQUE_LIMIT_TWIST_ERROR = 146.0  # N m per rad
TWIST_TORQUE_BAND = jnp.float32(0.2)  # rad
K_TWIST_TORQUE_TWIST_SPEED = 3.8  # N m per rad/s
K_TWIST_TORQUE_TWIST_INTEGRAL = 570.0  # N m per rad s
K_WRIST_TORQUE_WRIST_ERROR = 126.0  # N m per rad
K_WRIST_TORQUE_WRIST_SPEED = 3.7  # N m per rad/s
K_WRIST_TORQUE_WRIST_INTEGRAL = 1100.0  # N m per rad s
K_FLANGE_TORQUE_LIMIT_FLANGE_ERROR = 90.0  # N m per rad
FLANGE_TORQUE_BAND = jnp.float32(0.22)  # rad
K_FLANGE_TORQUE_FLANGE_SPEED = 2.5  # N m per rad/s


def control_law(
    waist_angle, shoulder_angle, elbow_angle, twist_angle, wrist_angle, flange_angle, waist_speed,
    shoulder_speed, elbow_speed, twist_speed, wrist_speed, flange_speed, waist_target,
    shoulder_target, elbow_target, twist_target, wrist_target, flange_target, state,
):
    """Return the actions before any check or clipping. Call step, which calls this."""
    # the reading minus its command
    waist_error = waist_angle - waist_target
    shoulder_error = shoulder_angle - shoulder_target
    elbow_error = elbow_angle - elbow_target
    twist_error = twist_angle - twist_target
    wrist_error = wrist_angle - wrist_target
    flange_error = flange_angle - flange_target

    # removes the steady error under a constant load
    shoulder_integral = integral(
        limit(shoulder_error, SHOULDER_INTEGRAL_BAND),
        SHOULDER_INTEGRAL_LIMIT,
        state,
        "last_shoulder_integral",
        "shoulder_integral_remainder",
    )
    elbow_integral = integral(
        limit(elbow_error, ELBOW_INTEGRAL_BAND),
        ELBOW_INTEGRAL_LIMIT,
        state,
        "last_elbow_integral",
        "elbow_integral_remainder",
    )
    twist_integral = integral(
        limit(twist_error, TWIST_INTEGRAL_BAND),
        TWIST_INTEGRAL_LIMIT,
        state,
        "last_twist_integral",
        "twist_integral_remainder",
    )
    wrist_integral = integral(
        limit(wrist_error, WRIST_INTEGRAL_BAND),
        WRIST_INTEGRAL_LIMIT,
        state,
        "last_wrist_integral",
        "wrist_integral_remainder",
    )

    # carries the weight beyond this joint
    gravity_shoulder = -K_GRAVITY_SHOULDER_SIN_SHOULDER_ANGLE * jnp.sin(shoulder_angle)

    # brings waist_error to 0
    waist_torque = (
        -K_WAIST_TORQUE_LIMIT_WAIST_ERROR * limit(waist_error, WAIST_TORQUE_BAND)
        - K_WAIST_TORQUE_WAIST_SPEED * waist_speed
    )

    # brings shoulder_error to 0
    shoulder_torque = (
        gravity_shoulder
        - K_SHOULDER_TORQUE_LIMIT_SHOULDER_ERROR * limit(shoulder_error, SHOULDER_TORQUE_BAND)
        - K_SHOULDER_TORQUE_SHOULDER_SPEED * shoulder_speed
        - K_SHOULDER_TORQUE_SHOULDER_INTEGRAL * shoulder_integral
    )

    # brings elbow_error to 0
    elbow_torque = (
        -K_ELBOW_TORQUE_LIMIT_ELBOW_ERROR * limit(elbow_error, ELBOW_TORQUE_BAND)
        - K_ELBOW_TORQUE_ELBOW_SPEED * elbow_speed
        - K_ELBOW_TORQUE_ELBOW_INTEGRAL * elbow_integral
    )

    # brings twist_error to 0
    twist_torque = (
        -K_TWIST_TORQUE_LIMIT_TWIST_ERROR * limit(twist_error, TWIST_TORQUE_BAND)
        - K_TWIST_TORQUE_TWIST_SPEED * twist_speed
        - K_TWIST_TORQUE_TWIST_INTEGRAL * twist_integral
    )

    # brings wrist_error to 0
    wrist_torque = (
        -K_WRIST_TORQUE_WRIST_ERROR * wrist_error
        - K_WRIST_TORQUE_WRIST_SPEED * wrist_speed
        - K_WRIST_TORQUE_WRIST_INTEGRAL * wrist_integral
    )

    # brings flange_error to 0
    flange_torque = (
        -K_FLANGE_TORQUE_LIMIT_FLANGE_ERROR * limit(flange_error, FLANGE_TORQUE_BAND)
        - K_FLANGE_TORQUE_FLANGE_SPEED * flange_speed
    )

    return [waist_torque, shoulder_torque, elbow_torque, twist_torque, wrist_torque, flange_torque]


def limit(value, band):
    """keeps a value between -band and band"""
    return jnp.minimum(jnp.maximum(value, -band), band)


OBSERVATIONS = (
    "waist_angle", "shoulder_angle", "elbow_angle", "twist_angle", "wrist_angle", "flange_angle",
    "waist_speed", "shoulder_speed", "elbow_speed", "twist_speed", "wrist_speed", "flange_speed",
    "waist_target", "shoulder_target", "elbow_target", "twist_target", "wrist_target",
    "flange_target",
)
ACTIONS = (
    "waist_torque", "shoulder_torque", "elbow_torque", "twist_torque", "wrist_torque",
    "flange_torque",
)
STATE = (
    "last_shoulder_integral", "shoulder_integral_remainder", "last_elbow_integral",
    "elbow_integral_remainder", "last_twist_integral", "twist_integral_remainder",
    "last_wrist_integral", "wrist_integral_remainder",
)
PERIOD = 0.005  # seconds between calls
POLICY_HASH = "870d0a46383d46df"

# fmt: off
_USED = [  # the observations that the law reads
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17
]
# fmt: on
_LOW = [-60.0, -100.0, -60.0, -12.0, -12.0, -12.0]  # the range of each action
_HIGH = [60.0, 100.0, 60.0, 12.0, 12.0, 12.0]
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]  # the actions after a fault


def initial_state():
    """Return the state for the first call. Take a new one whenever the motors are enabled."""
    return jnp.zeros(len(STATE), jnp.float32)


def step(observation, state):
    """Return (actions, next state) for observations of shape (..., 18). All are finite."""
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
        -0.705, 0.096, 0.406, -0.715, 0.0346, -0.731, -3.5, -2.99, -4.0, -11.2, -13.8, -9.93,
        -0.699, 0.101, 0.438, -0.7, 0.05, -0.701
    ])
    high = jnp.float32([
        0.724, 1.19, 1.62, 0.727, 1.4, 0.732, 3.48, 3.35, 4.7, 11.2, 14.1, 10.1, 0.701, 1.17, 1.57,
        0.701, 1.31, 0.701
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
        raise ValueError(f"expected shape (..., 18), got {observation.shape}")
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


def integral(x, limit, state, last, remainder):
    """integral(x, limit) adds up period * x, this call's too, within -limit to limit."""
    total, lost = accumulate(state[last], PERIOD * x, state[remainder])
    state[remainder] = jnp.where(abs(total) < abs(limit), lost, jnp.float32(0))
    state[last] = jnp.minimum(jnp.maximum(total, -abs(limit)), abs(limit))
    return state[last]


def accumulate(last, increment, remainder):
    """Return Kahan's compensated sum, and what rounding took off it for the next call to add."""
    wanted = increment + remainder
    total = last + wanted
    return total, wanted - (total - last)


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
        [0.002806, 0.001208, 0.001045, 0.00153, 0.001175, -0.0002289, -0.0005742, -5.882e-5,
         0.0002315, 0.0006522, -0.002768, 0.002494, 0.001615, 0.0009418, -0.001388, 0.0005577,
         -0.0005475, -0.001196, -0.0002728, -0.0003795, -0.0008109, 0.0003712, 0.001636, -0.002277,
         0.001516, 2.101e-5],
        [-2.40969, 3.25972, -0.00232, 0.21815, -1.90699, -0.09329, -0.00067, -2e-5, -0.00044, -2e-5,
         -0.00065, -2e-5, 0.00153, -2e-5],
        [-2.40966, 3.25976, -0.00228, 0.21818, -1.90696, -0.09326, -0.00064, 2e-5, -0.00041, 2e-5,
         -0.00062, 2e-5, 0.00156, 2e-5],
        True,
    ),
    (
        [640.1, -421.3, -361.6, 757.0, -483.3, -939.1, -907.1, -322.6, -780.8, 21.9, -654.7, 960.0,
         560.0, -707.5, 180.4, -832.2, 122.1, 345.5, 728.6, 295.3, 502.2, 478.7, -113.8, 113.8,
         656.9, 502.2],
        [59.99999, 99.99999, 59.99999, -12.0, 11.99999, -12.0, 0.01399, -1e-5, 0.00759, -1e-5,
         -1e-5, -0.00011, 0.00498, -1e-5],
        [60.0, 100.0, 60.0, -11.99999, 12.0, -11.99999, 0.01402, 1e-5, 0.00762, 1e-5, 0.0001,
         0.00011, 0.00501, 1e-5],
        True,
    ),
    (
        [-2.054, 7.068, -14.21, -0.2274, -3.954, 1.737, 9.443, -1.268, 2.814, 9.403, -5.374, 6.467,
         7.766, -3.973, -5.996, 5.066, -4.602, 10.91, 2.702, -8.015, -4.139, 2.996, 2.96, -8.998,
         -5.373, -3.16],
        [-60.0, 0.0148, 29.34194, -3.68143, -12.0, 3.63248, -0.01402, -1e-5, -0.00762, -1e-5,
         -0.00501, -1e-5, -0.00501, -1e-5],
        [-59.99999, 0.01509, 29.34206, -3.68137, -11.99999, 3.63252, -0.01399, 1e-5, -0.00759, 1e-5,
         -0.00498, 1e-5, -0.00498, 1e-5],
        True,
    ),
    (
        [0.5256, 0.0, -0.7749, -1.818, -0.2409, -2.732, 1.799, 0.0, 0.0, -1.159, 0.4653, 2.757,
         0.8734, -2.788, -0.4176, 0.0, 0.2171, 1.088, -1.334, -2.227, -0.6439, 2.738, -1.877, 2.424,
         0.2628, -0.2585],
        [46.98689, -76.4001, 18.67995, 11.99999, 11.99999, 11.99999, -0.01402, -1e-5, 0.00759,
         -1e-5, 0.00498, -1e-5, 0.00425, -2e-5],
        [46.98711, -76.39989, 18.68005, 12.0, 12.0, 12.0, -0.01399, 1e-5, 0.00762, 1e-5, 0.00501,
         1e-5, 0.00429, 2e-5],
        True,
    ),
    (
        [761.7, -128.9, -267.7, 111.2, -787.1, 240.0, -564.4, 565.9, 0.0, 974.9, 919.7, -938.4,
         -259.9, 0.0, -880.7, -324.2, 280.5, 304.1, -859.7, -84.69, 576.9, 179.8, 531.7, 573.7, 0.0,
         -573.3],
        [59.99999, -100.0, -60.0, -12.0, 11.99999, 11.99999, -0.01402, -1e-5, 0.00759, -1e-5,
         0.00498, -1e-5, -0.00501, -1e-5],
        [60.0, -99.99999, -59.99999, -11.99999, 12.0, 12.0, -0.01399, 1e-5, 0.00762, 1e-5, 0.00501,
         1e-5, -0.00498, 1e-5],
        True,
    ),
    (
        [0.0004506, 0.0125, -0.07826, -0.02725, -0.003877, 0.01474, 0.0002326, 0.08004, 0.00664,
         0.1074, 0.01432, -0.1682, 0.0004377, 0.008317, 0.003276, 0.03064, 0.03312, 0.009836,
         0.005591, -0.01016, -0.01055, 0.008464, 0.001193, 0.06528, 0.02258, 0.02421],
        [-0.04928, 13.02472, 59.99999, 5.1938, -0.89138, -0.02088, -0.00456, -2e-5, -0.00214, -2e-5,
         0.00498, -1e-5, 0.00498, -1e-5],
        [-0.04925, 13.02481, 60.0, 5.19384, -0.89134, -0.02084, -0.00453, 2e-5, -0.00211, 2e-5,
         0.00501, 1e-5, 0.00501, 1e-5],
        True,
    ),
    (
        [8.188, 3.356, 7.58, 9.271, -8.658, 6.486, 1.537, 7.251, -13.1, -9.081, 10.59, -10.5,
         -0.07206, 1.867, -9.929, -7.42, -7.099, 5.25, -6.344, 5.432, 8.847, -10.43, 1.199, -1.193,
         1.062, 6.357],
        [-60.0, -100.0, 59.99999, 2.45777, 11.99999, 6.44997, -0.01402, -1e-5, -0.00762, -1e-5,
         0.00498, -1e-5, 0.00498, -1e-5],
        [-59.99999, -99.99999, 60.0, 2.45783, 12.0, 6.45003, -0.01399, 1e-5, -0.00759, 1e-5,
         0.00501, 1e-5, 0.00501, 1e-5],
        True,
    ),
    (
        [-1.555, -4.098, 0.5849, 1.46, 1.699, 1.341, -1.135, 0.5429, 0.1201, 1.025, 5.386, 0.3066,
         0.08722, -0.594, -1.797, -0.4708, -1.522, -0.6559, 1.602, 0.6449, -0.2347, -1.033, -4.396,
         -2.497, 1.426, 0.2232],
        [59.99999, 0.01416, -21.92275, -12.0, -12.0, -12.0, 0.01399, -1e-5, -0.00762, -1e-5,
         -0.00501, -1e-5, 0.00498, -1e-5],
        [60.0, 0.01441, -21.92265, -11.99999, -11.99999, -11.99999, 0.01402, 1e-5, -0.00759, 1e-5,
         -0.00498, 1e-5, 0.00501, 1e-5],
        True,
    ),
    (
        [-281.7, -413.2, 392.4, 635.6, -255.1, 830.6, 168.3, -701.1, -774.0, -97.91, -467.0, -818.6,
         -612.8, -198.9, 228.6, 522.7, -545.6, -278.6, -943.8, -101.5, 28.53, -28.55, 207.8, -556.0,
         961.6, 857.8],
        [-60.0, 99.99999, 59.99999, 11.99999, -12.0, 11.99999, -0.01402, -1e-5, -0.00762, -1e-5,
         -0.00501, -1e-5, 0.00498, -1e-5],
        [-59.99999, 100.0, 60.0, 12.0, -11.99999, 12.0, -0.01399, 1e-5, -0.00759, 1e-5, -0.00498,
         1e-5, 0.00501, 1e-5],
        True,
    ),
    (
        [0.236, 0.0, -0.7291, 0.0, 0.1399, 0.1817, 0.1487, 0.3064, 0.3042, -0.1372, 0.7931, -0.2649,
         -0.1283, 0.7838, 0.6124, 0.0, -0.7995, 0.839, 0.0, 0.0, -0.7011, 0.7363, -0.675, 0.2311,
         0.0, 0.0],
        [-60.0, 99.99999, 10.46655, 3.37134, -12.0, 11.99999, -4e-5, -2e-5, 0.00759, -1e-5,
         -0.00501, -1e-5, 1e-5, -2e-5],
        [-59.99999, 100.0, 10.46665, 3.37138, -11.99999, 12.0, -1e-5, 2e-5, 0.00762, 1e-5, -0.00498,
         1e-5, 5e-5, 2e-5],
        True,
    ),
    (
        [-0.03163, -0.02394, 0.04645, 0.2277, -0.1542, 0.1924, -0.2373, -0.2202, -0.2475, 0.009161,
         -0.182, 0.04718, -0.2753, 0.2885, 0.1747, 0.2498, -0.08005, 0.2679, -0.1964, -0.05303,
         -0.04276, -0.1706, 0.21, -0.205, -0.1388, 0.05417],
        [-60.0, 99.99999, 59.99999, 0.36509, 11.99999, 6.67703, -0.01402, -1e-5, -0.00762, -1e-5,
         0.00494, -2e-5, -0.00501, -1e-5],
        [-59.99999, 100.0, 60.0, 0.36523, 12.0, 6.67707, -0.01399, 1e-5, -0.00759, 1e-5, 0.00497,
         2e-5, -0.00498, 1e-5],
        True,
    ),
    (
        [-180.2, -334.3, 163.1, 652.6, 1122.0, -625.4, -514.5, -497.0, 6.125, 7.851, 94.7, -192.5,
         305.2, 1430.0, 1064.0, 652.6, 212.3, 832.2, -892.6, 688.9, -649.4, -806.4, -359.1, 359.1,
         411.0, -1270.0],
        [59.99999, 99.99999, -60.0, -12.0, -12.0, 11.99999, -0.01402, -1e-5, -0.00762, -1e-5,
         -0.00014, -0.00032, -0.00501, -1e-5],
        [60.0, 100.0, -59.99999, -11.99999, -11.99999, 12.0, -0.01399, 1e-5, -0.00759, 1e-5,
         0.00014, 0.00032, -0.00498, 1e-5],
        True,
    ),
    (
        [340.6, 0.0, 0.0, -106.7, -684.7, -500.7, 934.2, 335.0, -722.0, 39.0, 0.0, 590.3, -567.6,
         478.3, -773.7, -228.5, -340.1, 0.0, 137.9, 497.2, -37.02, -641.0, -260.1, -851.3, -390.7,
         -289.7],
        [-60.0, -100.0, 59.99999, -12.0, 11.99999, -12.0, 0.01399, -1e-5, -0.00762, -1e-5, -0.00501,
         -1e-5, -0.00501, -1e-5],
        [-59.99999, -99.99999, 60.0, -11.99999, 12.0, -11.99999, 0.01402, 1e-5, -0.00759, 1e-5,
         -0.00498, 1e-5, -0.00498, 1e-5],
        True,
    ),
    (
        [-513.2, 884.2, 261.6, -272.4, -116.5, -670.8, -166.7, -218.7, 902.6, 865.6, -672.4, -476.7,
         -360.6, 364.9, 826.3, -728.1, 18.11, 803.9, -852.0, -237.1, 590.6, -826.4, -622.9, -632.0,
         767.2, 407.5],
        [59.99999, 99.99999, -60.0, -12.0, 11.99999, 11.99999, -0.01402, -1e-5, -0.00762, -1e-5,
         -0.00501, -1e-5, 0.00498, -1e-5],
        [60.0, 100.0, -59.99999, -11.99999, 12.0, 12.0, -0.01399, 1e-5, -0.00759, 1e-5, -0.00498,
         1e-5, 0.00501, 1e-5],
        True,
    ),
    (
        [-0.4851, -3.127, -3.142, 2.17, 2.134, -4.314, -1.665, 2.834, 0.211, 1.444, 3.42, 3.641,
         -3.921, -0.1601, 1.286, 0.06091, -0.8384, 2.615, 2.583, -2.05, 1.082, -3.899, -1.691,
         1.284, -0.7668, 1.18],
        [-59.98511, -100.0, 59.99999, -12.0, -12.0, 10.69748, 0.01399, -1e-5, -0.00762, -1e-5,
         -0.00501, -1e-5, 0.00498, -1e-5],
        [-59.9849, -99.99999, 60.0, -11.99999, -11.99999, 10.69752, 0.01402, 1e-5, -0.00759, 1e-5,
         -0.00498, 1e-5, 0.00501, 1e-5],
        True,
    ),
    (
        [-0.003605, 0.002055, -0.004131, -0.008522, 0.004813, -0.006786, 0.009616, 0.003171,
         -0.006756, 0.005365, 0.006628, 0.007639, -0.008262, -0.004631, 0.00412, 0.001947, 0.003918,
         0.005358, 0.009937, 0.006534, -0.001158, -0.003951, -0.005984, 0.0001378, 0.009458,
         0.00181],
        [-10.57276, -87.36515, 37.75988, 4.35807, -5.63731, 1.07385, 0.01399, -1e-5, -0.00516,
         -2e-5, -0.00501, -1e-5, 0.00498, -1e-5],
        [-10.57272, -87.36507, 37.75994, 4.3581, -5.63728, 1.07388, 0.01402, 1e-5, -0.00513, 2e-5,
         -0.00498, 1e-5, 0.00501, 1e-5],
        True,
    ),
    (
        [-1.957, -0.5196, 0.0, 1.822, -0.9401, 1.125, 0.7362, -0.0921, -0.1394, 0.4504, 2.345, 0.0,
         -0.187, -1.449, -0.7293, 0.0, 2.276, 1.931, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -2.593, 0.0],
        [59.99999, -100.0, -58.44144, -12.0, 11.99999, 11.99999, 1e-5, -2e-5, 2e-5, -2e-5, 3e-5,
         -2e-5, -0.00501, -1e-5],
        [60.0, -99.99999, -58.44136, -11.99999, 12.0, 12.0, 4e-5, 2e-5, 5e-5, 2e-5, 6e-5, 2e-5,
         -0.00498, 1e-5],
        True,
    ),
    (
        [0.0008736, -0.004346, -0.009395, 0.004207, -0.009842, 0.0, 0.0006107, 0.008442, -0.00821,
         -0.001881, -0.009514, -0.003148, 0.002445, -0.004419, -0.005805, -0.007686, 0.0, 0.003905,
         0.003439, 0.008977, -0.009946, 0.002944, 0.002008, 0.001775, 0.009255, 0.0],
        [3.19354, -70.14861, 43.82534, -3.90893, -4.22472, 0.3593, 0.0124, -2e-5, -0.00703, -2e-5,
         0.00381, -2e-5, 0.00498, -1e-5],
        [3.19358, -70.14852, 43.82542, -3.90889, -4.22469, 0.35934, 0.01243, 2e-5, -0.007, 2e-5,
         0.00384, 2e-5, 0.00501, 1e-5],
        True,
    ),
    (
        [-0.005025, 0.001523, 0.001841, 0.001445, -0.005538, 0.009055, -0.001057, 0.0, 0.00399,
         -0.004051, 0.0, -0.00207, 0.007622, 0.001625, 0.007635, 0.003851, 0.004505, 2.649e-5, 0.0,
         0.00288, -0.001523, 0.002128, -0.009616, 0.0, 0.003203, -0.004198],
        [26.28179, -16.05298, 2.40288, 3.21665, 2.3929, -0.80741, 0.00286, -2e-5, 0.00056, -2e-5,
         -0.00501, -1e-5, -0.00104, -2e-5],
        [26.28184, -16.05294, 2.40292, 3.21669, 2.39294, -0.80738, 0.00289, 2e-5, 0.00059, 2e-5,
         -0.00498, 1e-5, -0.00101, 2e-5],
        True,
    ),
    (
        [-0.004087, -0.007114, -0.003336, 0.006259, -0.006947, -0.005435, -0.00853, 0.004163,
         -0.002036, -0.003762, 0.004416, -0.003272, 0.004487, 0.006417, -0.005588, 0.009579,
         -0.006979, -0.004206, -0.006297, -0.003054, -0.0004556, 0.0004157, 0.007195, 0.007888,
         -0.005492, 0.00241],
        [18.57557, 69.87142, -2.0338, -2.351, 3.36964, 0.11877, -0.00939, -2e-5, -4e-5, -2e-5,
         0.00498, -1e-5, -0.0031, -2e-5],
        [18.57561, 69.87152, -2.03376, -2.35097, 3.36967, 0.11881, -0.00936, 2e-5, -1e-5, 2e-5,
         0.00501, 1e-5, -0.00307, 2e-5],
        True,
    ),
    (
        [-840.3, 294.8, -487.1, 448.6, 1018.0, 0.4263, -621.4, 865.6, 676.4, 555.0, -214.5, -379.2,
         -81.69, 950.3, 584.5, -109.2, -380.0, -108.0, -274.4, 274.4, 999.3, -309.3, -453.5, -99.98,
         -197.5, -867.4],
        [59.99999, -100.0, -60.0, -12.0, -12.0, 11.99999, -0.00013, -0.00024, 0.00759, -1e-5,
         -0.00501, -1e-5, -0.00501, -1e-5],
        [60.0, -99.99999, -59.99999, -11.99999, -11.99999, 12.0, 9e-5, 0.00024, 0.00762, 1e-5,
         -0.00498, 1e-5, -0.00498, 1e-5],
        True,
    ),
    (
        [0.0, 0.02108, -0.02804, -0.06989, 0.07083, 0.08645, -0.09413, 0.09775, 0.05749, -0.09839,
         -0.007698, 0.007283, -0.05375, 0.01257, 0.08066, -0.022, -0.02879, 0.06748, 0.06716,
         -0.03892, 0.06864, 0.00849, 0.0539, -0.002277, -0.0779, 0.07593],
        [-60.0, -98.21551, 17.12772, 4.5158, -10.38969, -1.72553, 0.01399, -1e-5, 0.00759, -1e-5,
         0.00498, -1e-5, -0.00196, -2e-5],
        [-59.99999, -98.21541, 17.12782, 4.51584, -10.38959, -1.72549, 0.01402, 1e-5, 0.00762, 1e-5,
         0.00501, 1e-5, -0.00192, 2e-5],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, 1.5, 1.5, 1.5, 1.5,
         1.5, 1.5, 1.5, 1.5],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5, 1.49999, 1.49999, 1.49999, 1.49999, 1.49999,
         1.49999, 1.49999, 1.49999],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001, 1.50001,
         1.50001, 1.50001],
        False,
    ),
]
# fmt: on

# gpcompile checksum: 180cb5cd3c8714a3
