"""Opening model files. This is all that a deployed controller imports."""

from typing import Any

from numpy.typing import ArrayLike

from aidif._util.files import PathLike
from aidif.config import BeliefConfig, PlannerConfig
from aidif.errors import AidifError
from aidif.model.file import ModelFile
from aidif.planning.goals.terms import CostFunction
from aidif.runtime.controller import Controller
from aidif.runtime.monitor import Monitor
from aidif.runtime.observer import find_preset


def load(
    path: PathLike,
    *,
    preset: str | None = None,
    belief: BeliefConfig | None = None,
    planner: PlannerConfig | None = None,
    cost: CostFunction | None = None,
    fallback: ArrayLike | None = None,
) -> Controller | Any:
    """Open a model file, or the bundled `halfcheetah`. A monitor's file gives a `Monitor`.

    `belief` and `planner` win over `preset`, which wins over the settings in the file.
    `fallback` is the action to take once bad readings have used up the last plan.
    """
    file = ModelFile(path)
    stored = find_preset(preset) if preset else (file.header.belief, file.header.planner)
    if not file.header.goal:
        if planner or cost:
            raise AidifError(f"{path} holds a monitor, which does not plan")
        return Monitor(file.world(), belief or stored[0])
    settings = belief or stored[0], planner or stored[1]
    header = file.header
    return Controller(file.model(cost), *settings, fallback, header.verdict, header.amendments)


def load_controller(path: PathLike, **settings: Any) -> Controller:
    controller = load(path, **settings)
    if not isinstance(controller, Controller):
        raise AidifError(f"{path} holds a monitor, which does not act; train without --monitor")
    return controller


def load_monitor(path: PathLike, *, belief: BeliefConfig | None = None) -> Monitor:
    """Open the belief of any model file, a controller's too."""
    file = ModelFile(path)
    return Monitor(file.world(), belief or file.header.belief)
