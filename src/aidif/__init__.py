"""From logs of a machine in several conditions to a controller that notices change and replans."""

from typing import TYPE_CHECKING

from aidif import sim
from aidif._util.lazy import lazy_names
from aidif.config import BeliefConfig, PlannerConfig, TrainingConfig
from aidif.data.episodes import Episode, Logs
from aidif.errors import AidifError
from aidif.model.verdict import Verdict
from aidif.planning.goals.terms import Goal, cost, keep, maximize, reward, smooth, target
from aidif.runtime.controller import Controller
from aidif.runtime.loading import load, load_monitor
from aidif.runtime.monitor import Monitor

# A deployed controller uses none of these, and their libraries take seconds to import.
if TYPE_CHECKING:
    from aidif.api import train, train_monitor
    from aidif.data.loading import load_logs
    from aidif.data.writing import save_logs
    from aidif.sim.evaluation import Evaluation, evaluate
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "train": "api",
            "train_monitor": "api",
            "load_logs": "data.loading",
            "save_logs": "data.writing",
            "Evaluation": "sim.evaluation",
            "evaluate": "sim.evaluation",
        },
    )

__all__ = [
    "AidifError",
    "BeliefConfig",
    "Controller",
    "Episode",
    "Evaluation",
    "Goal",
    "Logs",
    "Monitor",
    "PlannerConfig",
    "TrainingConfig",
    "Verdict",
    "cost",
    "evaluate",
    "keep",
    "load",
    "load_logs",
    "load_monitor",
    "maximize",
    "reward",
    "save_logs",
    "sim",
    "smooth",
    "target",
    "train",
    "train_monitor",
]
