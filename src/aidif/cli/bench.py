"""`aidif bench`."""

import math
import time
from typing import Annotated, Any

from cyclopts import Parameter

from aidif import api
from aidif.cli.environments import import_factory
from aidif.cli.options import LogOptions
from aidif.cli.output import show_json, show_table
from aidif.errors import AidifError
from aidif.pages.page import Table
from aidif.study import speed


def bench(
    model: str = "halfcheetah",
    *,
    steps: int = 10_000,
    period: float | None = None,
    preset: list[str] | None = None,
    peer: list[str] | None = None,
    train: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    json: bool = False,
) -> None:
    """Time decisions against a control period, and a training if asked.

    Example: `taskset -c 0 aidif bench halfcheetah --period 0.001`

    Parameters
    ----------
    model
        A model file, or halfcheetah.
    steps
        Consecutive decisions to time.
    period
        In seconds. By default, the logs' sample period.
    preset
        Also time this preset.
    peer
        MODULE:FACTORY, which returns a function of one observation. It is timed in turns.
    train
        Also time a default training on these logs, and its peak memory.
    json
        Print JSON.
    """
    if not 10 <= steps <= 10_000_000:
        raise AidifError(f"--steps must be from 10 to 10,000,000, got {steps}")
    began = time.perf_counter()
    controller = api.load_controller(model)
    controller.act(speed.readings(controller, 1)[0])
    figures: dict[str, Any] = {"seconds_from_load_to_first_action": time.perf_counter() - began}
    figures["period_ms"] = 1e3 * (period or controller.sample_period or 0.001)

    acts: dict[str, Any] = {model: controller.act}
    acts |= {f"{name} preset": api.load_controller(model, preset=name).act for name in preset or ()}
    acts |= {name: import_factory(name)() for name in peer or ()}
    latencies = speed.time_side_by_side(
        acts, speed.readings(controller, steps), figures["period_ms"]
    )
    figures["memory_growth_mb"] = latencies[model].memory_growth_mb
    figures["batched_decisions_per_second"] = speed.batched_decisions_per_second(controller)
    if train:
        began = time.perf_counter()
        api.train(LogOptions().load(tuple(train)), force=True)
        figures["training_seconds"] = time.perf_counter() - began
    figures["peak_memory_mb"] = speed.peak_memory_mb()
    figures = _measured(figures)

    if json:
        timed = {name: _measured(x._asdict()) for name, x in latencies.items()}
        show_json(figures | {"latency_ms": timed})
        return
    rows = [
        (name, *(f"{ms:.3f}" for ms in x[:5]), f"{x.late:.2%}") for name, x in latencies.items()
    ]
    show_table(Table(("ms", "p50", "p99", "Worst", "First tenth", "Last tenth", "Late"), rows))
    for name, value in figures.items():
        print(f"{name.replace('_', ' ')}: {value:,.{0 if value > 100 else 2}f}")


def _measured(figures: dict[str, float]) -> dict[str, Any]:
    return {name: value for name, value in figures.items() if not math.isnan(value)}
