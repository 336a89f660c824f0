"""The verdict: rehearse on stretches of the logs, and compare with what was logged."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from aidif._util.arrays import join
from aidif.agent.step import AnyModel
from aidif.data.episodes import Logs
from aidif.model.dataset import Dataset
from aidif.model.regulator import Regulator
from aidif.model.skills import Model
from aidif.model.verdict import Grade, Verdict
from aidif.planning.goals.terms import Reward
from aidif.training.policy.rewards import Distances
from aidif.training.rehearsal.conduct import breach_shares, conduct
from aidif.training.rehearsal.opponents import draw_opponents
from aidif.training.rehearsal.playing import Played, Scene, costs, play
from aidif.training.rehearsal.scenes import Replays, draw_replays
from aidif.training.world.identification import Identified
from aidif.training.world.survey import Survey, describe_excitation

_REPLAYS = 12
_BETTER, _UNFIT = 0.92, 1.5
"""Of the logged cost. Logs hold no unlogged change, so a rehearsal flatters by about a tenth."""
_DOUBTFUL = 2.0
"""How much more the opponents may cost than the fitted machine."""
_UNSETTLED = 3.0
"""Times the logged error, or the tolerance."""
_WORSE = 0.5
"""In standard deviations of one step's utility."""

Finding = tuple[Grade, str]
"""The best grade that it allows, and the reason."""


class Rehearsal(NamedTuple):
    verdict: Verdict
    replays: Replays
    played: Played
    """What our controller did in the replays."""
    compared: bool
    """Whether the logged controller had the same aims."""


def judge_regulator(
    model: Regulator,
    found: Identified,
    set_points: np.ndarray | None,
    changes: list[Scene],
    distances: Distances,
    seed: int,
    known: bool,
    notes: list[Finding],
) -> Rehearsal:
    """In `changes` the machine changes. The actions' effects may be `known` from earlier logs."""
    folds = np.resize(found.rivals, (_REPLAYS, *found.rivals.shape[1:]))
    opponents = list(folds if known else draw_opponents(found, _REPLAYS, seed))
    replays = draw_replays(model, found.data, set_points, opponents, seed)
    played, counted, goal = (
        play(model, replays.scenes),
        replays.counted,
        model.skills.preference.goal,
    )
    compared = set_points is not None or not goal.targets

    def spent(run: Played) -> np.ndarray:
        return (costs(model, run, distances) * counted).sum(1) + 1e-9

    def loss(run: Played) -> float:
        return float(distances.loss(join(run.observations, run.actions))[counted].mean())

    findings, cost = (
        [*_about_logs(model, found.survey, known), *_about_keeps(model, played, counted)],
        None,
    )
    if compared:
        gained = np.nan_to_num((played.worth - replays.logged.worth) * counted).sum(1)
        # Each stretch counts alike, or one test run would set the logged controller's cost.
        theirs = spent(replays.logged)
        ratios = 1 + (spent(played) - gained - theirs) / np.maximum(theirs, np.median(theirs) / 4)
        cost = float(ratios.mean())
        findings.append(_about_cost(cost, float(ratios.std(ddof=1) / np.sqrt(len(ratios)))))
        findings += _about_length(int((found.data.remaining > 0).sum()), int(counted.sum()))
        findings += _about_errors(model, played, replays)
        findings += _about_changes(model, play(model, changes), replays)
    else:
        fitted = draw_replays(model, found.data, None, [model.dynamics.weights] * _REPLAYS, seed)
        findings += _without_set_points(
            spent(played).sum() / spent(play(model, fitted.scenes)).sum()
        )
    rewards: Sequence[float | None] = None, None
    if len(distances.centres):
        logged = float(replays.logged.rewards[counted].mean())
        rewards = logged + loss(replays.logged) - loss(played), logged
    return _concluded(model, findings + notes, replays, played, compared, rewards, cost)


def judge_network(
    model: Model,
    data: Dataset,
    found: Survey | None,
    set_points: np.ndarray | None,
    seed: int,
    known: bool,
) -> Rehearsal:
    replays = draw_replays(model, data, set_points, [None] * _REPLAYS, seed)
    played, counted, goal = (
        play(model, replays.scenes),
        replays.counted,
        model.skills.preference.goal,
    )
    findings = [*_about_logs(model, found, known), *_about_keeps(model, played, counted)]
    gain = float(np.nan_to_num(played.worth - replays.logged.worth, nan=-1e3)[counted].mean())
    compared = set_points is not None or not goal.targets
    if compared:
        findings.append(
            (
                "unfit" if gain < -_WORSE else "unproven",
                f"In rehearsal a step was {'better' if gain > 0 else 'worse'} than a logged one, "
                f"by {abs(gain):.2g} standard deviations of the goal.",
            )
        )
    findings.append(
        (
            "unproven",
            "The dynamics are a network, and the only machine to rehearse on is a second network, "
            "which may share its errors. Evaluate the controller in a simulator or in shadow.",
        )
    )
    runs = played, replays.logged
    rewards = [float(run.rewards[counted].mean()) if goal.has(Reward) else None for run in runs]
    return _concluded(model, findings, replays, played, compared, rewards, None)


def _concluded(
    model: AnyModel,
    findings: list[Finding],
    replays: Replays,
    played: Played,
    compared: bool,
    rewards: Sequence[float | None],
    cost: float | None,
) -> Rehearsal:
    """The worst finding gives the grade, and comes first."""
    findings = sorted(findings, key=lambda finding: -get_args(Grade).index(finding[0]))
    ours = conduct(model, played, replays, rewards[0])
    theirs = conduct(model, replays.logged, replays, rewards[1])
    theirs = theirs if compared else replace(theirs, error={}, offset={})
    verdict = Verdict(findings[0][0], tuple(text for _, text in findings), ours, theirs, cost)
    return Rehearsal(verdict, replays, played, compared)


def about_upsets(logs: Logs, calm: Logs) -> list[Finding]:
    reason = (
        f"{logs.transitions - calm.transitions:,} logged steps lie far outside the usual range and "
        "follow other dynamics. They were left out, so the controller may not recover from there."
    )
    return [] if calm is logs else [("better", reason)]


def about_slew(names: Sequence[str], rates: np.ndarray) -> list[Finding]:
    text = (
        "The logs show that {} moves by about {:.3g} a step at most; the controller keeps to that."
    )
    return [
        ("better", text.format(*each))
        for each in zip(names, rates, strict=True)
        if each[1] < np.inf
    ]


def _about_logs(model: AnyModel, found: Survey | None, known: bool) -> Iterator[Finding]:
    if found is None:
        return
    if known and found.unexcited.any():
        yield (
            "unproven",
            "The new logs show only feedback, so they cannot check what the actions do.",
        )
        return
    names, limits = model.world.machine.action_names, model.skills.limits
    free = np.asarray(limits.high) > np.asarray(limits.low)
    for index in np.flatnonzero(free & found.unexcited):
        yield "unfit", describe_excitation(names[index], found.excitation[index])
    if isinstance(model, Regulator):
        idle = free & [delay is None for delay in found.action_delays]
        for index in np.flatnonzero(idle & ~found.unexcited):
            grade: Grade = "unfit" if (idle == free).all() and not known else "unproven"
            yield grade, f"The logs show no effect of {names[index]} on any observation."


def _about_keeps(model: AnyModel, played: Played, counted: np.ndarray) -> Iterator[Finding]:
    keeps, names = model.skills.preference.goal.keeps, model.world.machine.observation_names
    for term, share in zip(keeps, breach_shares(played.breaches, counted), strict=True):
        if share > 1 - term.probability:
            yield (
                "unproven",
                f"The keep on {names[int(term.channel)]} is not met: rehearsal broke it on "
                f"{share:.1%} of steps, where {1 - term.probability:.1%} are allowed.",
            )


def _about_cost(cost: float, scatter: float) -> Finding:
    text = (
        f"Rehearsed on {_REPLAYS} stretches of the logs, against machines that would have made "
        f"those logs, it cost {cost:.2f} ± {2 * scatter:.2f} times what the logged controller did."
    )
    if cost <= _BETTER and cost + 2 * scatter < 1:
        return "better", text
    if cost > _UNFIT:
        return "unfit", f"{text} Log a test run with `aidif excite`, or loosen the goal's limits."
    return "unproven", f"{text} That is no clear gain."


def _about_length(logged: int, rehearsed: int) -> Iterator[Finding]:
    """On shorter logs the predicted cost says little about the true one."""
    if logged < rehearsed:
        yield (
            "unproven",
            f"The logs are too short to prove a gain: {_REPLAYS} separate stretches need "
            f"{rehearsed:,} steps.",
        )


def _about_errors(model: Regulator, played: Played, replays: Replays) -> Iterator[Finding]:
    """Dither makes a logged controller's travel look worse than it is, so errors count apart."""
    pulls = np.asarray(model.skills.preference.aim_pulls)[: played.errors.shape[-1]]
    ours, theirs = (
        abs(run.errors[replays.counted]).mean(0) @ pulls for run in (played, replays.logged)
    )
    if ours > theirs:
        yield "unproven", f"Its error is {ours / theirs:.2f} times the logged controller's."


def _about_changes(model: Regulator, played: Played, replays: Replays) -> Iterator[Finding]:
    """One scene is excused, since its push may need more than the limits allow."""
    usual = abs(replays.logged.errors[replays.counted]).mean(0)
    bound = _UNSETTLED * np.maximum(usual, np.asarray(model.skills.preference.numbers.tolerances))
    last = abs(played.errors[:, -played.errors.shape[1] // 10 :]).mean(1)
    if (count := (~(last <= bound)).any(1).sum()) > 1:
        yield (
            "unproven",
            f"It did not settle in {count} of {len(last)} runs in which the machine changed.",
        )


def _without_set_points(doubt: float) -> Iterator[Finding]:
    if doubt > _DOUBTFUL:
        yield (
            "unfit",
            f"The logs leave the dynamics open: on other machines that would have made them, it "
            f"cost {doubt:.2g} times as much as on the fitted one. Log a test run with "
            "`aidif excite`.",
        )
    yield (
        "unproven",
        "The logs do not say what the logged controller was asked for, so its errors are unknown. "
        "Name those columns with --set-points (set_points=).",
    )
