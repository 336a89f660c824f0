"""What a controller was asked to do, and what bounds it, in words and tables."""

import jax
import numpy as np

from aidif.agent.step import AnyModel
from aidif.model.guard import NEVER
from aidif.model.regulator import Regulator
from aidif.pages.page import Table
from aidif.planning.goals.terms import Keep, Maximize, Reward, Smooth, Target


def goal_sentences(model: AnyModel) -> list[str]:
    machine, preference, sentences = model.world.machine, model.skills.preference, []
    scale = np.asarray(model.world.scaling.observation.scale)[preference.target_channels]
    tolerances = iter(np.asarray(preference.numbers.tolerances) * scale)
    for term in preference.goal.terms:
        name = machine.label(machine.observation_names[int(getattr(term, "channel", 0))])
        match term:
            case Target():
                text = f"Hold {name} at {term.value:g}, with a tolerance of {next(tolerances):.3g}"
            case Keep():
                sides = {"above": term.low, "below": term.high}
                bounds = " and ".join(f"{s} {b:g}" for s, b in sides.items() if b is not None)
                text = f"Keep {name} {bounds} on {100 * term.probability:g}% of steps"
            case Maximize():
                text = f"{'Raise' if term.weight > 0 else 'Lower'} {name}"
            case Smooth():
                action = machine.label(machine.action_names[int(term.action)])
                text = f"Count a move of {term.move:g} in {action} as one tolerance of error"
            case Reward():
                text = "Seek the logged reward"
            case _:
                text = "Lower the cost function that it was trained with"
        weight = abs(getattr(term, "weight", 1))
        sentences.append(text + f", at weight {weight:g}" * (weight != 1) + ".")
    return sentences


def limits_table(model: AnyModel) -> Table:
    machine, limits = model.world.machine, jax.device_get(model.skills.limits)
    headings, rows = ["Action", "Lowest", "Highest", "Largest move in a step", "Values"], []
    for index, name in enumerate(machine.action_names):
        rate = np.inf if limits.rate is None else limits.rate[index]
        levels = [np.nan] if limits.levels is None else np.unique(limits.levels[:, index])
        values = "any" if np.isnan(levels[0]) else ", ".join(f"{level:g}" for level in levels)
        ends = f"{limits.low[index]:.5g}", f"{limits.high[index]:.5g}"
        rows.append([machine.label(name), *ends, f"{rate:.4g}" if rate < np.inf else "any", values])
    if isinstance(model, Regulator):
        headings.append("Move that costs one tolerance")
        moves = model.skills.preference.moves * np.asarray(model.world.scaling.action.scale)
        rows = [[*row, f"{move:.3g}"] for row, move in zip(rows, moves.tolist(), strict=True)]
    return Table(headings, rows)


def guard_table(model: AnyModel) -> Table:
    machine = model.world.machine
    guard, scaling = jax.device_get((model.skills.guard, model.world.scaling.observation))
    rows = []
    for index, name in enumerate(machine.reading_names):
        centre, scale = float(scaling.centre[index]), float(scaling.scale[index])

        def shown(value: float, unit: float, origin: float = 0) -> str:
            return f"{float(value) * unit + origin:.4g}" if abs(value) < NEVER / 2 else "–"

        rows.append(
            (
                machine.label(name),
                *(shown(end, scale, centre) for end in guard.allowed[:, index]),
                shown(guard.jump[index], scale),
                shown(guard.patience[index], 1),
                shown(guard.slack[index], scale),
                shown(guard.trust[index], 1),
            )
        )
    faults = "Below", "Above", "A jump of", "Repeats in a row", "Standing still while due to move"
    return Table(("Reading", *faults, "Steps on its prediction"), rows)
