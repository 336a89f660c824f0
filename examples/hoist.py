"""The tutorial's plant: a winch that lifts a load on an elastic cable, and its PID controller.

Run this file to tune the PID again.
"""

import csv
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from scipy.optimize import differential_evolution

PERIOD = 0.05
MASSES = {"light": 10.0, "heavy": 16.0}
STIFFNESS, DAMPING, GRAVITY = 400.0, 20.0, 9.81
SENSOR_NOISE = np.array([0.0005, 0.002, 0.0005])
PID_GAINS = (0.25, 0.33, 1.05)
EXCITATION = 0.4
CHANGE, STEPS = 40, 140


class Hoist(gymnasium.Env):
    """Observes height (m), speed (m/s) and cable stretch (m); takes the winch's speed (m/s).

    The reward is minus the distance from 1 m. `payloads` maps steps to keys of `MASSES`.
    """

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, payloads: dict[int, str] | None = None, steps: int = STEPS) -> None:
        self.payloads, self.steps = payloads or {0: "light", CHANGE: "heavy"}, steps

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.now, self.payload = 0, self.payloads[0]
        self.state = np.array([1.0, 0.0, MASSES[self.payload] * GRAVITY / STIFFNESS])
        return self.sense(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.payload, self.now = self.payloads.get(self.now, self.payload), self.now + 1
        (height, speed, stretch), winch = self.state.tolist(), float(np.clip(action[0], -1, 1))
        gust, tick = self.np_random.normal(0, 0.5), PERIOD / 5
        for _ in range(5):
            force = STIFFNESS * max(stretch, 0) - DAMPING * speed + gust
            speed += tick * (force / MASSES[self.payload] - GRAVITY)
            height, stretch = height + tick * speed, stretch + tick * (winch - speed)
        self.state = np.array([height, speed, stretch])
        return (
            self.sense(),
            -abs(height - 1),
            False,
            self.now == self.steps,
            {"regime": self.payload},
        )

    def sense(self) -> np.ndarray:
        return self.np_random.normal(self.state, SENSOR_NOISE)


class Pid:
    """On the load's height. The integral stands still while the winch is saturated."""

    def __init__(self, gains: tuple[float, ...] = PID_GAINS, excitation: float = 0.0) -> None:
        self.gains, self.excitation, self.setpoint = gains, excitation, 1.0

    def reset(self, seed: int = 0) -> None:
        self.integral, self.random = 0.0, np.random.default_rng([seed, 1])

    def act(self, observation: np.ndarray) -> np.ndarray:
        error = self.setpoint - observation[0]
        command = np.dot(self.gains, (error, self.integral, -observation[1]))
        if abs(command) < 1:
            self.integral += PERIOD * error
        return np.clip(self.random.normal([command], self.excitation), -1, 1)


def write_logs(folder: str, runs: int = 10, rows: int = 2_000) -> None:
    """One subfolder per payload, of runs in which the PID follows random set points."""
    for index, payload in enumerate(MASSES):
        (Path(folder) / payload).mkdir(parents=True)
        for run in range(runs):
            plant, pid = Hoist({0: payload}, rows), Pid(excitation=EXCITATION)
            pid.reset(seed := 100 * index + run)
            observation, _ = plant.reset(seed=seed)
            with (Path(folder) / payload / f"run{run}.csv").open("w", newline="") as file:
                table = csv.writer(file)
                table.writerow(["t [s]", "height [m]", "speed [m/s]", "stretch [m]", "winch [m/s]"])
                for row in range(rows):
                    if row % 100 == 0:
                        pid.setpoint = pid.random.uniform(0.6, 1.4)
                    action = pid.act(observation)
                    table.writerow(np.round([row * PERIOD, *observation, *action], 5))
                    observation = plant.step(action)[0]


def error_after_change(gains: tuple[float, ...]) -> float:
    """The mean distance from the set point, once the payload has changed."""
    plant, pid, rewards = Hoist(), Pid(gains), []
    pid.reset()
    observation, _ = plant.reset(seed=0)
    for _ in range(STEPS):
        observation, reward, *_ = plant.step(pid.act(observation))
        rewards.append(reward)
    return -float(np.mean(rewards[CHANGE:]))


if __name__ == "__main__":
    best = differential_evolution(error_after_change, [(0, 20), (0.01, 20), (-2, 5)], seed=0)
    print(f"gains {best.x.round(2)}, mean error {best.fun:.4f} m")
