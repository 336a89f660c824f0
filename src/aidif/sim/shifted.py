"""A Gymnasium wrapper that changes the physics mid-episode."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv

from aidif.errors import AidifError
from aidif.sim.bodies import Body, body_of
from aidif.sim.editing import Editor
from aidif.sim.physics import Physics

Schedule = Mapping[int, Physics | str]

_NOSE_DOWN_PITCH, _FALLEN_PITCH = 0.25, 1.5
"""In radians. A HalfCheetah runs at a pitch below 0.1, and lies on its nose at 0.3 or more."""


class Shifted(gymnasium.Wrapper):
    """Run a MuJoCo environment under `{step: physics}`, such as `{100: "gravity=5"}`.

    An entry holds from that step's transition until the next entry. Each episode starts
    nominal unless step 0 is listed. Positions and velocities carry across a switch. Factors apply
    to the environment's model as it stands, with any edits of yours, and going back to nominal
    restores it exactly. A change that does nothing to the body gives a warning.

    `info["regime"]` names the physics of the transition just made, and `info["body_size"]` is
    MuJoCo's extent of the model. For a HalfCheetah, `info["fallen"]` says whether it has turned
    over, and `info["nose_down"]` whether it leans far forward.
    """

    def __init__(self, env: gymnasium.Env, schedule: Schedule) -> None:
        super().__init__(env)
        if not isinstance(env.unwrapped, MujocoEnv):
            raise AidifError(f"only MuJoCo environments can be shifted, got {env.unwrapped}")
        if any(not isinstance(step, int) or step < 0 for step in schedule):
            raise AidifError(f"switch steps must be whole numbers from 0, got {list(schedule)}")
        self._body = body_of(type(env.unwrapped).__name__.removesuffix("Env"))
        named = {name: r.physics for name, r in self._body.regimes.items()} if self._body else {}
        self.schedule = {0: Physics()} | {
            step: named.get(entry) or Physics.parse(entry) if isinstance(entry, str) else entry
            for step, entry in schedule.items()
        }
        self._names = {physics: name for name, physics in named.items()}
        self._simulator = env.unwrapped
        self._size = env.unwrapped.model.stat.extent
        self._editor = Editor(env.unwrapped.model, env.unwrapped.fullpath)
        for name in sorted({name for entry in self.schedule.values() for name in entry.changes}):
            if not self._editor.matters(name):
                body = type(env.unwrapped).__name__
                warnings.warn(f"{name} does nothing to {body}; shift another", stacklevel=2)
        # The model stays nominal until the first reset, so that the user can still edit it.
        self._step, self.physics, self._regime = 0, self.schedule[0], ""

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
        info["regime"], info["body_size"] = self._regime, self._size
        if self._body and not self._body.terminates:
            pitch = self._simulator.data.qpos[2]
            info["fallen"] = abs(pitch) > _FALLEN_PITCH
            info["nose_down"] = _NOSE_DOWN_PITCH < pitch <= _FALLEN_PITCH
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        self._editor.apply(Physics())
        super().close()

    def _switch(self, physics: Physics) -> None:
        self.physics, self._regime = physics, self._names.get(physics) or str(physics)
        self._editor.apply(physics)


class RandomlyShifted(Shifted):
    """Each episode moves among `choices` at random, staying `dwell` steps on average."""

    def __init__(self, env: gymnasium.Env, choices: Sequence[Physics | str], dwell: int) -> None:
        super().__init__(env, dict(enumerate(choices)))
        self._choices, self._dwell = list(self.schedule.values()), dwell
        self._random = np.random.default_rng()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._random = self._random if seed is None else np.random.default_rng([seed, 1])
        self.schedule = {0: self._draw()}
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._step in self.schedule:
            stay = int(self._random.integers(self._dwell // 2, 3 * self._dwell // 2 + 1))
            self.schedule[self._step + max(stay, 1)] = self._draw()
        return super().step(action)

    def _draw(self) -> Physics:
        return self._choices[self._random.integers(len(self._choices))]


def make_env(body: Body, schedule: Schedule | None = None, **options: Any) -> Shifted:
    return Shifted(body.plain_env(**options), schedule or {})
