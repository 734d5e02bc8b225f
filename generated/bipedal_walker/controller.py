"""Controller for gymnasium:BipedalWalker-v3. Call it every 0.02 s.

Rules:
    Rule 1, weight 38.11: if close to
        hull_angle=0.912, hull_velocity=0.02, forward_velocity=-0.086,
        upward_velocity=0.004, hip1_angle=0.497, hip1_velocity=-1, knee1_angle=0.76,
        knee1_velocity=-0.191, foot1_contact=0, hip2_angle=-0.432,
        hip2_velocity=-0.851, knee2_angle=-0.453, knee2_velocity=0.14,
        foot2_contact=1, lidar0=0.36, lidar1=0.364, lidar2=0.377, lidar3=0.4,
        lidar4=0.436, lidar5=0.492, lidar6=0.579, lidar7=0.723, lidar8=0.993,
        lidar9=1
    do
        hip1=1.9, knee1=3.659, hip2=-0.2412, knee2=6.247
    Rule 2, weight 215.4: if close to
        hull_angle=-0.016, hull_velocity=0.002, forward_velocity=-0.017,
        upward_velocity=-0.002, hip1_angle=0.507, hip1_velocity=1,
        knee1_angle=0.263, knee1_velocity=-1, foot1_contact=1, hip2_angle=0.05,
        hip2_velocity=-0.001, knee2_angle=1.284, knee2_velocity=0.001,
        foot2_contact=1, lidar0=0.463, lidar1=0.468, lidar2=0.485, lidar3=0.514,
        lidar4=0.561, lidar5=0.633, lidar6=0.745, lidar7=0.931, lidar8=1, lidar9=1
    do
        hip1=2.011, knee1=1.194, hip2=-0.4057, knee2=-4.073
    Rule 3, weight 4.27: if close to
        hull_angle=0.396, hull_velocity=0.01, forward_velocity=0.051,
        upward_velocity=0.065, hip1_angle=1.084, hip1_velocity=-0.253,
        knee1_angle=-0.393, knee1_velocity=0.074, foot1_contact=1,
        hip2_angle=-0.838, hip2_velocity=-0.835, knee2_angle=-0.068,
        knee2_velocity=0.822, foot2_contact=1, lidar0=0.288, lidar1=0.292,
        lidar2=0.304, lidar3=0.325, lidar4=0.355, lidar5=0.399, lidar6=0.459,
        lidar7=0.566, lidar8=0.807, lidar9=1
    do
        hip1=3.658, knee1=3.28, hip2=-1.824, knee2=-0.6031
    Rule 4, weight 44.79: if close to
        hull_angle=0.273, hull_velocity=0.005, forward_velocity=-0.028,
        upward_velocity=-0.043, hip1_angle=0.862, hip1_velocity=-1,
        knee1_angle=0.984, knee1_velocity=1, foot1_contact=0, hip2_angle=-0.556,
        hip2_velocity=0.837, knee2_angle=-0.451, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.276, lidar1=0.279, lidar2=0.289, lidar3=0.307, lidar4=0.335,
        lidar5=0.378, lidar6=0.444, lidar7=0.555, lidar8=0.759, lidar9=1
    do
        hip1=0.01816, knee1=0.3329, hip2=0.2234, knee2=3.389
    Rule 5, weight 15.84: if close to
        hull_angle=0.861, hull_velocity=0.056, forward_velocity=0.045,
        upward_velocity=-0.089, hip1_angle=0.985, hip1_velocity=-0.091,
        knee1_angle=0.933, knee1_velocity=0, foot1_contact=0, hip2_angle=-0.835,
        hip2_velocity=0, knee2_angle=0.376, knee2_velocity=1, foot2_contact=0,
        lidar0=0.44, lidar1=0.445, lidar2=0.46, lidar3=0.488, lidar4=0.533,
        lidar5=0.601, lidar6=0.707, lidar7=0.883, lidar8=1, lidar9=1
    do
        hip1=0.04916, knee1=0.9175, hip2=-0.2236, knee2=2.182
    Rule 6, weight 49.76: if close to
        hull_angle=0.085, hull_velocity=0.03, forward_velocity=0.011,
        upward_velocity=-0.146, hip1_angle=0.911, hip1_velocity=1,
        knee1_angle=-0.704, knee1_velocity=-1, foot1_contact=0, hip2_angle=0.041,
        hip2_velocity=-1, knee2_angle=-0.691, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.42, lidar1=0.424, lidar2=0.439, lidar3=0.466, lidar4=0.508,
        lidar5=0.574, lidar6=0.675, lidar7=0.843, lidar8=1, lidar9=1
    do
        hip1=0.6515, knee1=0.7428, hip2=-0.3734, knee2=0.1553
    Rule 7, weight 94.39: if close to
        hull_angle=0.003, hull_velocity=0, forward_velocity=-0.002,
        upward_velocity=-0.016, hip1_angle=0.093, hip1_velocity=0.004,
        knee1_angle=0.86, knee1_velocity=-0.002, foot1_contact=1, hip2_angle=0.033,
        hip2_velocity=0.004, knee2_angle=0.853, knee2_velocity=-0.003,
        foot2_contact=1, lidar0=0.441, lidar1=0.446, lidar2=0.461, lidar3=0.49,
        lidar4=0.534, lidar5=0.602, lidar6=0.709, lidar7=0.886, lidar8=1, lidar9=1
    do
        hip1=-1.344, knee1=-2.61, hip2=1.371, knee2=0.04011
    Rule 8, weight 109: if close to
        hull_angle=0.487, hull_velocity=0.078, forward_velocity=0.003,
        upward_velocity=-0.01, hip1_angle=0.062, hip1_velocity=0.355,
        knee1_angle=-0.6, knee1_velocity=0, foot1_contact=0, hip2_angle=-0.591,
        hip2_velocity=-0.512, knee2_angle=0.691, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.474, lidar1=0.479, lidar2=0.496, lidar3=0.526, lidar4=0.574,
        lidar5=0.648, lidar6=0.762, lidar7=0.952, lidar8=1, lidar9=1
    do
        hip1=0.6063, knee1=-0.03699, hip2=1.825, knee2=-2.855
    Rule 9, weight 18.63: if close to
        hull_angle=0.132, hull_velocity=0.057, forward_velocity=-0.009,
        upward_velocity=-0.023, hip1_angle=0.754, hip1_velocity=1,
        knee1_angle=0.065, knee1_velocity=-1, foot1_contact=0, hip2_angle=-0.102,
        hip2_velocity=0.115, knee2_angle=0.702, knee2_velocity=-1, foot2_contact=0,
        lidar0=0.475, lidar1=0.48, lidar2=0.497, lidar3=0.527, lidar4=0.575,
        lidar5=0.649, lidar6=0.764, lidar7=0.954, lidar8=1, lidar9=1
    do
        hip1=-0.1613, knee1=-1.504, hip2=-0.6809, knee2=-4.269
    Rule 10, weight 57.34: if close to
        hull_angle=-0.065, hull_velocity=0.017, forward_velocity=0.116,
        upward_velocity=0.079, hip1_angle=1.113, hip1_velocity=0, knee1_angle=0.113,
        knee1_velocity=-0.781, foot1_contact=0, hip2_angle=0.023,
        hip2_velocity=-0.662, knee2_angle=0.021, knee2_velocity=0.661,
        foot2_contact=0, lidar0=0.42, lidar1=0.425, lidar2=0.439, lidar3=0.459,
        lidar4=0.498, lidar5=0.563, lidar6=0.666, lidar7=0.844, lidar8=1, lidar9=1
    do
        hip1=0.2895, knee1=0.09142, hip2=-0.3047, knee2=-0.03603
    A rule's distance is the sum of (observation - state) ** 2.
    Its pull is weight * exp(-1 * distance).
    An action is sum(pull * the rule's action) / (1 + sum(pull)).

How to read them:
    All rules act at once, each by its pull. Far from all of them, actions are 0.
    Following only the nearest rule would be another policy, and an untested one.
    Arithmetic is float32.
    An action that comes out as NaN becomes 0.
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

Observations that drive each action:
    Every observation drives every action.

Observations are in the environment's own normalised units.

Mean return 241.2 over 100 fresh episodes; doing nothing scores -91.9.
Median 252.6, standard deviation 48.5, worst -19.2, best 264.3.
Episodes that ended early, as by a fall: 6. Simulations that diverged: 0.
Simulated only: up to 1600 steps each, gymnasium engine, seed 0.

Generated by gpcompile from policy sha256:c68cf4b472cf040d; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "hull_angle",
    "hull_velocity",
    "forward_velocity",
    "upward_velocity",
    "hip1_angle",
    "hip1_velocity",
    "knee1_angle",
    "knee1_velocity",
    "foot1_contact",
    "hip2_angle",
    "hip2_velocity",
    "knee2_angle",
    "knee2_velocity",
    "foot2_contact",
    "lidar0",
    "lidar1",
    "lidar2",
    "lidar3",
    "lidar4",
    "lidar5",
    "lidar6",
    "lidar7",
    "lidar8",
    "lidar9",
)
ACTIONS = ("hip1", "knee1", "hip2", "knee2")
PERIOD = 0.02  # seconds between calls

_USED = [
    0,
    1,
    2,
    3,
    4,
    5,
    6,
    7,
    8,
    9,
    10,
    11,
    12,
    13,
    14,
    15,
    16,
    17,
    18,
    19,
    20,
    21,
    22,
    23,
]  # the observations that are read
_LOW = [-1.0, -1.0, -1.0, -1.0]
_HIGH = [1.0, 1.0, 1.0, 1.0]

# The rules above, one to a row.
# fmt: off
_SHARPNESS = 1.0
_SCALES = jnp.float32([
    1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0,
    1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0
])
_WEIGHTS = jnp.float32([
    38.11, 215.4, 4.27, 44.79, 15.84, 49.76, 94.39, 109.0, 18.63, 57.34
])
_STATES = jnp.float32([
    [0.912, 0.02, -0.086, 0.004, 0.497, -1.0, 0.76, -0.191, 0.0, -0.432, -0.851, -0.453,
     0.14, 1.0, 0.36, 0.364, 0.377, 0.4, 0.436, 0.492, 0.579, 0.723, 0.993, 1.0],
    [-0.016, 0.002, -0.017, -0.002, 0.507, 1.0, 0.263, -1.0, 1.0, 0.05, -0.001, 1.284,
     0.001, 1.0, 0.463, 0.468, 0.485, 0.514, 0.561, 0.633, 0.745, 0.931, 1.0, 1.0],
    [0.396, 0.01, 0.051, 0.065, 1.084, -0.253, -0.393, 0.074, 1.0, -0.838, -0.835,
     -0.068, 0.822, 1.0, 0.288, 0.292, 0.304, 0.325, 0.355, 0.399, 0.459, 0.566, 0.807,
     1.0],
    [0.273, 0.005, -0.028, -0.043, 0.862, -1.0, 0.984, 1.0, 0.0, -0.556, 0.837, -0.451,
     -1.0, 0.0, 0.276, 0.279, 0.289, 0.307, 0.335, 0.378, 0.444, 0.555, 0.759, 1.0],
    [0.861, 0.056, 0.045, -0.089, 0.985, -0.091, 0.933, 0.0, 0.0, -0.835, 0.0, 0.376,
     1.0, 0.0, 0.44, 0.445, 0.46, 0.488, 0.533, 0.601, 0.707, 0.883, 1.0, 1.0],
    [0.085, 0.03, 0.011, -0.146, 0.911, 1.0, -0.704, -1.0, 0.0, 0.041, -1.0, -0.691,
     -1.0, 0.0, 0.42, 0.424, 0.439, 0.466, 0.508, 0.574, 0.675, 0.843, 1.0, 1.0],
    [0.003, 0.0, -0.002, -0.016, 0.093, 0.004, 0.86, -0.002, 1.0, 0.033, 0.004, 0.853,
     -0.003, 1.0, 0.441, 0.446, 0.461, 0.49, 0.534, 0.602, 0.709, 0.886, 1.0, 1.0],
    [0.487, 0.078, 0.003, -0.01, 0.062, 0.355, -0.6, 0.0, 0.0, -0.591, -0.512, 0.691,
     -1.0, 0.0, 0.474, 0.479, 0.496, 0.526, 0.574, 0.648, 0.762, 0.952, 1.0, 1.0],
    [0.132, 0.057, -0.009, -0.023, 0.754, 1.0, 0.065, -1.0, 0.0, -0.102, 0.115, 0.702,
     -1.0, 0.0, 0.475, 0.48, 0.497, 0.527, 0.575, 0.649, 0.764, 0.954, 1.0, 1.0],
    [-0.065, 0.017, 0.116, 0.079, 1.113, 0.0, 0.113, -0.781, 0.0, 0.023, -0.662, 0.021,
     0.661, 0.0, 0.42, 0.425, 0.439, 0.459, 0.498, 0.563, 0.666, 0.844, 1.0, 1.0],
])
_RULE_ACTIONS = jnp.float32([
    [1.9, 3.659, -0.2412, 6.247],
    [2.011, 1.194, -0.4057, -4.073],
    [3.658, 3.28, -1.824, -0.6031],
    [0.01816, 0.3329, 0.2234, 3.389],
    [0.04916, 0.9175, -0.2236, 2.182],
    [0.6515, 0.7428, -0.3734, 0.1553],
    [-1.344, -2.61, 1.371, 0.04011],
    [0.6063, -0.03699, 1.825, -2.855],
    [-0.1613, -1.504, -0.6809, -4.269],
    [0.2895, 0.09142, -0.3047, -0.03603],
])
# fmt: on


def act(observation):
    """Observations (..., 24) to float32 actions (..., 4), finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action or a non-finite used observation clears ok."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (24,):
        raise ValueError(f"expected shape (..., 24), got {observation.shape}")
    batch = observation.shape[:-1]
    observation = observation.reshape(-1, 24)

    offsets = (observation[:, None] - _STATES) / _SCALES
    distances = (offsets * offsets).sum(axis=2)
    pulls = (_WEIGHTS * jnp.exp(-_SHARPNESS * distances))[:, :, None]
    action = (pulls * _RULE_ACTIONS).sum(axis=1) / (1 + pulls.sum(axis=1))

    ok = jnp.isfinite(observation[:, _USED]).all(axis=1)
    failed = jnp.isnan(action)
    ok &= ~failed.any(axis=1)
    action = jnp.where(failed, jnp.float32(0), action)
    action = jnp.clip(action, jnp.float32(_LOW), jnp.float32(_HIGH))
    return action.reshape(*batch, 4), ok.reshape(batch)


def self_test():
    """Raise AssertionError if this machine disagrees with the recorded vectors."""
    for values, lowest, highest, expected_ok in _VECTORS:
        observation = [0.0] * 24
        for place, index in enumerate(_USED):
            observation[index] = values[place]
        action, ok = act_checked(observation)
        inside = (jnp.float32(lowest) <= action) & (action <= jnp.float32(highest))
        if not inside.all() or ok != expected_ok:
            raise AssertionError(f"{observation} gave {action} with ok={ok}")


# Values of the used observations, the lowest and highest right actions, and ok.
# fmt: off
_VECTORS = [
    (
        [1.053, 0.1253, -0.1184, -0.09442, 0.5016, -1.039, 0.8759, -0.2713, -0.009554,
         -0.398, -0.6844, -0.4511, 0.05094, 1.104, 0.4083, 0.2621, 0.5443, 0.5971,
         0.5626, 0.6562, 0.5015, 0.8168, 1.156, 1.075],
        [0.99999, 0.99999, -0.22022, 0.99999],
        [1.0, 1.0, -0.22019, 1.0],
        True,
    ),
    (
        [0.5493, 0.03782, 0.01606, 0.0251, 1.166, -0.2864, -0.3268, -0.111, 0.9777,
         -0.9363, -0.9747, -0.05674, 0.8168, 1.025, 0.3923, 0.4487, 0.3018, 0.2483,
         0.3415, 0.5252, 0.6121, 0.6935, 0.6796, 1.204],
        [0.99999, 0.99999, -1.0, 0.18319],
        [1.0, 1.0, -0.99999, 0.18324],
        True,
    ),
    (
        [0.8912, 0.1289, 0.1696, 0.01627, 1.185, 0.009823, 1.099, -0.12, 0.01446,
         -0.7947, 0.133, 0.3687, 1.119, -0.04549, 0.4753, 0.5884, 0.5817, 0.5521, 0.329,
         0.4712, 0.7098, 0.7828, 0.8227, 1.147],
        [0.07095, 0.78511, -0.19698, 0.99999],
        [0.07099, 0.78515, -0.19695, 1.0],
        True,
    ),
    (
        [-0.01601, 0.1784, -0.1479, -0.03134, 0.1491, -0.002823, 0.739, -0.2054, 1.081,
         0.08147, -0.1969, 0.7708, 0.1067, 1.053, 0.4595, 0.3057, 0.5452, 0.4783,
         0.6067, 0.7082, 0.5997, 0.993, 0.9102, 1.198],
        [-0.63622, -1.0, 0.98808, -0.78661],
        [-0.63618, -0.99999, 0.98812, -0.78657],
        True,
    ),
    (
        [jnp.nan, -0.1156, -0.03883, 0.08103, 0.8885, 0.8119, -0.06548, -1.004, -0.1518,
         0.0495, 0.2924, 0.6284, -1.027, 0.02329, 0.3874, 0.4968, 0.375, 0.444, 0.5512,
         0.6917, 0.7788, 0.8564, 0.8905, 0.8443],
        [-1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on
