"""Training, as users call it. To load a model without importing this, see `runtime.loading`."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp

from aidif._util.files import PathLike
from aidif._util.forks import claim_process
from aidif._util.numerics import on_cpu, single_precision
from aidif.config import TrainingConfig
from aidif.data.episodes import Logs
from aidif.data.ranges import within
from aidif.errors import AidifError
from aidif.planning.goals.terms import Channel, Goal
from aidif.runtime.controller import Controller
from aidif.runtime.loading import load, load_controller, load_monitor
from aidif.runtime.monitor import Monitor
from aidif.training.continuation import continue_model
from aidif.training.fingerprint import fingerprint
from aidif.training.guarding import fit_guard, guarded
from aidif.training.keeping import Finished, Job
from aidif.training.loop import Trainer
from aidif.training.monitoring import fit_monitor
from aidif.training.pipeline import train_model
from aidif.training.policy.objective import check_goal, check_support, make_limits, make_ranges

__all__ = ["load", "load_controller", "load_monitor", "train", "train_monitor"]


@single_precision()
def train(
    logs: Logs,
    goal: Goal | None = None,
    *,
    limits: Mapping[Channel, tuple[float, float]] | None = None,
    rate_limits: Mapping[Channel, float] | None = None,
    ranges: Mapping[Channel, tuple[float | None, float | None]] | None = None,
    seed: int = 0,
    config: TrainingConfig | None = None,
    start: Controller | None = None,
    workspace: PathLike | None = None,
    card: PathLike | None = None,
    overwrite: bool = False,
    force: bool = False,
    progress: bool = True,
) -> Controller:
    """Train a controller. The default goal is the logged reward.

    `limits` and `rate_limits` bound each action and its change per step; actions without them
    stay within their logged range. A reading outside `ranges` is a fault. With `start`, that
    controller learns further from `logs`. A `workspace` folder gets TensorBoard curves and
    checkpoints, from which the same call resumes after a kill. `card` names an HTML page to write
    about the model.

    A goal beyond the logs, or a controller whose verdict is `unfit`, is an error unless `force` is
    set. The same call with `force` does not train again.
    """
    config = _checked(logs, config, seed, start is None)
    allowed = make_ranges(logs, ranges or {})
    logs = within(logs, allowed)
    settings: tuple = None, None
    amendments = start.amendments if start else None
    if start is not None:
        if goal or limits or rate_limits:
            raise AidifError(
                "a controller that learns further keeps its goal and limits; omit them"
            )
        goal, settings = (
            start.model.skills.preference.goal,
            (start.belief_config, start.planner_config),
        )
        origin: tuple = start.model, settings, amendments
        fit = partial(continue_model, model=start.model, known=start.verdict.grade != "unfit")
    else:
        goal = check_goal(goal, logs)
        bounds = make_limits(logs, limits or {}, rate_limits or {}, config.levels)
        if not force:
            check_support(goal, logs)
        origin = goal.terms, _cost_program(goal, logs), bounds
        fit = partial(train_model, goal=goal, limits=bounds)

    def finish(trainer: Trainer) -> Finished:
        model, fitted, rehearsal = fit(trainer, logs=logs, config=config, seed=seed)
        before = start.model.skills.guard if start else None
        model = guarded(model, fit_guard(model.world, fitted.held_out, logs, allowed, before))
        controller = Controller(
            model, settings[0], settings[1], None, rehearsal.verdict, amendments
        )
        return Finished(controller, cache(partial(_card, fitted, model, rehearsal)))

    job = Job(
        fingerprint(logs, origin, allowed, config, seed), workspace, card, overwrite, progress
    )
    finished = job.run(finish, partial(load, cost=goal.cost_function))
    if finished.model.verdict.grade == "unfit" and not force:
        job.set_aside(finished)
        raise AidifError(
            f"the controller is unfit. {' '.join(finished.model.verdict.reasons)} "
            f"{f'See {card}. ' if card else ''}To have it all the same, pass --force (force=True)."
        )
    return finished.model


@single_precision()
def train_monitor(
    logs: Logs,
    *,
    seed: int = 0,
    config: TrainingConfig | None = None,
    workspace: PathLike | None = None,
    card: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Monitor:
    """Train the belief alone. The logs need no rewards and no actions."""
    config = _checked(logs, config, seed)

    def finish(trainer: Trainer) -> Finished:
        fitted = fit_monitor(trainer, logs, config, seed)
        return Finished(Monitor(fitted.world), cache(partial(_card, fitted)))

    job = Job(fingerprint(logs, "monitor", config, seed), workspace, card, overwrite, progress)
    return job.run(finish, load_monitor).model


def _checked(
    logs: Logs,
    config: TrainingConfig | None,
    seed: int,
    afresh: bool = True,
) -> TrainingConfig:
    if not isinstance(logs, Logs):
        raise AidifError(f"expected the result of aidif.load_logs, got {type(logs).__name__}")
    if not logs.transitions:
        raise AidifError("the logs are empty")
    if afresh and logs.regime_names and any(episode.regimes is None for episode in logs.episodes):
        raise AidifError("some logs have a regime name and some have none; name all, or none")
    if not 0 <= seed < 2**31:
        raise AidifError(f"the seed must be from 0 to {2**31 - 1}, got {seed}")
    claim_process()
    return config or TrainingConfig()


def _cost_program(goal: Goal, logs: Logs) -> list[Any]:
    """What a cost function computes, so that editing it starts a training afresh."""
    if goal.cost_function is None:
        return []
    zeros = jnp.zeros(len(logs.observation_names)), jnp.zeros(len(logs.action_names))
    traced = jax.make_jaxpr(goal.cost_function)(*zeros)
    return [str(traced.jaxpr), *map(jnp.asarray, traced.consts)]


@on_cpu()
def _card(*parts: Any) -> str:
    from aidif.pages.card import render_card

    return render_card(*parts)
