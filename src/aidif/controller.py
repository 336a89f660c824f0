"""The controller: NumPy in, one compiled call, NumPy out."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from aidif import agent, perception
from aidif.config import BeliefConfig, PlannerConfig
from aidif.errors import AidifError
from aidif.files import PathLike
from aidif.model import Model
from aidif.model_file import write_model
from aidif.names import find_name
from aidif.observer import Observer
from aidif.planning.planner import noise_shape
from aidif.reports import ControlReport


class Controller(Observer):
    """Made by `aidif.train` or `aidif.load`. It compiles on its first decision, and never again."""

    _algorithm = staticmethod(agent.step)

    def __init__(
        self, model: Model, belief: BeliefConfig | None = None, planner: PlannerConfig | None = None
    ) -> None:
        super().__init__(model.world, belief or BeliefConfig())
        horizon = model.world.architecture.horizon
        self.model = model
        self.planner_config = planner or PlannerConfig()
        if (self.planner_config.horizon or 0) > horizon:
            raise AidifError(
                f"this model plans at most {horizon} actions, not {self.planner_config.horizon}; "
                "train with a longer horizon"
            )
        self._noise_shape = noise_shape(self.planner_config, horizon, len(self.action_names))
        self._decide = partial(self._algorithm, model, self.belief_config, self.planner_config)
        self._step = jax.jit(self._decide)
        self._foresee = jax.jit(partial(agent.foresee, model))
        self._targets = np.array(model.skills.preference.initial_targets())
        self._streams: Batch | None = None
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """Start an episode. The same seed and observations give the same actions."""
        self._random = np.random.default_rng(seed)
        self._belief = self._first_belief
        self._decision: agent.Decision | None = None
        self._action = np.zeros(len(self.action_names), np.float32)

    def act(
        self, observation: ArrayLike, applied: ArrayLike | None = None
    ) -> Float[np.ndarray, " action"]:
        """Return the next action. Pass `applied` if the machine did not take the last one."""
        observation = self._checked(observation, "observation")
        previous = self._action if applied is None else self._checked(applied, "action")
        has_previous = np.bool(applied is not None or self._decision is not None)
        noise = self._random.standard_normal(self._noise_shape, np.float32)
        belief, decision = self._step(
            self._belief, observation, previous, has_previous, self._targets, noise
        )
        self._action = _finite(np.asarray(decision.plan)[0])
        self._belief, self._decision = belief, decision
        return self._action.copy()

    @property
    def report(self) -> ControlReport:
        """About the last step."""
        if self._decision is None:
            raise AidifError("there is no report yet; call act first")
        foresee = partial(self._foresee, self._belief, self._decision.plan, self._targets)
        return ControlReport(self.world.machine, self._decision, foresee)

    def set_target(self, channel: int | str, value: float) -> None:
        """Move a `target` of the goal, within the range that the logs cover. It outlasts `reset`."""
        index = find_name(channel, self.observation_names, "observation")
        name = self.world.machine.label(self.observation_names[index])
        preference, scaling = self.model.skills.preference, self._observation_scaling
        if index not in preference.target_channels:
            raise AidifError(f"the goal has no target on {name}; train with aidif.target(...)")
        slot = preference.target_channels.index(index)
        centre, scale = scaling.centre[index], scaling.scale[index]
        low, high = np.asarray(preference.target_range)[:, slot] * scale + centre
        if not low - 1e-4 * scale <= value <= high + 1e-4 * scale:
            raise AidifError(f"the logs cover {name} from {low:g} to {high:g}, not {value}")
        self._targets = self._targets.copy()
        self._targets[slot] = (value - centre) / scale

    def predict(
        self,
        observation: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, Any]:
        """Stable-Baselines3's interface, for one observation or a vector environment's rows.

        The controller keeps its own state and hands `state` back untouched; `episode_start`
        resets it. With `deterministic`, every episode draws the same noise.
        """
        observation = np.asarray(observation)
        rows = np.atleast_2d(observation)
        if self._streams is None or len(self._streams) != len(rows):
            self._streams = self.batch([0 if deterministic else None] * len(rows))
        for row in np.flatnonzero(False if episode_start is None else episode_start):
            self._streams.restart(row, 0 if deterministic else None)
        actions = self._streams.act(rows)
        return (actions if observation.ndim > 1 else actions[0]), state

    def batch(self, seeds: Sequence[int | None]) -> "Batch":
        """One fresh episode per seed, all stepped in one call."""
        return Batch(self, seeds)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        write_model(
            path, self.world, self.belief_config, self.model.skills, self.planner_config, overwrite
        )

    @cached_property
    def _observation_scaling(self) -> Any:
        return jax.device_get(self.world.scaling.observation)

    @cached_property
    def _step_many(self) -> Any:
        return jax.jit(jax.vmap(self._decide, (0, 0, 0, 0, None, 0)))


class Batch:
    """Independent episodes of one controller."""

    def __init__(self, controller: Controller, seeds: Sequence[int | None]) -> None:
        self._controller = controller
        self._randoms = [np.random.default_rng(seed) for seed in seeds]
        self._actions = np.zeros((len(seeds), len(controller.action_names)), np.float32)
        self.belief = jax.tree.map(
            lambda x: np.repeat(np.asarray(x)[None], len(seeds), 0), controller._first_belief
        )

    def __len__(self) -> int:
        return len(self._randoms)

    def restart(self, row: int, seed: int | None) -> None:
        self._randoms[row] = np.random.default_rng(seed)
        self.belief = jax.tree.map(np.array, self.belief)
        jax.tree.map(
            lambda x, new: x.__setitem__(row, new), self.belief, self._controller._first_belief
        )

    def act(
        self, observations: ArrayLike, applied: ArrayLike | None = None
    ) -> Float[np.ndarray, "episode action"]:
        owner, rows = self._controller, (len(self),)
        observations = owner._checked(observations, "observation", rows)
        previous = self._actions if applied is None else owner._checked(applied, "action", rows)
        noise = np.stack([r.standard_normal(owner._noise_shape, np.float32) for r in self._randoms])
        belief, decision = owner._step_many(
            self.belief, observations, previous, self.belief.started, owner._targets, noise
        )
        self._actions = _finite(np.asarray(decision.plan)[:, 0])
        self.belief, self.decision = belief, decision
        return self._actions.copy()

    @property
    def plans(self) -> Float[np.ndarray, "episode horizon action"]:
        return np.asarray(self.decision.plan)

    @property
    def percept(self) -> perception.Percept:
        return jax.device_get(self.decision.percept)


def _finite(action: np.ndarray) -> np.ndarray:
    if not np.isfinite(action).all():
        raise AidifError(
            "no finite action follows from this observation; check its units against the logs', "
            "and that any cost function stays finite"
        )
    return action
