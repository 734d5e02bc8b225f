"""Gymnasium environments whose right answers are known. Importing this registers them."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Dial(gymnasium.Env):
    """Pays for an action near 3 + 2 * aim, and fails on one outside its bounds."""

    def __init__(self, ends_on=None, breaks_on=None, raises_on=None, shape=(2, 1)):
        self.observation_space = Box(-np.inf, np.inf, shape, np.float64)
        self.action_space = Box(0, 6, (1,), np.float32)
        self.ends_on, self.breaks_on, self.raises_on = ends_on, breaks_on, raises_on

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), {}

    def observe(self):
        self.aim = np.nan if self.count == self.breaks_on else self.np_random.uniform(-1, 1)
        return np.array([[self.aim], [self.count / 10]])

    def step(self, action):
        assert action in self.action_space and self.count != self.ends_on
        self.count += 1
        if self.count == self.raises_on:
            raise KeyError("a slip")
        reward = -abs(action[0] - 3 - 2 * self.aim)
        return self.observe(), reward, self.count == self.ends_on, False, {}


for name, options in {
    "Dial": {},
    "Ends": {"ends_on": 3},
    "Breaks": {"breaks_on": 3},
    "Raises": {"raises_on": 3},
    "Camera": {"shape": (96, 96, 3)},
}.items():
    gymnasium.register(f"{name}-v0", Dial, max_episode_steps=10, kwargs=options)


class Unseeded(Dial):
    def observe(self):
        self.np_random = np.random.default_rng()
        return super().observe()


class SmallSeeds(Dial):
    def reset(self, *, seed=None, options=None):
        np.random.RandomState(seed)  # which takes 32 bits
        return super().reset(seed=seed)


class Notched(Dial):
    def __init__(self):
        super().__init__()
        self.action_space = Box(0, 6, (1,), np.int64)


class Goal(Dial):
    """Ends at once, and succeeds if the aim is positive."""

    def step(self, action):
        return *super().step(action)[:2], True, False, {"is_success": self.aim > 0}


for kind in (Unseeded, SmallSeeds, Notched, Goal):
    gymnasium.register(f"{kind.__name__}-v0", kind, max_episode_steps=10)
gymnasium.register("Nested-v0", lambda: gymnasium.make("Dial-v0"))
