"""The stages of training a controller, in order."""

from dataclasses import replace
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from aidif._util.numerics import on_cpu
from aidif.config import TrainingConfig
from aidif.data.episodes import Logs
from aidif.model.dataset import make_dataset, sampled
from aidif.model.skills import Model, new_skills
from aidif.planning.goals.terms import Goal, Keep, Smooth
from aidif.planning.limits import Limits
from aidif.training.budget import Budget
from aidif.training.labelling import labelled, marked
from aidif.training.loop import Trainer
from aidif.training.outcome import Outcome
from aidif.training.policy.distillation import distil
from aidif.training.policy.improvement import improve
from aidif.training.policy.objective import action_scaling, fit_preference, fit_scales
from aidif.training.regulation import train_regulator
from aidif.training.rehearsal.judging import judge_network
from aidif.training.rehearsal.scenes import logged_set_points
from aidif.training.world.dynamics import fit_dynamics
from aidif.training.world.fitting import Fitted, train_world
from aidif.training.world.survey import survey, with_given

_REHEARSED_ROWS = 100_000


def train_model(
    trainer: Trainer, logs: Logs, goal: Goal, limits: Limits, config: TrainingConfig, seed: int
) -> Outcome:
    if config.dynamics != "network" and (
        regulator := train_regulator(trainer, logs, goal, limits, config, seed)
    ):
        return regulator
    budget, keys = Budget.for_logs(logs, config), jax.random.split(jax.random.key(seed), 5)
    # A rate limit, or a price on moves, makes the last action part of the state.
    fitted = train_world(
        trainer,
        logs,
        config,
        keys[0],
        action_scaling(limits),
        1 + (limits.rate is not None or goal.has(Smooth)),
        filter_sensors=True,
    )
    world, data, held_out, _ = fitted
    skills = new_skills(world, goal, limits, keys[1])
    preference = fit_preference(fit_scales(skills.preference, data, keys[2]), data, keys[2])
    start, steps = (skills.second_opinion, world.embeddings), budget.second_opinion
    second: Any
    second, _ = fit_dynamics(
        trainer, "uncertainty", start, data, held_out, steps, keys[3], keep_embeddings=True
    )
    skills = replace(skills, preference=preference, second_opinion=second)
    if 0 < len(goal.keeps) < len(goal.terms):
        # The task comes first, since an actor that starts out under its constraints stays timid.
        free = Model(
            world, replace(skills, preference=replace(preference, goal=goal.without(Keep)))
        )
        effort = config.pessimism, budget.improvement
        practised, _ = improve(trainer, "practice", free, data, held_out, *effort, keys[1])
        skills = replace(practised.skills, preference=preference)
    model = train_skills(trainer, Model(world, skills), fitted, config, budget, keys[4])
    return rehearsed(model, fitted, logs, seed)


def train_skills(
    trainer: Trainer,
    model: Model,
    fitted: Fitted,
    config: TrainingConfig,
    budget: Budget,
    key: PRNGKeyArray,
) -> Model:
    _, data, held_out, _ = fitted
    critic_key, planner_key = jax.random.split(key)
    model, reached = improve(
        trainer, "critic", model, data, held_out, config.pessimism, budget.improvement, critic_key
    )
    return distil(trainer, model, data, reached, budget.distillation, planner_key)


@on_cpu()
def rehearsed(model: Model, fitted: Fitted, logs: Logs, seed: int, known: bool = False) -> Outcome:
    """On whole episodes, which training may have cut apart."""
    world, count = model.world, len(model.world.embeddings)
    some = sampled(logs, _REHEARSED_ROWS)
    data = labelled(world, make_dataset(marked(world, some).episodes, world.scaling))
    found, set_points = survey(with_given(data), count), logged_set_points(model, some)
    rehearsal = judge_network(model, data, found, set_points, seed, known)
    return Outcome(model, fitted._replace(survey=found), rehearsal)
