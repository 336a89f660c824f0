"""The stages of training a regulator, in order."""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from aidif._util.numerics import on_cpu
from aidif.config import TrainingConfig
from aidif.data.episodes import Logs
from aidif.errors import AidifError
from aidif.model.dataset import Dataset, make_dataset, measure_scaling
from aidif.model.regulator import Regulator, new_regulator_skills
from aidif.planning.goals.terms import Goal, Reward
from aidif.planning.limits import Limits
from aidif.training.budget import Budget
from aidif.training.loop import Trainer
from aidif.training.outcome import Outcome
from aidif.training.policy.feedback import SHORTEST, regulate
from aidif.training.policy.objective import action_scaling, fit_scales
from aidif.training.policy.regulator import fit_regulation, reward_distances, widened
from aidif.training.policy.rewards import Distances
from aidif.training.rehearsal.judging import Finding, about_slew, about_upsets, judge_regulator
from aidif.training.rehearsal.scenes import draw_scenes, logged_set_points
from aidif.training.rehearsal.tuning import tune
from aidif.training.split import FEWEST_TRANSITIONS
from aidif.training.world.fitting import Fitted
from aidif.training.world.identification import Identified, identify, with_blindness
from aidif.training.world.linear_world import far_from_linear, linear_world, with_regimes
from aidif.training.world.norms import cross_calibrated
from aidif.training.world.slew import find_slew, slewed
from aidif.training.world.survey import with_given
from aidif.training.world.upsets import without_upsets


class _Unsuited(AidifError):
    """The goal or the machine calls for a network and a critic."""

    def __init__(self, need: str) -> None:
        super().__init__(f"linear dynamics need {need}; leave dynamics unset")


class Study(NamedTuple):
    """What a regulator's logs have shown."""

    found: Identified
    logs: Logs
    """Without their upsets."""
    distances: Distances
    notes: list[Finding]
    """They count in the verdict."""
    known: bool = False
    """Whether earlier logs have shown what the actions do."""


@on_cpu()
def train_regulator(
    trainer: Trainer, logs: Logs, goal: Goal, limits: Limits, config: TrainingConfig, seed: int
) -> Outcome | None:
    """None if the goal or the machine calls for a network and a critic instead."""
    try:
        study, rates = _identified(trainer, logs, goal, limits, config, seed)
    except _Unsuited:
        if config.dynamics == "linear":
            raise
        return None
    world = linear_world(trainer, study.found, study.logs, config, seed, SHORTEST)
    if np.isfinite(rates).any():
        limits = limits._replace(
            rate=jnp.minimum(rates, np.inf if limits.rate is None else limits.rate)
        )
    skills = new_regulator_skills(world, goal, limits, len(study.distances.centres))
    return finish_regulator(trainer, Regulator(world, skills), study, config, seed)


def finish_regulator(
    trainer: Trainer,
    start: Regulator,
    study: Study,
    config: TrainingConfig,
    seed: int,
    trained: bool = False,
) -> Outcome:
    """Calibrate the dynamics, fit the goal to them, and rehearse. `start` may be `trained`."""
    found, logs, distances, notes, known = study
    key, world = jax.random.key(seed), start.world
    found = with_blindness(found, key)
    checked = replace(world, dynamics=found.checked)
    if found.held_out.regime_counts(len(world.embeddings)).all():
        shares = world.calibration.shares if trained else None
        checked = cross_calibrated(checked, found.rivals, found.data, seed, shares)
    checked = replace(checked, sensor_variance=jnp.float32(found.survey.noise**2))

    before = start.skills.preference
    preference = fit_regulation(fit_scales(before, found.data, key), found, distances)
    preference = widened(preference, before) if trained else preference
    feedback, horizon = regulate(found.dynamics, preference)
    horizon = world.architecture.horizon if trained else config.horizon or horizon
    architecture = replace(world.architecture, horizon=horizon)
    model = Regulator(
        replace(checked, dynamics=found.dynamics, architecture=architecture),
        replace(start.skills, preference=preference, feedback=jnp.float32(feedback)),
    )
    set_points = logged_set_points(model, logs)
    scenes = draw_scenes(model, found, set_points, seed)
    if not found.survey.unexcited.all():
        model = tune(model, scenes, distances, trainer.progress)
    rehearsal = judge_regulator(model, found, set_points, scenes, distances, seed, known, notes)
    return Outcome(model, Fitted(checked, found.rest, found.held_out, found.survey), rehearsal)


def _identified(
    trainer: Trainer, logs: Logs, goal: Goal, limits: Limits, config: TrainingConfig, seed: int
) -> tuple[Study, np.ndarray]:
    """Also the actuators' own rate limits."""
    if not goal.targets and not goal.has(Reward):
        raise _Unsuited("a goal with a target or the reward")

    def prepared(logs: Logs) -> tuple[Dataset, Distances]:
        scaling = replace(measure_scaling(logs, 2), action=action_scaling(limits))
        data = make_dataset(logs.episodes, scaling)
        if (distances := reward_distances(goal, data)) is None:
            raise _Unsuited("a reward that depends on distances alone")
        return with_given(data, goal.channels), distances

    data, distances = prepared(logs)
    if (calm := without_upsets(logs, goal)) is not logs:
        data, distances = prepared(calm)
    if (surveyed := with_regimes(data, logs, config.codes)) is None:
        raise _Unsuited(f"{FEWEST_TRANSITIONS} steps of each regime, in runs of several")
    data, count, found = surveyed
    if (config.history or 0) > (room := max(found.room, 2)):
        raise _Unsuited(f"longer episodes for a history above {room}")

    # The prior shrinks needless lags away, so the window can be longer than least squares allows.
    data = data.with_history(max(config.history or min(found.window * 3 // 2, found.longest), 2))
    settings = count, found, Budget.for_logs(logs, config).gates, seed
    best, plain = identify(trainer, data, *settings)
    rates = find_slew(data.with_history(found.window), count)
    if np.isfinite(rates).any():
        # To a linear fit a curved response can look like a rate limit, so the network decides.
        slow = identify(Trainer(), slewed(data, rates), *settings)
        if limits.levels is None and slow[0].error(best) < 1:
            best, plain = slow
        else:
            rates[:] = np.inf
    if config.dynamics is None and far_from_linear(best, plain):
        raise _Unsuited("a machine that is nearly linear")
    rates = rates * np.asarray(data.scaling.action.scale)
    notes = about_upsets(logs, calm) + about_slew(logs.action_names, rates)
    return Study(best, calm, distances, notes), rates
