"""Controllers to compare with that need no training of their own."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from aidif.agent import critic
from aidif.agent import step as agent
from aidif.config import BeliefConfig, PlannerConfig
from aidif.model.networks.policy import Policy
from aidif.runtime.batch import Batch
from aidif.runtime.controller import Controller
from aidif.sim.sac import sample_actions


class Batched:
    """Gives `reset` and `act` to a class that has `batch`."""

    def batch(self, seeds: Sequence[int]) -> Any:
        raise NotImplementedError

    def reset(self, seed: int = 0) -> None:
        self._one = self.batch([seed])

    def act(self, observation: np.ndarray) -> np.ndarray:
        return self._one.act(np.asarray(observation)[None])[0]


class Teacher(Batched):
    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def batch(self, seeds: Sequence[int]) -> "_TeacherBatch":
        return _TeacherBatch(self.policy, seeds)


class _TeacherBatch:
    def __init__(self, policy: Policy, seeds: Sequence[int]) -> None:
        self.policy, self.randoms = policy, list(map(np.random.default_rng, seeds))

    def act(self, observations: np.ndarray, applied: np.ndarray | None = None) -> np.ndarray:
        size = len(self.policy.body.last.bias) // 2
        noise = np.stack([random.standard_normal(size, np.float32) for random in self.randoms])
        return np.asarray(sample_actions(self.policy, observations, noise))


class Told(Batched):
    """Hands over to the right controller at the true moment, which no real controller can know."""

    def __init__(self, controllers: Mapping[str, Any], regimes: Mapping[int, str]) -> None:
        self.regimes = {0: "nominal", **regimes}
        self.controllers = {name: controllers[name] for name in self.regimes.values()}

    def batch(self, seeds: Sequence[int]) -> "_ToldBatch":
        return _ToldBatch({k: c.batch(seeds) for k, c in self.controllers.items()}, self.regimes)


class _ToldBatch:
    def __init__(self, batches: Mapping[str, Any], regimes: Mapping[int, str]) -> None:
        self.batches, self.regimes = batches, regimes
        self.step, self.applied = 0, None

    def act(self, observations: np.ndarray) -> np.ndarray:
        actions = {name: b.act(observations, self.applied) for name, b in self.batches.items()}
        self.applied = actions[self.regimes[max(s for s in self.regimes if s <= self.step)]]
        self.step += 1
        return np.asarray(self.applied)


def _act_without_planning(
    model: Any,
    belief_config: BeliefConfig,
    config: PlannerConfig,
    state: agent.State,
    inputs: agent.Inputs,
) -> agent.State:
    last = state.decision
    applied = jnp.where(jnp.isfinite(inputs.applied), inputs.applied, last.plan[0])
    state = agent.observe(model, belief_config, state, inputs.observation, applied)
    action = model.hint(critic.context(model, state, inputs.targets[0]))
    plan = last.plan.at[0].set(model.world.scaling.action.decode(action))
    return state._replace(
        acted=jnp.bool(True), decision=last._replace(plan=plan, left=jnp.int32(1))
    )


class ActorAlone(Controller):
    """The mean action of the critic's actor, under the same filter."""

    _algorithm = staticmethod(_act_without_planning)


class OpenLoop(Batched):
    """Once an episode, at a random step, plays `length` actions of one plan without replanning."""

    def __init__(self, controller: Controller, length: int, steps: int) -> None:
        self.controller, self.length, self.steps = controller, length, steps

    def batch(self, seeds: Sequence[int]) -> "_OpenLoopBatch":
        starts = [np.random.default_rng([s, 1]).integers(self.steps - self.length) for s in seeds]
        return _OpenLoopBatch(self.controller.batch(seeds), -np.array(starts), self.length)


class _OpenLoopBatch:
    def __init__(self, batch: Batch, ages: np.ndarray, length: int) -> None:
        self.batch, self.ages, self.length = batch, ages, length
        self.plans: dict[int, np.ndarray] = {}
        self.applied: np.ndarray | None = None

    def act(self, observations: np.ndarray) -> np.ndarray:
        self.applied = self.batch.act(observations, self.applied)
        for row in np.flatnonzero((self.ages >= 0) & (self.ages < self.length)).tolist():
            self.applied[row] = self.plans.setdefault(row, self.batch.plans[row])[self.ages[row]]
        self.ages += 1
        return self.applied
