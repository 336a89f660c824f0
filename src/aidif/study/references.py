"""Controllers to compare with that need no training of their own."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from aidif.agent import critic
from aidif.agent import step as agent
from aidif.config import BeliefConfig, PlannerConfig
from aidif.model.networks.policy import Policy
from aidif.planning.free_energy import risk, roll_out
from aidif.runtime.batch import Batch
from aidif.runtime.controller import Controller

_SPREAD, _CORRELATION, _TEMPERATURE = 0.8, 0.3, 0.1
"""MPPI's, chosen on the tuning seeds. The temperature is a share of the spread of the risks."""


class Batched:
    """Gives `reset` and `act` to a class that has `batch`."""

    def batch(self, seeds: Sequence[int]) -> Any:
        raise NotImplementedError

    def reset(self, seed: int = 0) -> None:
        self._one = self.batch([seed])

    def act(self, observation: np.ndarray) -> np.ndarray:
        return self._one.act(np.asarray(observation)[None])[0]


class Teacher(Batched):
    """Its likeliest action, without the noise that it made the logs with."""

    def __init__(self, policy: Policy) -> None:
        self._mode = partial(jax.jit(Policy.mode), policy)

    def batch(self, seeds: Sequence[int]) -> Any:
        return SimpleNamespace(act=lambda rows, applied=None: np.asarray(self._mode(rows)))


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


def _step(
    choose: Callable[[Any, agent.State, agent.Inputs], Array],
    model: Any,
    belief_config: BeliefConfig,
    config: PlannerConfig,
    state: agent.State,
    inputs: agent.Inputs,
) -> agent.State:
    """AIDIF's filter and adaptation, with another way to `choose` a scaled plan."""
    last = state.decision
    applied = jnp.where(jnp.isfinite(inputs.applied), inputs.applied, last.plan[0])
    state = agent.observe(model, belief_config, state, inputs.observation, applied)
    plan = model.world.scaling.action.decode(choose(model, state, inputs))
    decision = last._replace(plan=jnp.broadcast_to(plan, last.plan.shape), left=jnp.int32(1))
    return state._replace(acted=jnp.bool(True), decision=decision)


def _actor(model: Any, state: agent.State, inputs: agent.Inputs) -> Array:
    return model.hint(critic.context(model, state, inputs.targets[0]))


def _path_integral(model: Any, state: agent.State, inputs: agent.Inputs) -> Array:
    last = model.world.scaling.action.encode(state.decision.plan)
    lags = np.abs(np.subtract.outer(*[np.arange(len(last))] * 2))
    noise = np.linalg.cholesky(_CORRELATION**lags) @ inputs.noise[0, :, : len(last)]
    plans = jnp.clip(jnp.concatenate([last[1:], last[-1:]]) + _SPREAD * noise, -1, 1)
    imagination = critic.imagination(model, critic.likeliest(model, state)[None], inputs.targets[0])
    outcomes = roll_out(imagination, state.belief.state, plans, 1)
    risks = risk(outcomes, imagination.value(outcomes.state[-1]))[0]
    return jnp.tensordot(jax.nn.softmax(-risks / (_TEMPERATURE * risks.std() + 1e-9)), plans, 1)


class ActorAlone(Controller):
    """The mean action of the critic's actor."""

    _algorithm = staticmethod(partial(_step, _actor))


class Mppi(Controller):
    """Model-predictive path integral control (Williams et al., 2017) on the learned dynamics.

    It uses no actor or denoiser. It gets the critic, without which it soon flips the body over.
    """

    _algorithm = staticmethod(partial(_step, _path_integral))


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
