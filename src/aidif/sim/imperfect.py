"""A Gymnasium wrapper that adds the faults of real hardware: noisy sensors and late actions."""

from collections import deque
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from numpy.typing import ArrayLike


class Imperfect(gymnasium.Wrapper):
    """Add Gaussian noise of size `sensor_noise`, and apply actions `action_delay` steps late."""

    def __init__(
        self, env: gymnasium.Env, sensor_noise: ArrayLike = 0.0, action_delay: int = 0
    ) -> None:
        super().__init__(env)
        self.sensor_noise = np.asarray(sensor_noise)
        self.action_delay = action_delay
        self.pending: deque[np.ndarray] = deque()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.pending = deque([np.zeros(self.action_space.shape or ())] * self.action_delay)
        return self.sense(observation), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self.pending.append(action)
        observation, reward, terminated, truncated, info = self.env.step(self.pending.popleft())
        return self.sense(observation), reward, terminated, truncated, info

    def sense(self, observation: np.ndarray) -> np.ndarray:
        if not self.sensor_noise.any():
            return observation
        return observation + self.sensor_noise * self.np_random.standard_normal(observation.shape)
