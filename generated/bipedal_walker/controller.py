"""Controller for gymnasium:BipedalWalker-v3. Call it every 0.02 s.

Prototypes:
    Prototype 1, weight 13.61: if close to
        hull_angle=-0.089, hull_velocity=-0.153, forward_velocity=0.3,
        upward_velocity=0.041, hip1_angle=0.998, hip1_velocity=0.188,
        knee1_angle=0.935, knee1_velocity=0, foot1_contact=0, hip2_angle=-0.737,
        hip2_velocity=1, knee2_angle=0.65, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.37, lidar1=0.378, lidar2=0.394, lidar3=0.42, lidar4=0.458,
        lidar5=0.522, lidar6=0.623, lidar7=0.806, lidar8=1, lidar9=1
    do
        hip1=1.655, knee1=-3.001, hip2=2.878, knee2=-1.894
    Prototype 2, weight 345.2: if close to
        hull_angle=0.365, hull_velocity=0.089, forward_velocity=0.061,
        upward_velocity=-0.205, hip1_angle=0.901, hip1_velocity=-0.743,
        knee1_angle=0.569, knee1_velocity=1, foot1_contact=0, hip2_angle=-0.087,
        hip2_velocity=-0.564, knee2_angle=-0.565, knee2_velocity=-0.38,
        foot2_contact=1, lidar0=0.339, lidar1=0.343, lidar2=0.355, lidar3=0.377,
        lidar4=0.411, lidar5=0.463, lidar6=0.546, lidar7=0.682, lidar8=0.936,
        lidar9=1
    do
        hip1=0.2378, knee1=0.3945, hip2=0.1626, knee2=2.775
    Prototype 3, weight 1.939: if close to
        hull_angle=-0.208, hull_velocity=0, forward_velocity=0.254,
        upward_velocity=0.001, hip1_angle=1.127, hip1_velocity=0,
        knee1_angle=-0.055, knee1_velocity=-1, foot1_contact=1, hip2_angle=0.008,
        hip2_velocity=0.951, knee2_angle=-0.443, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.396, lidar1=0.406, lidar2=0.42, lidar3=0.454, lidar4=0.499,
        lidar5=0.563, lidar6=0.666, lidar7=0.82, lidar8=1, lidar9=1
    do
        hip1=-0.8185, knee1=0.02567, hip2=-0.8207, knee2=-0.4418
    Prototype 4, weight 96.04: if close to
        hull_angle=0.107, hull_velocity=0.057, forward_velocity=0.164,
        upward_velocity=-0.118, hip1_angle=1.131, hip1_velocity=0,
        knee1_angle=-0.644, knee1_velocity=-1, foot1_contact=0, hip2_angle=0.116,
        hip2_velocity=-0.145, knee2_angle=-0.603, knee2_velocity=0, foot2_contact=0,
        lidar0=0.342, lidar1=0.345, lidar2=0.356, lidar3=0.378, lidar4=0.416,
        lidar5=0.466, lidar6=0.543, lidar7=0.666, lidar8=0.908, lidar9=1
    do
        hip1=3.433, knee1=2.363, hip2=-0.7284, knee2=2.316
    Prototype 5, weight 90.83: if close to
        hull_angle=-0.127, hull_velocity=-0.015, forward_velocity=0.043,
        upward_velocity=0.011, hip1_angle=1.059, hip1_velocity=0.037,
        knee1_angle=-0.625, knee1_velocity=0.024, foot1_contact=1,
        hip2_angle=-0.805, hip2_velocity=0, knee2_angle=0.142, knee2_velocity=1,
        foot2_contact=0, lidar0=0.357, lidar1=0.362, lidar2=0.376, lidar3=0.401,
        lidar4=0.438, lidar5=0.498, lidar6=0.583, lidar7=0.732, lidar8=1, lidar9=1
    do
        hip1=-2.142, knee1=0.355, hip2=2.978, knee2=-1.311
    Prototype 6, weight 25.35: if close to
        hull_angle=0.094, hull_velocity=-0.003, forward_velocity=0.004,
        upward_velocity=0.052, hip1_angle=1.111, hip1_velocity=0, knee1_angle=0.088,
        knee1_velocity=-1, foot1_contact=0, hip2_angle=-0.236, hip2_velocity=1,
        knee2_angle=0.08, knee2_velocity=-1, foot2_contact=0, lidar0=0.523,
        lidar1=0.524, lidar2=0.535, lidar3=0.565, lidar4=0.611, lidar5=0.674,
        lidar6=0.772, lidar7=0.975, lidar8=1, lidar9=1
    do
        hip1=-0.392, knee1=-0.004573, hip2=0.1717, knee2=-1.67
    Prototype 7, weight 56.31: if close to
        hull_angle=0.104, hull_velocity=-0.131, forward_velocity=0.304,
        upward_velocity=0.108, hip1_angle=1.099, hip1_velocity=0, knee1_angle=0.823,
        knee1_velocity=-1, foot1_contact=0, hip2_angle=-0.811, hip2_velocity=0.098,
        knee2_angle=0.646, knee2_velocity=1, foot2_contact=1, lidar0=0.36,
        lidar1=0.367, lidar2=0.384, lidar3=0.41, lidar4=0.448, lidar5=0.508,
        lidar6=0.606, lidar7=0.785, lidar8=1, lidar9=1
    do
        hip1=0.07251, knee1=-0.9471, hip2=0.5478, knee2=-1.013
    Prototype 8, weight 119.8: if close to
        hull_angle=-0.152, hull_velocity=-0.039, forward_velocity=-0.033,
        upward_velocity=0.005, hip1_angle=0.578, hip1_velocity=0.328,
        knee1_angle=0.407, knee1_velocity=0.27, foot1_contact=0, hip2_angle=0.45,
        hip2_velocity=1, knee2_angle=0.879, knee2_velocity=-0.275, foot2_contact=0,
        lidar0=0.484, lidar1=0.489, lidar2=0.506, lidar3=0.537, lidar4=0.586,
        lidar5=0.661, lidar6=0.778, lidar7=0.972, lidar8=1, lidar9=1
    do
        hip1=2.378, knee1=-3.669, hip2=-2.81, knee2=-4.067
    Prototype 9, weight 56.07: if close to
        hull_angle=0.277, hull_velocity=0.037, forward_velocity=-0.027,
        upward_velocity=0.016, hip1_angle=0.968, hip1_velocity=-0.997,
        knee1_angle=0.935, knee1_velocity=0, foot1_contact=0, hip2_angle=-0.809,
        hip2_velocity=-0.083, knee2_angle=-0.241, knee2_velocity=-1,
        foot2_contact=0, lidar0=0.259, lidar1=0.262, lidar2=0.271, lidar3=0.287,
        lidar4=0.314, lidar5=0.354, lidar6=0.416, lidar7=0.52, lidar8=0.714,
        lidar9=1
    do
        hip1=1.358, knee1=-0.2656, hip2=3.604, knee2=0.494
    Prototype 10, weight 27.33: if close to
        hull_angle=-0.037, hull_velocity=-0.032, forward_velocity=-0.029,
        upward_velocity=-0.032, hip1_angle=0.595, hip1_velocity=1, knee1_angle=-0.1,
        knee1_velocity=-1, foot1_contact=0, hip2_angle=0.473, hip2_velocity=1,
        knee2_angle=-0.099, knee2_velocity=-1, foot2_contact=0, lidar0=0.449,
        lidar1=0.454, lidar2=0.47, lidar3=0.498, lidar4=0.544, lidar5=0.613,
        lidar6=0.722, lidar7=0.902, lidar8=1, lidar9=1
    do
        hip1=1.201, knee1=0.294, hip2=-2.877, knee2=-0.834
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

Mean return 281.2 over 100 held-out episodes; the zero-action baseline scores -91.9.
Of these episodes, 96 reached the goal, 2 failed and 0 diverged.
Simulated only: up to 1600 steps each, gymnasium engine, seed 0.
It holds up to 0 ms of delay, each with the other trained conditions at their worst.

Generated by gpcompile from policy sha256:375bbf12445bb51d; regenerate, do not edit.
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
    13.61, 345.2, 1.939, 96.04, 90.83, 25.35, 56.31, 119.8, 56.07, 27.33
])
_STATES = jnp.float32([
    [-0.089, -0.153, 0.3, 0.041, 0.998, 0.188, 0.935, 0.0, 0.0, -0.737, 1.0, 0.65, -1.0, 0.0, 0.37,
     0.378, 0.394, 0.42, 0.458, 0.522, 0.623, 0.806, 1.0, 1.0],
    [0.365, 0.089, 0.061, -0.205, 0.901, -0.743, 0.569, 1.0, 0.0, -0.087, -0.564, -0.565, -0.38,
     1.0, 0.339, 0.343, 0.355, 0.377, 0.411, 0.463, 0.546, 0.682, 0.936, 1.0],
    [-0.208, 0.0, 0.254, 0.001, 1.127, 0.0, -0.055, -1.0, 1.0, 0.008, 0.951, -0.443, -1.0, 0.0,
     0.396, 0.406, 0.42, 0.454, 0.499, 0.563, 0.666, 0.82, 1.0, 1.0],
    [0.107, 0.057, 0.164, -0.118, 1.131, 0.0, -0.644, -1.0, 0.0, 0.116, -0.145, -0.603, 0.0, 0.0,
     0.342, 0.345, 0.356, 0.378, 0.416, 0.466, 0.543, 0.666, 0.908, 1.0],
    [-0.127, -0.015, 0.043, 0.011, 1.059, 0.037, -0.625, 0.024, 1.0, -0.805, 0.0, 0.142, 1.0, 0.0,
     0.357, 0.362, 0.376, 0.401, 0.438, 0.498, 0.583, 0.732, 1.0, 1.0],
    [0.094, -0.003, 0.004, 0.052, 1.111, 0.0, 0.088, -1.0, 0.0, -0.236, 1.0, 0.08, -1.0, 0.0, 0.523,
     0.524, 0.535, 0.565, 0.611, 0.674, 0.772, 0.975, 1.0, 1.0],
    [0.104, -0.131, 0.304, 0.108, 1.099, 0.0, 0.823, -1.0, 0.0, -0.811, 0.098, 0.646, 1.0, 1.0,
     0.36, 0.367, 0.384, 0.41, 0.448, 0.508, 0.606, 0.785, 1.0, 1.0],
    [-0.152, -0.039, -0.033, 0.005, 0.578, 0.328, 0.407, 0.27, 0.0, 0.45, 1.0, 0.879, -0.275, 0.0,
     0.484, 0.489, 0.506, 0.537, 0.586, 0.661, 0.778, 0.972, 1.0, 1.0],
    [0.277, 0.037, -0.027, 0.016, 0.968, -0.997, 0.935, 0.0, 0.0, -0.809, -0.083, -0.241, -1.0, 0.0,
     0.259, 0.262, 0.271, 0.287, 0.314, 0.354, 0.416, 0.52, 0.714, 1.0],
    [-0.037, -0.032, -0.029, -0.032, 0.595, 1.0, -0.1, -1.0, 0.0, 0.473, 1.0, -0.099, -1.0, 0.0,
     0.449, 0.454, 0.47, 0.498, 0.544, 0.613, 0.722, 0.902, 1.0, 1.0],
])
_PROTOTYPE_ACTIONS = jnp.float32([
    [1.655, -3.001, 2.878, -1.894],
    [0.2378, 0.3945, 0.1626, 2.775],
    [-0.8185, 0.02567, -0.8207, -0.4418],
    [3.433, 2.363, -0.7284, 2.316],
    [-2.142, 0.355, 2.978, -1.311],
    [-0.392, -0.004573, 0.1717, -1.67],
    [0.07251, -0.9471, 0.5478, -1.013],
    [2.378, -3.669, -2.81, -4.067],
    [1.358, -0.2656, 3.604, 0.494],
    [1.201, 0.294, -2.877, -0.834],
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
POLICY_HASH = "375bbf12445bb51d"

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
        -1.01, -0.243, -0.412, -0.309, 0.0458, -1.58, -0.975, -3.39, -0.202, -1.23, -2.53, -1.31,
        -3.4, -0.202, 0.178, 0.18, 0.187, 0.198, 0.215, 0.224, 0.24, 0.277, 0.44, 0.743
    ])
    high = jnp.float32([
        1.05, 0.195, 0.911, 0.319, 1.54, 2.36, 1.6, 3.73, 1.21, 0.772, 2.39, 1.22, 2.21, 1.21,
        0.544, 0.545, 0.555, 0.576, 0.622, 0.728, 0.88, 1.12, 1.1, 1.05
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
        [0.03148, 0.3288, 0.06355, -0.1518, 1.348, -0.4136, 0.07896, -0.6909, 1.04, -0.2906, 0.5659,
         -0.6133, -0.8645, 0.009996, 0.8096, 0.3957, 0.5654, 0.6381, 0.3402, 0.4189, 0.6925, 0.9093,
         0.8091, 0.9527],
        [0.98513, 0.62261, 0.05249, 0.14957],
        [0.9852, 0.62266, 0.05254, 0.14964],
        True,
    ),
    (
        [0.24, -0.158, 0.7491, 0.0, 1.323, 0.0, 0.0, 0.0, 0.2926, 0.0, 0.228, 0.0, 0.6903, 1.545,
         -0.1363, 0.0, 0.0, 0.3784, 0.2937, 0.9352, 0.6239, 0.0, 0.4674, 1.41],
        [0.11315, 0.07497, 0.26242, 0.47087],
        [0.1132, 0.07502, 0.26246, 0.47094],
        True,
    ),
    (
        [0.2371, 0.0967, 0.2187, -0.3034, 1.478, 0.3708, -0.4804, -0.6437, -0.2641, 0.199, 0.7334,
         0.04098, -0.6481, 0.2852, 0.3032, 0.6054, 0.6231, 0.5042, 0.2124, 1.166, 0.1957, 0.982,
         0.5374, 1.029],
        [0.99999, 0.60536, -0.88897, 0.01057],
        [1.0, 0.60542, -0.88892, 0.01064],
        True,
    ),
    (
        [0.0, -0.1014, 0.0, 0.0, 0.5692, 0.3269, 0.4639, 0.2163, -0.1482, 0.5815, 0.8734, 0.0,
         -0.3875, -0.1642, 0.6319, 0.0, 0.6941, 0.703, 0.6979, 0.5929, 0.607, 0.9341, 0.8907, 0.85],
        [0.99999, -1.0, -1.0, -1.0],
        [1.0, -0.99999, -0.99999, -0.99999],
        True,
    ),
    (
        [-0.01557, 0.0, 0.1014, 0.151, 0.9094, -0.09853, -0.5293, -0.1094, 0.814, 0.0, 0.05954, 0.0,
         0.9005, 0.0, 0.4699, 0.2193, 0.4792, 0.6026, 0.2414, 0.423, 0.7562, 0.5683, 0.0, 0.0],
        [-1.0, 0.49336, 0.99999, -0.68128],
        [-0.99999, 0.4934, 1.0, -0.68123],
        True,
    ),
    (
        [0.2239, 0.06034, 0.2975, 0.07376, 0.0, 0.02739, -0.5264, -0.9533, 0.0, 0.0, -0.2008,
         -0.4501, 0.103, 0.0787, 0.0, 0.5318, 0.3376, 0.0, 0.2355, 0.5764, 0.6264, 0.844, 0.7447,
         1.054],
        [0.99999, 0.99999, -0.61677, 0.99999],
        [1.0, 1.0, -0.61673, 1.0],
        True,
    ),
    (
        [-0.2425, -0.1148, 0.5769, -0.1856, 1.115, -0.4631, -0.06073, -0.7044, 1.185, -0.2787,
         0.5662, -0.5619, -1.115, -0.01684, -0.2043, 0.1679, 0.4976, 0.6376, 0.09958, 0.1807,
         0.4742, 1.13, 0.9503, 0.9856],
        [0.69804, 0.44146, 0.02212, 0.17533],
        [0.6981, 0.44151, 0.02218, 0.17539],
        True,
    ),
    (
        [-0.1524, -0.06573, 0.3568, -0.0001673, 0.9701, 0.2348, 0.0, 0.1316, 0.06263, -0.6446,
         1.015, 0.491, -1.039, -0.03863, 0.2969, 0.1861, 0.4909, 0.2607, 0.5014, 0.605, 0.678, 0.0,
         0.838, 1.15],
        [0.99999, -1.0, -0.11168, -1.0],
        [1.0, -0.99999, -0.1116, -0.99999],
        True,
    ),
    (
        [-0.02674, 0.7873, 0.5315, -0.0299, 1.129, -0.7011, -0.1699, -0.8099, 0.8063, -0.2829,
         0.8178, -0.5792, -0.9305, 0.06309, -0.03303, 0.2584, 0.8303, 0.2291, 0.9836, 0.4905,
         0.5001, 0.5905, 0.819, 1.235],
        [0.87309, 0.57646, -0.01139, 0.21963],
        [0.87316, 0.57652, -0.01134, 0.21969],
        True,
    ),
    (
        [-0.3389, 0.00397, 0.12, -0.1404, 1.19, 0.02471, -0.2301, -1.033, 1.179, 0.09484, 1.075,
         -0.5081, -1.06, 0.03494, 0.0, 0.2046, 0.47, 0.2883, 0.0, 0.7314, 0.6799, 0.9733, 0.961,
         0.8863],
        [0.44761, 0.33645, -0.62945, -0.35574],
        [0.44766, 0.3365, -0.6294, -0.35568],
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

# gpcompile checksum: 9a48496a6c8d22a5
