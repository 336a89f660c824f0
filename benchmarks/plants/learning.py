"""Training AIDIF on a plant's logs, with defaults and nothing set for the plant."""

from pathlib import Path
from typing import Any

import aidif
from aidif.planning.goals.terms import Goal
from aidif.sim.plants.plant import Plant
from aidif.sim.plants.runs import History
from aidif.sim.plants.tables import as_table, plant_roles
from aidif.sim.plants.trained import Trained, plant_goal
from benchmarks.plants.rivals import incumbent, styled_logs


def as_logs(plant: Plant, history: History, **roles: Any) -> aidif.Logs:
    """`roles` are further keywords of `load_logs`."""
    tables = {name: [as_table(plant, run) for run in runs] for name, runs in history.items()}
    return aidif.load_logs(tables, period=plant.period, **plant_roles(plant) | roles)


def learn(
    plant: Plant, history: History, seed: int, goal: Goal | None = None, **roles: Any
) -> Trained:
    logs, goal = as_logs(plant, history, **roles), goal or plant_goal(plant)
    limits: Any = plant.limits
    controller = aidif.train(logs, goal, limits=limits, seed=seed, force=True, progress=False)
    return Trained(plant, controller)


def routine_controller(plant: Plant, models: Path | None) -> Trained:
    """From routine logs and seed 0: the one kept in `models`, or else a new one."""
    if models and (path := models / f"{plant.name}-routine-0.aidif").exists():
        return Trained(plant, aidif.load(path))
    return learn(plant, styled_logs(plant, incumbent(plant), "routine"), 0)
