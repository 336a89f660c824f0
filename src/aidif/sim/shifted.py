"""A Gymnasium wrapper that changes the physics mid-episode."""

from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium
from gymnasium.envs.mujoco import MujocoEnv

from aidif.errors import AidifError
from aidif.sim.physics import Physics, compile_model

Schedule = Mapping[int, Physics | str]


class Shifted(gymnasium.Wrapper):
    """Run a MuJoCo environment under `{step: physics}`, such as `{100: "gravity=5"}`.

    An entry holds from that step's transition until the next entry. Each episode starts
    nominal unless step 0 is listed. Positions and velocities carry across a switch. The
    environment's own model is never edited, so going back to nominal restores it exactly.
    `info["physics"]` holds the physics of the transition just made.
    """

    def __init__(self, env: gymnasium.Env, schedule: Schedule) -> None:
        super().__init__(env)
        if not isinstance(env.unwrapped, MujocoEnv):
            raise AidifError(f"only MuJoCo environments can be shifted, got {env.unwrapped}")
        if any(not isinstance(step, int) or step < 0 for step in schedule):
            raise AidifError(f"switch steps must be whole numbers from 0, got {list(schedule)}")
        self.schedule = {0: Physics()} | {
            step: Physics.parse(physics) if isinstance(physics, str) else physics
            for step, physics in schedule.items()
        }
        self.physics = Physics()
        self._simulator = env.unwrapped
        self._nominal = env.unwrapped.model
        self._step = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._step = 0
        self._switch(self.schedule[0])
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._step in self.schedule:
            self._switch(self.schedule[self._step])
        self._step += 1
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, info | {"physics": self.physics}

    def _switch(self, physics: Physics) -> None:
        self.physics = physics
        self._simulator.model = (
            self._nominal
            if physics == Physics()
            else compile_model(self._simulator.fullpath, physics)
        )
