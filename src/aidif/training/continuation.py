"""Learning further, from logs whose regimes the model works out for itself."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from aidif._util.numerics import on_cpu
from aidif.config import TrainingConfig
from aidif.data.episodes import Logs
from aidif.errors import AidifError
from aidif.model.dataset import Batch, choose, make_dataset
from aidif.model.regulator import Regulator
from aidif.model.skills import Model
from aidif.training.budget import Budget
from aidif.training.guarding import guarded
from aidif.training.labelling import labelled, marked
from aidif.training.loop import Trainer
from aidif.training.outcome import Outcome
from aidif.training.pipeline import rehearsed, train_skills
from aidif.training.policy.objective import check_goal
from aidif.training.policy.regulator import reward_distances
from aidif.training.regulation import Study, finish_regulator
from aidif.training.rehearsal.judging import about_upsets
from aidif.training.split import FEWEST_TRANSITIONS, hold_out
from aidif.training.world.dynamics import LEARNING_RATE, fit_dynamics, predict
from aidif.training.world.fitting import Fitted, calibrated, datasets
from aidif.training.world.identification import Identified, refit
from aidif.training.world.slew import find_slew, slewed
from aidif.training.world.survey import survey
from aidif.training.world.upsets import without_upsets

_REHEARSED = 0.4
_RARE = 0.02


def continue_model(
    trainer: Trainer,
    model: Model | Regulator,
    logs: Logs,
    config: TrainingConfig,
    seed: int,
    known: bool,
) -> Outcome:
    """Refit the dynamics, then the skills. The goal, the limits and the scaling stay.

    `known` says that the model's own logs showed what the actions do.
    """
    world, keys = model.world, jax.random.split(jax.random.key(seed), 3)
    world.machine.check_logs(logs)
    model = guarded(model, None)
    check_goal(model.skills.preference.goal, logs)
    if isinstance(model, Regulator):
        return _continue_regulator(trainer, model, logs, config, seed, known)
    budget, count = Budget.for_logs(logs, config), len(world.embeddings)
    split = hold_out(marked(world, logs), by_regime=False)
    data, held_out = (labelled(world, part) for part in datasets(split, world.scaling))
    counts = data.regime_counts(count)
    rare = np.flatnonzero(counts < _RARE * counts.sum())
    before = (world.dynamics, world.embeddings)

    def rehearse(batch: Batch, key: PRNGKeyArray) -> Batch:
        """Keep what the new logs do not show, by learning it from the model as it was."""
        if not len(rare):
            return batch
        regime_key, noise_key, chosen_key = jax.random.split(key, 3)
        dream = batch._replace(regime=jax.random.choice(regime_key, rare, batch.regime.shape))
        old = predict(before, dream)
        change = old.change + jnp.exp(old.log_std) * jax.random.normal(noise_key, old.change.shape)
        dream = dream._replace(
            change=change, reward=old.reward, terminated=old.termination_logit > 0
        )
        chosen = jax.random.bernoulli(chosen_key, _REHEARSED, batch.regime.shape)
        return choose(chosen, dream, batch)

    retrain = partial(
        fit_dynamics, data=data, held_out=held_out, rate=LEARNING_RATE / 2, revise=rehearse
    )
    dynamics, embeddings = retrain(trainer, "dynamics", before, steps=budget.dynamics, key=keys[0])
    start, steps = (model.skills.second_opinion, embeddings), budget.second_opinion
    second: Any = retrain(
        trainer, "uncertainty", start, steps=steps, key=keys[1], keep_embeddings=True
    )
    world = replace(world, dynamics=dynamics, embeddings=embeddings)
    if held_out.regime_counts(count).min() >= FEWEST_TRANSITIONS:
        world = calibrated(world, held_out, world.calibration.shares)
    fitted = Fitted(world, data, held_out)
    model = Model(world, replace(model.skills, second_opinion=second[0]))
    model = train_skills(trainer, model, fitted, config, budget, keys[2])
    return rehearsed(model, fitted, logs, seed, known)


@on_cpu()
def _continue_regulator(
    trainer: Trainer, model: Regulator, logs: Logs, config: TrainingConfig, seed: int, known: bool
) -> Outcome:
    world, before, history = model.world, model.skills.preference, model.world.scaling.history
    calm = without_upsets(logs, before.goal)
    data = labelled(world, make_dataset(marked(world, calm).episodes, world.scaling))
    found = survey(data, len(world.embeddings))
    if found is None or (data.age >= history).sum() < FEWEST_TRANSITIONS:
        raise AidifError(
            f"this model looks {history} steps back, so it learns from a run's steps after those; "
            f"the logs need {FEWEST_TRANSITIONS} such steps"
        )
    distances = reward_distances(before.goal, data)
    if distances is None or len(distances.centres) != len(before.reward_centres):
        raise AidifError("the rewards in these logs are unlike those that the model was trained on")
    best = refit(model.dynamics, data, found, seed)
    if model.skills.limits.rate is not None:
        slow = slewed(data, find_slew(data.with_history(found.window), len(world.embeddings)))
        best = min(best, refit(model.dynamics, slow, found, seed), key=Identified.error)
    study = Study(best, calm, distances, about_upsets(logs, calm), known)
    return finish_regulator(trainer, model, study, config, seed, trained=True)
