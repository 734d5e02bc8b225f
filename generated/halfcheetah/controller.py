"""Controller for halfcheetah (positional physics). Call it every 0.05 s.

Equations:
    bthigh = tanh(
        -2.38 * bthigh_angle
        - 0.225 * bthigh_velocity
        - 4.45 * fthigh_angle
        - 16.5 * torso_height
        - 0.52 * torso_velocity
        - 0.2 * fthigh_velocity
        - 0.113 * bshin_velocity
        - 0.9 * fshin_angle
        - 0.06 * fshin_velocity
        - 1.52
    )
    bshin = tanh(
        -0.173 * bshin_velocity
        + 1.07 * fshin_angle
        - 0.08 * bthigh_velocity
        + 1.9 * fthigh_angle
        + 7 * (torso_height + 0.295)
        - 0.074 * bfoot_velocity
        - 0.48 * bshin_angle
        + 1.8 * torso_angle
    )
    bfoot = tanh(
        -0.04 * fshin_velocity
        - 0.073 * bfoot_velocity
        - 1.1 * (bfoot_angle - 0.6)
    )
    fthigh = tanh(
        -3.3 * fthigh_angle
        + 0.8 * bthigh_angle
        - 9.2 * torso_height
        + 5 * torso_angle
        - 0.064 * fthigh_velocity
        - 0.77
    )
    fshin = tanh(1.23 * bthigh_angle + 5 * torso_angle - 0.5 * fshin_angle - 0.39)
    ffoot = -0.4462436

How to read them:
    Arithmetic is float32, in the order written.
    An action that comes out as NaN becomes 0.
    A reading that is not finite gives every action its rest.

Observations:
    index  name              unit   used
    0      torso_height      m      yes
    1      torso_angle       rad    yes
    2      bthigh_angle      rad    yes
    3      bshin_angle       rad    yes
    4      bfoot_angle       rad    yes
    5      fthigh_angle      rad    yes
    6      fshin_angle       rad    yes
    7      ffoot_angle       rad    no
    8      forward_velocity  m/s    no
    9      upward_velocity   m/s    no
    10     torso_velocity    rad/s  yes
    11     bthigh_velocity   rad/s  yes
    12     bshin_velocity    rad/s  yes
    13     bfoot_velocity    rad/s  yes
    14     fthigh_velocity   rad/s  yes
    15     fshin_velocity    rad/s  yes
    16     ffoot_velocity    rad/s  no

Actions:
    index  name    range
    0      bthigh  -1 to 1
    1      bshin   -1 to 1
    2      bfoot   -1 to 1
    3      fthigh  -1 to 1
    4      fshin   -1 to 1
    5      ffoot   -1 to 1

Frames, zeros and gears:
    torso_height: upwards in the world's frame.
    torso_angle, bthigh_angle, bshin_angle, bfoot_angle, fthigh_angle, fshin_angle:
        relative to the parent link, and 0 in the model's own pose.
    torso_velocity, bthigh_velocity, bshin_velocity, bfoot_velocity,
        fthigh_velocity, fshin_velocity: relative to the parent link.
    bthigh, fthigh: 1 gives 120 N m at the joint.
    bshin: 1 gives 90 N m at the joint.
    bfoot: 1 gives 60 N m at the joint.
    fshin, ffoot: 1 gives 100 N m at the joint.

Observations that drive each action:
    bthigh: torso_height, bthigh_angle, fthigh_angle, fshin_angle, torso_velocity,
        bthigh_velocity, bshin_velocity, fthigh_velocity, fshin_velocity
    bshin: torso_height, torso_angle, bshin_angle, fthigh_angle, fshin_angle,
        bthigh_velocity, bshin_velocity, bfoot_velocity
    bfoot: bfoot_angle, bfoot_velocity, fshin_velocity
    fthigh: torso_height, torso_angle, bthigh_angle, fthigh_angle, fthigh_velocity
    fshin: torso_angle, bthigh_angle, fshin_angle
    ffoot: none, it is constant

torso_height is measured from the torso's starting height of 0.7 m.

Mean return 4134.4 over 100 fresh episodes; doing nothing scores -2.2.
Median 4138.1, standard deviation 26.7, worst 4051.5, best 4192.1.
Of these episodes, 0 ended early and 0 diverged.
Simulated only: up to 1000 steps each, native engine, seed 0.
bthigh is at a limit in 17% of steps, and moves by 0.441 a step. It chatters: 40% of
    calls turn a swing back.
bshin is at a limit in 10% of steps, and moves by 0.386 a step. It chatters: 38% of
    calls turn a swing back.
bfoot is at a limit in 0% of steps, and moves by 0.348 a step. It chatters: 44% of
    calls turn a swing back.
fthigh is at a limit in 26% of steps, and moves by 0.352 a step.
fshin is at a limit in 3% of steps, and moves by 0.328 a step.
ffoot is at a limit in 0% of steps, and moves by 0 a step.
It holds up to 3.125 ms of delay; strength from 0.9x to 1.12x; friction from 0.344x
    to 4.5x, each with the other trained conditions at their worst.

What it has read, which in_envelope goes by:
    observation      visited           return if stuck at its mean (else 4134)
    torso_height     -0.388 to 0.0999  2066
    torso_angle      -0.29 to 0.367    175.3
    bthigh_angle     -0.584 to 1.2     503.4
    bshin_angle      -0.728 to 0.863   3576
    bfoot_angle      -0.409 to 0.85    3808
    fthigh_angle     -0.531 to 0.732   -242.7
    fshin_angle      -1.33 to 0.896    530.5
    torso_velocity   -6.48 to 3.92     2885
    bthigh_velocity  -19.5 to 28       987.8
    bshin_velocity   -18.3 to 17.4     375.9
    bfoot_velocity   -15.4 to 13.6     3390
    fthigh_velocity  -11.2 to 10.1     2213
    fshin_velocity   -22.6 to 15.3     3026

Generated by gpcompile from policy sha256:fb4096d052699986; regenerate, do not edit.
"""

import jax.numpy as jnp

OBSERVATIONS = (
    "torso_height",
    "torso_angle",
    "bthigh_angle",
    "bshin_angle",
    "bfoot_angle",
    "fthigh_angle",
    "fshin_angle",
    "ffoot_angle",
    "forward_velocity",
    "upward_velocity",
    "torso_velocity",
    "bthigh_velocity",
    "bshin_velocity",
    "bfoot_velocity",
    "fthigh_velocity",
    "fshin_velocity",
    "ffoot_velocity",
)
ACTIONS = ("bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot")
PERIOD = 0.05  # seconds between calls
POLICY_HASH = "fb4096d052699986"

_USED = [0, 1, 2, 3, 4, 5, 6, 10, 11, 12, 13, 14, 15]  # the observations that are read
_REST = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]


def act(observation):
    """Observations (..., 17) to float32 actions (..., 6), finite and in range."""
    return act_checked(observation)[0]


def act_checked(observation):
    """Return (actions, ok). A NaN action rests, and all do if a reading is not finite."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (17,):
        raise ValueError(f"expected shape (..., 17), got {observation.shape}")
    batch = observation.shape[:-1]
    observation = observation.reshape(-1, 17)

    torso_height = observation[:, 0]
    torso_angle = observation[:, 1]
    bthigh_angle = observation[:, 2]
    bshin_angle = observation[:, 3]
    bfoot_angle = observation[:, 4]
    fthigh_angle = observation[:, 5]
    fshin_angle = observation[:, 6]
    torso_velocity = observation[:, 10]
    bthigh_velocity = observation[:, 11]
    bshin_velocity = observation[:, 12]
    bfoot_velocity = observation[:, 13]
    fthigh_velocity = observation[:, 14]
    fshin_velocity = observation[:, 15]

    bthigh = jnp.tanh(
        -2.38 * bthigh_angle
        - 0.225 * bthigh_velocity
        - 4.45 * fthigh_angle
        - 16.5 * torso_height
        - 0.52 * torso_velocity
        - 0.2 * fthigh_velocity
        - 0.113 * bshin_velocity
        - 0.9 * fshin_angle
        - 0.06 * fshin_velocity
        - 1.52
    )
    bshin = jnp.tanh(
        -0.173 * bshin_velocity
        + 1.07 * fshin_angle
        - 0.08 * bthigh_velocity
        + 1.9 * fthigh_angle
        + 7.0 * (torso_height + 0.295)
        - 0.074 * bfoot_velocity
        - 0.48 * bshin_angle
        + 1.8 * torso_angle
    )
    bfoot = jnp.tanh(
        -0.04 * fshin_velocity - 0.073 * bfoot_velocity - 1.1 * (bfoot_angle - 0.6)
    )
    fthigh = jnp.tanh(
        -3.3 * fthigh_angle
        + 0.8 * bthigh_angle
        - 9.2 * torso_height
        + 5.0 * torso_angle
        - 0.064 * fthigh_velocity
        - 0.77
    )
    fshin = jnp.tanh(1.23 * bthigh_angle + 5.0 * torso_angle - 0.5 * fshin_angle - 0.39)
    ffoot = jnp.full(len(observation), -0.4462436, jnp.float32)

    action = jnp.stack([bthigh, bshin, bfoot, fthigh, fshin, ffoot], axis=1)
    ok = jnp.isfinite(observation[:, _USED]).all(axis=1)
    action = jnp.where(ok[:, None], action, jnp.float32(_REST))
    failed = jnp.isnan(action)
    ok &= ~failed.any(axis=1)
    action = jnp.where(failed, jnp.float32(_REST), action)
    return action.reshape(*batch, 6), ok.reshape(batch)


def act_named(**readings):
    """Return (a dict of actions, ok), with each signal by its name."""
    action, ok = act_checked(_as_array(readings))
    return _by_name(action), ok


def in_envelope(observation):
    """Whether the used observations are near those that the policy was tested on."""
    observation = jnp.asarray(observation, dtype=jnp.float32)
    if observation.shape[-1:] != (17,):
        raise ValueError(f"expected shape (..., 17), got {observation.shape}")
    used = observation[..., _USED]
    # fmt: off
    low = jnp.float32([
        -0.486, -0.422, -0.943, -1.05, -0.662, -0.785, -1.78, -8.57, -29.1, -25.5,
        -21.3, -15.5, -30.3
    ])
    high = jnp.float32([
        0.198, 0.499, 1.56, 1.19, 1.11, 0.986, 1.35, 6.01, 37.6, 24.6, 19.5, 14.4, 23.0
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


def self_test():
    """Raise AssertionError if this machine disagrees with the recorded vectors."""
    for values, lowest, highest, expected_ok in _VECTORS:
        observation = [0.0] * 17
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
        [-0.08727, -0.03849, 0.1061, 1.238, 1.01, -0.22, 0.4749, 0.7197, 0.6222, 0.449,
         1.183, 0.6999, -0.7809],
        [-0.41289, 0.58215, -0.46693, 0.54166, -0.59761, -0.44626],
        [-0.41286, 0.58218, -0.4669, 0.54169, -0.59758, -0.44623],
        True,
    ),
    (
        [jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan,
         jnp.nan, jnp.nan, jnp.nan, jnp.nan, jnp.nan],
        [-1e-5, -1e-5, -1e-5, -1e-5, -1e-5, -1e-5],
        [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5],
        False,
    ),
]
# fmt: on

# gpcompile checksum: af3f95d639b287c5
