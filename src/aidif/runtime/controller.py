"""The controller: NumPy in, one compiled call, NumPy out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from aidif._util.cache import compiled
from aidif._util.compiling import quick_jit
from aidif._util.digests import digest
from aidif._util.files import PathLike
from aidif._util.numerics import on_cpu
from aidif._util.packing import Packing
from aidif.agent import step as agent
from aidif.config import BeliefConfig, PlannerConfig
from aidif.errors import AidifError
from aidif.model.amendments import Amendments
from aidif.model.file import write_model
from aidif.model.regulator import Regulator
from aidif.model.verdict import UNJUDGED, Verdict
from aidif.planning.goals.terms import Channel, Goal, as_goal
from aidif.planning.limits import check_limits, check_rate_limits
from aidif.planning.planner import noise_shape
from aidif.runtime.batch import Batch, seeded
from aidif.runtime.faults import describe_applied, describe_readings
from aidif.runtime.observer import Observer
from aidif.runtime.orders import PackedOrders
from aidif.runtime.reports import ControlReport
from aidif.runtime.snapshots import Snapshot, as_array, as_text
from aidif.runtime.targets import Targets, held


class Controller(Observer):
    """Made by `aidif.train` or `aidif.load`. It compiles once, on its first decision."""

    _algorithm = staticmethod(agent.step)

    def __init__(
        self,
        model: agent.AnyModel,
        belief: BeliefConfig | None = None,
        planner: PlannerConfig | None = None,
        fallback: ArrayLike | None = None,
        verdict: Verdict = UNJUDGED,
        amendments: Amendments | None = None,
    ) -> None:
        super().__init__(model.world, belief or BeliefConfig())
        horizon, actions = model.world.architecture.horizon, len(self.action_names)
        self.model = model
        self.verdict = verdict
        """Whether training expects it to beat the controller that made the logs, and why."""
        self._on_host = jax.device_get(model)
        self._stepped = eqx.tree_at(lambda model: model.world, model, self._centred)
        self.planner_config = planner or PlannerConfig()
        if (self.planner_config.horizon or 0) > horizon:
            raise AidifError(
                f"this model plans at most {horizon} actions, not {self.planner_config.horizon}; "
                "train with a longer horizon"
            )
        length, self.preview = agent.outlook(model).sizes(model)
        self.noise_shape = noise_shape(self.planner_config, length, actions)
        self._fallback: np.ndarray | None = None
        self._amend(amendments or Amendments(), retarget=True)
        self.fallback = fallback
        self._programs: dict[tuple[str, str], Any] = {}
        start = partial(agent.init, model, self.belief_config, self.planner_config)
        first = compiled(start, self._key("start"))()
        self.packing = Packing(first)
        self._first = self.packing.pack(first, np)
        self._unsaid = np.full(actions, np.nan, np.float32)
        self._state: np.ndarray
        self.reset(forget_action=True)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes on from the same step, and compiles for itself."""
        settings = self.belief_config, self.planner_config, self.fallback, self.verdict
        return type(self), (self.model, *settings, self.amendments), self.snapshot()

    def __setstate__(self, saved: bytes) -> None:
        self.restore(saved)

    def reset(self, seed: int | None = None, forget_action: bool = False) -> None:
        """Start an episode. The same `seed` and inputs give the same actions.

        Rate limits go on counting from the last action, which the machine still holds, unless
        `forget_action` says that this is another machine or a new simulation.
        """
        self._random, self.seed = seeded(seed)
        if forget_action or self._orders.limits.rate is None:
            self._standing = self._unsaid
        elif self._state[0]:
            self._standing = self._state[self._slots.plan[0]]
        self._state = np.zeros(self.packing.size, np.float32)
        self._inputs: tuple[np.ndarray, ...] = ()
        self._streams: Batch | None = None

    def act(
        self,
        observation: ArrayLike,
        applied: ArrayLike | None = None,
        fallback: ArrayLike | None = None,
        disturbances: ArrayLike | None = None,
    ) -> Float[np.ndarray, " action"]:
        """Return the next action. Pass `applied` if the machine did not take the last one.

        `disturbances` are those measured now, or one row for now and one for each coming step.

        Labelled values, such as a dict or a Series, go by name.

        A faulty reading sets `report.fault`, and its prediction stands in. Once that cannot be
        trusted, `fallback` or `self.fallback` is returned, or an error is raised.
        """
        observation = self._checked(observation, "observation")
        coming = held(self._disturbances(disturbances), self.preview + 1)
        applied = self._unsaid if applied is None else self._checked(applied, "action")
        fallback = self._fallback if fallback is None else self._allowed(fallback)
        noise = self._random.standard_normal(self.noise_shape, np.float32)
        targets = self._targets.coming(self.preview)
        self._inputs = observation, applied, coming, targets, self._or_any(fallback), noise
        if not self._state[0]:
            applied = np.where(self._credible(applied), applied, self._standing)
        arguments = self._orders.vector, self._state, observation, applied, *self._inputs[2:]
        self._state = np.asarray(self._program(self._compile_step, *arguments)(*arguments))
        self._targets.advance()
        self._streams = None
        return self._actions(self._state, self._inputs, fallback)

    def step(
        self,
        state: Float[Array, " size"],
        observation: Float[Array, " observation"],
        applied: Float[Array, " action"],
        disturbances: Float[Array, "ahead disturbance"],
        targets: Float[Array, "ahead target"],
        fallback: Float[Array, " action"],
        noise: Float[Array, "draws candidates length action"],
    ) -> Float[Array, " size"]:
        """`agent.step` on a packed state, in which zeros start an episode. It is pure.

        Readings and targets are less their `origin`.
        """
        given = observation, applied, disturbances, targets, fallback, noise
        return self._ordered_step(self._orders.vector, state, *given)

    @property
    def report(self) -> ControlReport:
        """About the last step; after `predict`, about its first row."""
        packed, inputs = self._streams.latest(0) if self._streams else (self._state, self._inputs)
        if not packed[0]:
            raise AidifError("there is no report yet; call act first")
        state = self.packing.unpack(packed)
        fault = self._describe_fault(state, inputs)
        return ControlReport(
            self.world.machine, state, fault, partial(self._foresee, state, inputs[2])
        )

    @property
    def goal(self) -> Goal:
        """As trained or as set since, with channels given by their index."""
        return self._orders.goal

    @property
    def amendments(self) -> Amendments:
        """What `set_goal` and `set_limits` have changed."""
        return self._orders.amendments

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        """The range of each action, as trained or as set since."""
        low, high, *_ = self._orders.limits
        return dict(
            zip(self.action_names, zip(low.tolist(), high.tolist(), strict=True), strict=True)
        )

    @property
    def rate_limits(self) -> dict[str, float]:
        """The largest change in one step, of each action that has one."""
        rates = () if self._orders.limits.rate is None else self._orders.limits.rate.tolist()
        return {
            name: rate
            for name, rate in zip(self.action_names, rates, strict=False)
            if rate < np.inf
        }

    @property
    def targets(self) -> Float[np.ndarray, " target"]:
        """For the next step."""
        targets, origin = self._targets.coming(1)[0], self._targets.origin
        return targets + origin if origin.any() else targets

    @property
    def target_ranges(self) -> dict[str, tuple[float, float]]:
        """What `set_target` accepts."""
        return self._targets.ranges

    @property
    def fallback(self) -> np.ndarray | None:
        """The action to take once faults have used up the last plan. Rate limits still hold."""
        return self._fallback

    @fallback.setter
    def fallback(self, action: ArrayLike | None) -> None:
        self._fallback = None if action is None else self._allowed(action)

    def set_target(self, channel: int | str, value: ArrayLike) -> None:
        """Move a `target` of the goal, within the range of the logs. It outlasts `reset`.

        A sequence gives the targets of the coming steps: each `act` uses up one, and the last is
        held.
        """
        self._targets.set(channel, value)

    def set_goal(self, goal: Goal) -> None:
        """Pursue another goal from the next step on, without training. It outlasts `reset`.

        A goal that the logs do not support is refused. One with other terms or channels than any
        before compiles on its first step; other values, weights and bounds compile nothing.
        """
        goal = as_goal(goal).resolve(self.observation_names, self.action_names)
        if goal.cost_function not in (None, self.model.skills.preference.goal.cost_function):
            raise AidifError("a cost function is scaled to the logs; train with it")
        self._amend(replace(self.amendments, goal=goal.terms), retarget=True)

    def set_limits(
        self,
        limits: Mapping[Channel, tuple[float, float]] | None = None,
        rate_limits: Mapping[Channel, float] | None = None,
    ) -> None:
        """Bound these actions anew, within the range trained for. Others keep their limits.

        An action that lies outside its new range moves into it at once, whatever its rate limit.
        """
        before, names = self.amendments, self.action_names
        ranges = before.limits | check_limits(limits or {}, names)
        rates = before.rate_limits | check_rate_limits(rate_limits or {}, names)
        self._amend(replace(before, limits=ranges, rate_limits=rates), retarget=False)

    def snapshot(self) -> bytes:
        """All that `act` remembers, with the targets, the goal and the limits in force."""
        arrays = [as_text(array) for array in (self._state, self._standing, *self._inputs[:3])]
        targets = [schedule.tolist() for schedule in self._targets.schedules]
        seed, random = np.asarray(self.seed).tolist(), dict(self._random.bit_generator.state)
        amendments = self.amendments
        return Snapshot(self._identity, amendments, targets, seed, random, arrays).to_bytes()

    def restore(self, saved: bytes) -> None:
        """Go on from a `snapshot` of this model: the same inputs then give the same actions."""
        found = Snapshot.from_bytes(saved)
        state, standing, *inputs = map(as_array, found.arrays)
        if found.model != self._identity or len(state) != self.packing.size:
            raise AidifError("the snapshot is from another model or other settings; call reset()")
        self._amend(found.amendments, retarget=True)
        self.reset(found.seed, forget_action=True)  # type: ignore[arg-type]
        self._random.bit_generator.state = found.random
        self._targets.schedules = list(map(np.array, found.targets))
        self._state, self._standing = np.array(state), standing
        if inputs:
            self._inputs = *inputs[:2], inputs[2].reshape(self.preview + 1, -1)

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
        for row in np.flatnonzero(False if episode_start is None else episode_start).tolist():
            self._streams.restart(row, 0 if deterministic else None)
        actions = self._streams.act(rows)
        return (actions if observation.ndim > 1 else actions[0]), state

    def batch(self, seeds: Sequence[int | None]) -> "Batch":
        """One fresh episode per seed, all stepped in one call."""
        return Batch(self, seeds)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the model file, with the goal and the limits in force."""
        planning = self.model.skills, self.planner_config, self.verdict, self.amendments
        write_model(path, self.world, self.belief_config, *planning, overwrite=overwrite)

    def _amend(self, amendments: Amendments, retarget: bool) -> None:
        """Nothing changes unless all of it is accepted."""
        orders = PackedOrders(self._on_host, amendments)
        if self._fallback is not None:
            self._allowed(self._fallback, orders.limits, "set another fallback first")
        if retarget:
            targets = Targets(self.world.machine, orders.preference, self.origin)
            for term in orders.goal.targets if amendments.goal else ():
                targets.set(term.channel, term.value)
            self._targets = targets
        self._orders = orders

    def _ordered_step(self, vector: Array, state: Array, *given: Array) -> Array:
        packing, orders = self.packing, self._orders.unpack(vector)
        inputs = agent.Inputs._make((*given, orders))
        centred = replace(orders.preference, scaling=self._centred.scaling)
        inputs = inputs._replace(targets=centred.scale_targets(inputs.targets))
        before = packing.unpack(jnp.where(state[0] > 0, state, self._first))
        configs = self.belief_config, self.planner_config
        return packing.pack(self._algorithm(self._stepped, *configs, before, inputs))

    def _program(self, make: Callable[..., Any], *arguments: Any) -> Any:
        """Made once for each form of orders."""
        if (key := (make.__name__, self._orders.form)) not in self._programs:
            self._programs[key] = make(*arguments)
        return self._programs[key]

    def _compile_step(self, *arguments: Any) -> Any:
        key, wide = self._key(self._orders.form), not isinstance(self.model, Regulator)
        return compiled(partial(self._ordered_step), key, *arguments, wide=wide)

    def _compile_batch(self) -> Any:
        def step_many(vector: Array, *rows: Array) -> Array:
            step = partial(self._ordered_step, vector)
            if isinstance(self.model, Regulator):  # Its small products gain nothing from a batch.
                return jax.lax.map(lambda row: step(*row), rows)
            return jax.vmap(step)(*rows)

        return (quick_jit if isinstance(self.model, Regulator) else jax.jit)(step_many)

    @on_cpu()
    def _step_many(self, *rows: np.ndarray) -> Any:
        return self._program(self._compile_batch)(self._orders.vector, *rows)

    @cached_property
    def _identity(self) -> str:
        architecture, trained = self.world.architecture, self.model.skills.preference.goal.terms
        settings = self.belief_config, self.planner_config, type(self).__qualname__
        return digest(self._on_host, self.world.machine, architecture, trained, settings)

    def _key(self, name: str) -> str | None:
        """For the cache, which cannot tell one version of the user's code from another."""
        own = type(self).__module__.startswith("aidif.")
        cost = self.model.skills.preference.goal.cost_function
        return f"{self._identity} {name}" if own and cost is None else None

    @cached_property
    def _foresee(self) -> Any:
        model, scaling = self._stepped, self._centred.scaling

        @on_cpu()
        @quick_jit
        def foresee(state: agent.State, disturbances: Array) -> Array:
            path = agent.outlook(model).foresee(model, self.belief_config, state, disturbances)
            return scaling.observation.decode(path)

        return lambda *given: (np.asarray(foresee(*given)) + self.origin)[:, : scaling.outputs]

    @cached_property
    def _slots(self) -> agent.Decision:
        """Where each part of the decision lies in the packed state."""
        return self.packing.positions().decision

    def _actions(self, states: Any, inputs: Sequence[np.ndarray], fallback: Any) -> np.ndarray:
        if fallback is None and not (left := states[..., self._slots.left]).all():
            row = np.unravel_index(left.argmin(), left.shape)
            own = [each[row] for each in inputs[:3]]
            fault = self._describe_fault(self.packing.unpack(states[row]), own)
            raise AidifError(f"{fault}, and no plan is left to play; give a fallback= action")
        return states[..., self._slots.plan[0]]

    def _or_any(self, fallback: np.ndarray | None) -> Any:
        return self._orders.limits.low if fallback is None else fallback

    def _allowed(
        self, fallback: ArrayLike, limits: Any = None, cure: str = "train with wider limits="
    ) -> np.ndarray:
        action, (low, high, *_) = self._checked(fallback, "action"), limits or self._orders.limits
        slack = 1e-6 * (high - low)
        for i in np.flatnonzero(~((low - slack <= action) & (action <= high + slack))):
            raise AidifError(
                f"the fallback for {self.action_names[i]}, {action[i]:g}, is outside its limits of "
                f"{low[i]:g} to {high[i]:g}; {cure}"
            )
        return action

    @cached_property
    def _credible(self) -> Any:
        return partial(agent.credible, self._on_host)

    def _describe_fault(self, state: agent.State, inputs: Sequence[np.ndarray]) -> str | None:
        machine, (observation, applied, coming, *_) = self.world.machine, inputs
        faults: list[str] = []
        if state.decision.fault:
            rows = [np.concatenate([observation, row]) for row in coming]
            faults = (
                describe_readings(machine, state.screen, rows[0] + self.origin)
                if state.screen
                else []
            )
            wild = filter(None, map(self._wild_reading, rows))
            faults = faults or [next(wild, "the planner found no finite plan")]
        with np.errstate(over="ignore"):
            faults += describe_applied(machine, applied, self._credible(applied))
        return "; ".join(faults) or None
