"""The goal and the limits in force: checked against the logs, and packed for compiled code."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from aidif._util.packing import Packing
from aidif.agent.state import Orders
from aidif.agent.step import AnyModel
from aidif.errors import AidifError
from aidif.model.amendments import Amendments
from aidif.model.regulator import Regulator
from aidif.planning.goals.terms import Cost, Goal, Reward
from aidif.planning.limits import Limits

_USUAL_RANGE = 3.0
"""In standard deviations. Stands for the logs' range in files from before they recorded it."""


class PackedOrders:
    """Orders of the same `form` run the same compiled step, on another `vector`."""

    def __init__(self, model: AnyModel, amendments: Amendments) -> None:
        """The model's arrays are NumPy's, so nothing here compiles."""
        self.amendments, self._trained = amendments, model.skills.preference
        goal = self._trained.goal
        self.goal = Goal(amendments.goal).resolve(*_names(model)) if amendments.goal else goal
        if self.goal.has(Cost):
            self.goal = replace(self.goal, cost_function=goal.cost_function)
        self.limits = _limits(model, amendments)

        self.preference: Any = self._trained
        practised = self.goal.unaimed == goal.unaimed
        if not practised:
            self.preference = _preference(model, self.goal)
        apart = None
        if isinstance(model, Regulator) or not practised:
            numbers = self.preference.numbers
            apart = replace(self.preference, goal=self.goal.form, given=numbers, scaling=None)
        self._packing = Packing(Orders(apart, self.limits))
        self.vector = self._packing.pack(Orders(apart, self.limits), np)
        self.form = repr(jax.tree.structure(Orders(apart, self.limits)))

    def unpack(self, vector: Float[Array, " size"]) -> Orders:
        apart, limits = self._packing.unpack(vector)
        if apart is None:
            return Orders(self._trained, limits)
        return Orders(replace(apart, scaling=self._trained.scaling), limits)


def _names(model: AnyModel) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return model.world.machine.observation_names, model.world.machine.action_names


def _preference(model: AnyModel, goal: Goal) -> Any:
    scaling, trained, names = model.world.scaling, model.skills.preference, _names(model)[0]
    logged: Any = np.outer([-1, 1], np.full(scaling.observations, _USUAL_RANGE)).astype(np.float32)
    logged = logged if model.skills.guard is None else np.asarray(model.skills.guard.logged)
    if goal.has(Reward) and not trained.goal.has(Reward):
        raise AidifError("this controller has not learned a reward; train with aidif.reward()")
    if goal.has(Cost) and not trained.goal.has(Cost):
        raise AidifError("a cost function is scaled to the logs; train with it")
    for channel in goal.channels:
        if not scaling.predicted[channel]:
            raise AidifError(f"the logs show {names[channel]} to be set from outside the machine")
    for term in goal.keeps:
        low, high = scaling.observation.decode(logged)[:, int(term.channel)]
        if not (term.ends[0] < high and low < term.ends[1]):
            raise AidifError(
                f"the logs cover {names[int(term.channel)]} from {low:g} to {high:g}, so they "
                f"cannot support keeping it in {term.ends[0]:g} to {term.ends[1]:g}"
            )
    if isinstance(model, Regulator):
        return model.skills.preference.amended(goal)
    return model.skills.preference.amended(goal, logged)


def _limits(model: AnyModel, amendments: Amendments) -> Limits:
    trained, names = model.skills.limits, _names(model)[1]
    if not amendments.limits and not amendments.rate_limits:
        return trained
    low, high = np.array(trained[:2], float)
    for index, (least, most) in amendments.limits.items():
        slack = 1e-6 * (high[index] - low[index]) + np.spacing(np.float32(max(-least, most)))
        if least < low[index] - slack or most > high[index] + slack:
            raise AidifError(
                f"{names[index]} was trained for {low[index]:g} to {high[index]:g}, not {least:g} "
                f"to {most:g}; train with wider limits="
            )
        low[index], high[index] = max(least, low[index]), min(most, high[index])
    rates = {} if trained.rate is None else dict(enumerate(trained.rate.tolist()))
    levels = np.empty((0, len(names)), np.float32) if trained.levels is None else trained.levels
    return Limits.of(names, low, high, rates | amendments.rate_limits, np.asarray(levels))
