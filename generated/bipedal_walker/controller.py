"""Controller for gymnasium:BipedalWalker-v3. Call it every 0.02 s.

Prototypes:
    Prototype 1, weight 4.521: if close to
        hull_angle=0.105, hull_velocity=-0.001, forward_velocity=0.015,
        upward_velocity=0.009, hip1_angle=1.135, hip1_velocity=-0.007,
        knee1_angle=0.935, knee1_velocity=-0.001, foot1_contact=1,
        hip2_angle=-0.768, hip2_velocity=0.066, knee2_angle=-0.037,
        knee2_velocity=-0.546, foot2_contact=0, lidar0=0.246, lidar1=0.249,
        lidar2=0.257, lidar3=0.271, lidar4=0.292, lidar5=0.328, lidar6=0.387,
        lidar7=0.486, lidar8=0.688, lidar9=1
    do
        hip1=-0.08955, knee1=-4.357, hip2=2.891, knee2=2.352
    Prototype 2, weight 45.24: if close to
        hull_angle=0.508, hull_velocity=0.061, forward_velocity=0.332,
        upward_velocity=-0.011, hip1_angle=1.104, hip1_velocity=0,
        knee1_angle=0.935, knee1_velocity=0, foot1_contact=0, hip2_angle=-0.403,
        hip2_velocity=-1.034, knee2_angle=-0.477, knee2_velocity=0.353,
        foot2_contact=1, lidar0=0.322, lidar1=0.326, lidar2=0.34, lidar3=0.362,
        lidar4=0.395, lidar5=0.446, lidar6=0.52, lidar7=0.622, lidar8=0.852,
        lidar9=1
    do
        hip1=0.2981, knee1=-0.1643, hip2=-0.06826, knee2=0.6666
    Prototype 3, weight 6.831: if close to
        hull_angle=-0.105, hull_velocity=0.049, forward_velocity=0.179,
        upward_velocity=0.08, hip1_angle=1.11, hip1_velocity=0, knee1_angle=0.64,
        knee1_velocity=-0.777, foot1_contact=0, hip2_angle=-0.786,
        hip2_velocity=-0.289, knee2_angle=0.106, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.369, lidar1=0.372, lidar2=0.383, lidar3=0.406, lidar4=0.44,
        lidar5=0.492, lidar6=0.578, lidar7=0.729, lidar8=1, lidar9=1
    do
        hip1=1.638, knee1=0.2464, hip2=0.6609, knee2=-0.5044
    Prototype 4, weight 19.52: if close to
        hull_angle=0.329, hull_velocity=0.073, forward_velocity=0.084,
        upward_velocity=-0.02, hip1_angle=1.019, hip1_velocity=-0.335,
        knee1_angle=0.731, knee1_velocity=1, foot1_contact=0, hip2_angle=-0.812,
        hip2_velocity=0.081, knee2_angle=-0.36, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.269, lidar1=0.272, lidar2=0.283, lidar3=0.301, lidar4=0.329,
        lidar5=0.376, lidar6=0.453, lidar7=0.561, lidar8=0.759, lidar9=1
    do
        hip1=0.0007808, knee1=-0.1628, hip2=0.7799, knee2=1.17
    Prototype 5, weight 77.34: if close to
        hull_angle=0.045, hull_velocity=0.004, forward_velocity=0.004,
        upward_velocity=-0.046, hip1_angle=0.11, hip1_velocity=-0.583,
        knee1_angle=0.372, knee1_velocity=0.506, foot1_contact=1, hip2_angle=0.074,
        hip2_velocity=0.352, knee2_angle=-0.069, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.455, lidar1=0.46, lidar2=0.476, lidar3=0.505, lidar4=0.551,
        lidar5=0.621, lidar6=0.731, lidar7=0.914, lidar8=1, lidar9=1
    do
        hip1=0.5533, knee1=0.3204, hip2=-1.437, knee2=-0.4179
    Prototype 6, weight 6.905: if close to
        hull_angle=0.39, hull_velocity=-0.02, forward_velocity=0.38,
        upward_velocity=-0.109, hip1_angle=1.18, hip1_velocity=1.034,
        knee1_angle=0.816, knee1_velocity=-1, foot1_contact=0, hip2_angle=-0.775,
        hip2_velocity=0.758, knee2_angle=0.075, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.347, lidar1=0.351, lidar2=0.364, lidar3=0.39, lidar4=0.431,
        lidar5=0.489, lidar6=0.582, lidar7=0.756, lidar8=1, lidar9=1
    do
        hip1=-0.2861, knee1=-0.1461, hip2=-0.1158, knee2=-0.02759
    Prototype 7, weight 23.08: if close to
        hull_angle=-0.037, hull_velocity=-0.06, forward_velocity=-0.033,
        upward_velocity=-0.034, hip1_angle=0, hip1_velocity=0.997,
        knee1_angle=0.642, knee1_velocity=-1, foot1_contact=1, hip2_angle=0.352,
        hip2_velocity=1, knee2_angle=0.156, knee2_velocity=-1, foot2_contact=1,
        lidar0=0.455, lidar1=0.46, lidar2=0.476, lidar3=0.505, lidar4=0.551,
        lidar5=0.622, lidar6=0.732, lidar7=0.914, lidar8=1, lidar9=1
    do
        hip1=2.508, knee1=0.7832, hip2=-3.379, knee2=2.303
    Prototype 8, weight 103.4: if close to
        hull_angle=0.096, hull_velocity=0.081, forward_velocity=0.041,
        upward_velocity=-0.041, hip1_angle=0.236, hip1_velocity=-0.803,
        knee1_angle=0.081, knee1_velocity=-0.413, foot1_contact=0,
        hip2_angle=-0.287, hip2_velocity=-1, knee2_angle=0.528, knee2_velocity=-1,
        foot2_contact=1, lidar0=0.458, lidar1=0.463, lidar2=0.48, lidar3=0.509,
        lidar4=0.555, lidar5=0.626, lidar6=0.737, lidar7=0.921, lidar8=1, lidar9=1
    do
        hip1=3.541, knee1=2.918, hip2=-0.03328, knee2=-2.073
    Prototype 9, weight 100.8: if close to
        hull_angle=-0.03, hull_velocity=-0.02, forward_velocity=0.114,
        upward_velocity=0.064, hip1_angle=1.14, hip1_velocity=0.022,
        knee1_angle=0.935, knee1_velocity=0.004, foot1_contact=1, hip2_angle=-0.817,
        hip2_velocity=0.134, knee2_angle=0.637, knee2_velocity=0.122,
        foot2_contact=1, lidar0=0.301, lidar1=0.305, lidar2=0.314, lidar3=0.332,
        lidar4=0.357, lidar5=0.397, lidar6=0.464, lidar7=0.588, lidar8=0.809,
        lidar9=1
    do
        hip1=-0.6277, knee1=-1.844, hip2=0.9268, knee2=-3.641
    Prototype 10, weight 47.5: if close to
        hull_angle=0.139, hull_velocity=-0.006, forward_velocity=0.052,
        upward_velocity=0.005, hip1_angle=1.135, hip1_velocity=0, knee1_angle=0.935,
        knee1_velocity=0, foot1_contact=0, hip2_angle=-0.793, hip2_velocity=-0.301,
        knee2_angle=0.012, knee2_velocity=1, foot2_contact=1, lidar0=0.25,
        lidar1=0.253, lidar2=0.262, lidar3=0.278, lidar4=0.303, lidar5=0.342,
        lidar6=0.403, lidar7=0.503, lidar8=0.687, lidar9=1
    do
        hip1=0.4919, knee1=2.712, hip2=-0.2243, knee2=5.256
    A prototype's distance is the sum of (observation - state) ** 2.
    Its pull is weight * exp(-1 * distance).
    An action is sum(pull * the prototype's action) / (1 + sum(pull)).

How to read them:
    All prototypes act at once, each by its pull. Far from all of them, actions are 0.
    Following only the nearest prototype would be another policy, and an untested one.
    Arithmetic is float32.
    An action that comes out as NaN becomes 0.
    A reading that is not finite gives every action its rest.
    Last, each action is clipped to its range.

Observations:
    index  name              range                    used
    0      hull_angle        -3.1415927 to 3.1415927  yes
    1      hull_velocity     -5 to 5                  yes
    2      forward_velocity  -5 to 5                  yes
    3      upward_velocity   -5 to 5                  yes
    4      hip1_angle        -3.1415927 to 3.1415927  yes
    5      hip1_velocity     -5 to 5                  yes
    6      knee1_angle       -3.1415927 to 3.1415927  yes
    7      knee1_velocity    -5 to 5                  yes
    8      foot1_contact     -0 to 5                  yes
    9      hip2_angle        -3.1415927 to 3.1415927  yes
    10     hip2_velocity     -5 to 5                  yes
    11     knee2_angle       -3.1415927 to 3.1415927  yes
    12     knee2_velocity    -5 to 5                  yes
    13     foot2_contact     -0 to 5                  yes
    14     lidar0            -1 to 1                  yes
    15     lidar1            -1 to 1                  yes
    16     lidar2            -1 to 1                  yes
    17     lidar3            -1 to 1                  yes
    18     lidar4            -1 to 1                  yes
    19     lidar5            -1 to 1                  yes
    20     lidar6            -1 to 1                  yes
    21     lidar7            -1 to 1                  yes
    22     lidar8            -1 to 1                  yes
    23     lidar9            -1 to 1                  yes

Actions:
    index  name   range
    0      hip1   -1 to 1
    1      knee1  -1 to 1
    2      hip2   -1 to 1
    3      knee2  -1 to 1

Observations are in the environment's own normalised units.

Mean return 229.7 over 100 held-out episodes; the zero-action baseline scores -91.9.
Of these episodes, 62 reached the goal, 24 failed and 0 diverged.
Simulated only: up to 1600 steps each, gymnasium engine, seed 0.
It holds up to 60 ms of delay, each with the other trained conditions at their
    worst.

Generated by gpcompile from policy sha256:77668a19659b207c; regenerate, do not edit.
"""

import jax.numpy as jnp

# The prototypes above, one to a row.
# fmt: off
_SHARPNESS = 1.0
_SCALES = jnp.float32([
    1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0,
    1.0, 1.0, 1.0, 1.0, 1.0
])
_WEIGHTS = jnp.float32([
    4.521, 45.24, 6.831, 19.52, 77.34, 6.905, 23.08, 103.4, 100.8, 47.5
])
_STATES = jnp.float32([
    [0.105, -0.001, 0.015, 0.009, 1.135, -0.007, 0.935, -0.001, 1.0, -0.768, 0.066, -0.037, -0.546,
     0.0, 0.246, 0.249, 0.257, 0.271, 0.292, 0.328, 0.387, 0.486, 0.688, 1.0],
    [0.508, 0.061, 0.332, -0.011, 1.104, 0.0, 0.935, 0.0, 0.0, -0.403, -1.034, -0.477, 0.353, 1.0,
     0.322, 0.326, 0.34, 0.362, 0.395, 0.446, 0.52, 0.622, 0.852, 1.0],
    [-0.105, 0.049, 0.179, 0.08, 1.11, 0.0, 0.64, -0.777, 0.0, -0.786, -0.289, 0.106, -1.0, 0.0,
     0.369, 0.372, 0.383, 0.406, 0.44, 0.492, 0.578, 0.729, 1.0, 1.0],
    [0.329, 0.073, 0.084, -0.02, 1.019, -0.335, 0.731, 1.0, 0.0, -0.812, 0.081, -0.36, -1.0, 0.0,
     0.269, 0.272, 0.283, 0.301, 0.329, 0.376, 0.453, 0.561, 0.759, 1.0],
    [0.045, 0.004, 0.004, -0.046, 0.11, -0.583, 0.372, 0.506, 1.0, 0.074, 0.352, -0.069, -1.0, 0.0,
     0.455, 0.46, 0.476, 0.505, 0.551, 0.621, 0.731, 0.914, 1.0, 1.0],
    [0.39, -0.02, 0.38, -0.109, 1.18, 1.034, 0.816, -1.0, 0.0, -0.775, 0.758, 0.075, -1.0, 0.0,
     0.347, 0.351, 0.364, 0.39, 0.431, 0.489, 0.582, 0.756, 1.0, 1.0],
    [-0.037, -0.06, -0.033, -0.034, 0.0, 0.997, 0.642, -1.0, 1.0, 0.352, 1.0, 0.156, -1.0, 1.0,
     0.455, 0.46, 0.476, 0.505, 0.551, 0.622, 0.732, 0.914, 1.0, 1.0],
    [0.096, 0.081, 0.041, -0.041, 0.236, -0.803, 0.081, -0.413, 0.0, -0.287, -1.0, 0.528, -1.0, 1.0,
     0.458, 0.463, 0.48, 0.509, 0.555, 0.626, 0.737, 0.921, 1.0, 1.0],
    [-0.03, -0.02, 0.114, 0.064, 1.14, 0.022, 0.935, 0.004, 1.0, -0.817, 0.134, 0.637, 0.122, 1.0,
     0.301, 0.305, 0.314, 0.332, 0.357, 0.397, 0.464, 0.588, 0.809, 1.0],
    [0.139, -0.006, 0.052, 0.005, 1.135, 0.0, 0.935, 0.0, 0.0, -0.793, -0.301, 0.012, 1.0, 1.0,
     0.25, 0.253, 0.262, 0.278, 0.303, 0.342, 0.403, 0.503, 0.687, 1.0],
])
_PROTOTYPE_ACTIONS = jnp.float32([
    [-0.08955, -4.357, 2.891, 2.352],
    [0.2981, -0.1643, -0.06826, 0.6666],
    [1.638, 0.2464, 0.6609, -0.5044],
    [0.0007808, -0.1628, 0.7799, 1.17],
    [0.5533, 0.3204, -1.437, -0.4179],
    [-0.2861, -0.1461, -0.1158, -0.02759],
    [2.508, 0.7832, -3.379, 2.303],
    [3.541, 2.918, -0.03328, -2.073],
    [-0.6277, -1.844, 0.9268, -3.641],
    [0.4919, 2.712, -0.2243, 5.256],
])
# fmt: on


def control_law(observation):
    """Return the blend of the prototypes' actions, before any check or clipping."""
    offsets = (observation[..., None, :] - _STATES) / _SCALES
    distances = (offsets * offsets).sum(axis=-1)
    pulls = (_WEIGHTS * jnp.exp(-_SHARPNESS * distances))[..., None]
    return (pulls * _PROTOTYPE_ACTIONS).sum(axis=-2) / (1 + pulls.sum(axis=-2))


OBSERVATIONS = (
    "hull_angle", "hull_velocity", "forward_velocity", "upward_velocity", "hip1_angle",
    "hip1_velocity", "knee1_angle", "knee1_velocity", "foot1_contact", "hip2_angle",
    "hip2_velocity", "knee2_angle", "knee2_velocity", "foot2_contact", "lidar0", "lidar1",
    "lidar2", "lidar3", "lidar4", "lidar5", "lidar6", "lidar7", "lidar8", "lidar9",
)
ACTIONS = ("hip1", "knee1", "hip2", "knee2")
PERIOD = 0.02  # seconds between calls
POLICY_HASH = "77668a19659b207c"

# fmt: off
_USED = [  # the observations that the law reads
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23
]
# fmt: on
_LOW = [-1.0, -1.0, -1.0, -1.0]  # the range of each action
_HIGH = [1.0, 1.0, 1.0, 1.0]
_REST = [0.0, 0.0, 0.0, 0.0]  # the actions after a fault


def act(observation):
    """Return the actions (..., 4) for observations (..., 24). They are finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action is at rest, and so is every action after a bad reading."""
    observation = _check_observation(observation)
    readings = observation[..., _USED]
    action = control_law(readings)

    ok = jnp.isfinite(readings).all(axis=-1)
    action = jnp.where(ok[..., None], action, jnp.float32(_REST))
    failed = jnp.isnan(action)
    ok &= ~failed.any(axis=-1)
    action = jnp.where(failed, jnp.float32(_REST), action)
    action = jnp.clip(action, jnp.float32(_LOW), jnp.float32(_HIGH))
    return action, ok


def act_named(**readings):
    """Return (a dict of actions, ok), with each signal by its name."""
    action, ok = act_checked(_as_array(readings))
    return _by_name(action), ok


def in_envelope(observation):
    """Tell whether the used observations are near those that the policy was tested on."""
    observation = _check_observation(observation)
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        -0.897, -0.286, -0.452, -0.412, 0.0458, -2.02, -1.15, -3.05, -0.202, -1.25, -2.77, -1.27,
        -3.82, -0.202, 0.159, 0.158, 0.162, 0.171, 0.187, 0.211, 0.236, 0.263, 0.38, 0.685
    ])
    high = jnp.float32([
        1.42, 0.23, 0.914, 0.318, 1.54, 2.78, 1.83, 3.27, 1.21, 0.692, 2.5, 1.41, 2.29, 1.21, 0.537,
        0.544, 0.563, 0.598, 0.651, 0.735, 0.867, 1.13, 1.11, 1.06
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
        raise ValueError(f"expected shape (..., 24), got {observation.shape}")
    return observation


def self_test():
    """Raise AssertionError if this machine disagrees with the recorded vectors."""
    for values, lowest, highest, expected_ok in _VECTORS:
        observation = [0.0] * len(OBSERVATIONS)
        for place, index in enumerate(_USED):
            observation[index] = values[place]
        action, ok = act_checked(observation)
        inside = (jnp.float32(lowest) <= action) & (action <= jnp.float32(highest))
        if not inside.all() or ok != expected_ok:
            raise AssertionError(f"{observation} gave {action} with ok={ok}")


# Each vector: the used observations, the lowest and highest correct actions, and ok.
# fmt: off
_VECTORS = [
    (
        [-0.09345, 0.3215, 0.6907, 0.5894, 1.208, -0.8798, 0.814, 0.2804, -0.283, -0.2188, -0.114,
         -0.2198, -1.167, 0.7708, 0.5838, 0.01045, 0.6122, -0.2183, 0.09104, 0.07551, 0.6218, 0.194,
         0.6103, 0.6993],
        [0.35616, 0.14314, 0.18738, -0.01135],
        [0.35621, 0.14319, 0.18742, -0.0113],
        True,
    ),
    (
        [0.0, 0.1364, 0.5705, 0.0, 1.382, 1.081, 0.627, -1.198, 0.0, -0.6429, 0.9075, 0.2631,
         -1.178, 0.0, 0.5157, 0.2714, 0.3877, 0.0, 0.3904, 0.5567, 0.5415, 0.8655, 1.011, 0.8928],
        [-0.09366, -0.10856, -0.08412, -0.03663],
        [-0.09363, -0.10853, -0.08409, -0.0366],
        True,
    ),
    (
        [0.3882, 0.3575, -0.1642, -0.181, 1.134, -0.09919, 0.9268, -0.3095, 1.178, -0.8993,
         -0.00986, -0.4674, -0.7154, -0.2005, 0.1198, 0.4011, 0.04011, 0.4062, -0.04051, 0.454,
         0.1114, 0.5121, 0.4331, 1.185],
        [-0.06272, -1.0, 0.99999, 0.05748],
        [-0.06268, -0.99999, 1.0, 0.05755],
        True,
    ),
    (
        [0.01754, -0.01475, -0.03861, -0.05522, 0.0, 0.0, 0.5848, -1.059, 0.9913, 0.0, 0.0, 0.0,
         -1.03, 0.9548, 0.3952, 0.4129, 0.4905, 0.0, 0.0, 0.6109, 0.6907, 0.931, 0.9988, 1.06],
        [0.99999, 0.87716, -1.0, -0.20532],
        [1.0, 0.87722, -0.99999, -0.20525],
        True,
    ),
    (
        [0.0, 0.01863, 0.0, 0.0, 0.2272, -0.8041, 0.1379, -0.4667, -0.1482, -0.1555, -1.127, 0.0,
         -1.113, 0.8358, 0.6059, 0.0, 0.6681, 0.675, 0.6669, 0.5579, 0.566, 0.8831, 0.8907, 0.85],
        [0.99999, 0.99999, -0.03757, -1.0],
        [1.0, 1.0, -0.03754, -0.99999],
        True,
    ),
    (
        [0.5705, 0.6494, 0.0, -0.5676, 0.7341, -0.1166, 1.059, 0.333, 0.0, 0.0, -0.679, -0.7008,
         0.94, 1.183, 0.7886, 0.0, 0.6359, 0.6933, 0.895, 0.01777, 0.5914, 0.0, 0.0, 0.0],
        [0.12971, 0.30582, -0.03936, 0.81605],
        [0.12975, 0.30586, -0.03933, 0.8161],
        True,
    ),
    (
        [0.5192, 0.1126, 0.3694, 0.01643, 1.111, 0.05172, 0.9341, 0.04578, 0.0409, -0.438, -1.001,
         0.0, 0.3313, 0.0, 0.3228, 0.0, 0.2907, 0.3638, 0.0, 0.4128, 0.5417, 0.0, 0.792, 0.997],
        [0.27304, 0.41269, 0.01119, 0.99999],
        [0.27308, 0.41274, 0.01122, 1.0],
        True,
    ),
    (
        [0.3909, -0.02201, 0.3795, -0.1089, 1.182, 1.032, 0.8156, 0.0, -0.0006425, -0.7745, 0.7571,
         0.07382, 0.0, 0.0003149, 0.3478, 0.0, 0.3658, 0.388, 0.4316, 0.0, 0.5824, 0.7579, 0.998,
         1.001],
        [-0.16264, -0.51739, 0.38969, -0.55942],
        [-0.1626, -0.51733, 0.38973, -0.55934],
        True,
    ),
    (
        [-0.1495, 0.5078, 0.05016, 0.1563, 1.083, 0.05152, 0.7399, 0.2545, 1.484, -0.1353, 0.3387,
         -0.1463, -0.2615, 0.1684, 0.5848, -0.007986, 0.5367, 0.1154, 0.1669, 0.6359, 0.6112, 1.241,
         1.197, 1.282],
        [-0.03904, -0.83405, 0.00922, -1.0],
        [-0.039, -0.834, 0.00928, -0.99999],
        True,
    ),
    (
        [0.0, 0.06243, 0.1043, -0.01503, 1.025, -0.342, 0.0, 0.9986, 0.01607, -0.8175, 0.0, -0.3722,
         -0.9843, -0.009414, 0.2867, 0.2616, 0.2814, 0.2995, 0.3366, 0.3827, 0.473, 0.5578, 0.7432,
         1.012],
        [0.11818, -0.11598, 0.44631, 0.78427],
        [0.11821, -0.11594, 0.44635, 0.78431],
        True,
    ),
    (
        [0.0, 0.1424, 0.6824, 0.3922, 0.0, -0.4695, 0.3668, 0.7607, 0.334, -1.141, 0.2708, -0.3622,
         -1.573, -0.3792, 0.7434, 0.0, 0.0609, 0.581, 0.0, 0.2349, 0.6773, 0.1486, 1.165, 0.6055],
        [0.16754, 0.03575, -0.18504, 0.1554],
        [0.16757, 0.03579, -0.185, 0.15545],
        True,
    ),
    (
        [0.008954, 0.0, -0.0009396, -0.01049, 0.0, 0.9807, 0.6051, 0.0, 0.0, 0.3829, 0.9991, 0.1771,
         0.0, 1.056, 0.4195, 0.4589, 0.0, 0.5567, 0.5935, 0.6432, 0.788, 0.8635, 1.002, 0.9885],
        [0.99039, 0.2172, -1.0, 0.67225],
        [0.99045, 0.21724, -0.99999, 0.67232],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: c1c6ccc3068793cc
