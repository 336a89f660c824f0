"""From logs of a machine in several conditions to a controller that notices change and replans."""

from aidif import sim
from aidif.api import load, load_monitor, train, train_monitor
from aidif.config import BeliefConfig, PlannerConfig, TrainingConfig
from aidif.controller import Controller
from aidif.errors import AidifError
from aidif.logs.episodes import Episode, Logs
from aidif.logs.loading import load_logs
from aidif.logs.writing import save_logs
from aidif.monitor import Monitor
from aidif.planning.goals import Goal, cost, keep, maximize, reward, target
from aidif.sim.evaluation import Evaluation, evaluate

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
    "target",
    "train",
    "train_monitor",
]
