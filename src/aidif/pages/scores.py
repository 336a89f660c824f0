"""A table of evaluations."""

from collections.abc import Mapping

import numpy as np

from aidif.pages.page import Table
from aidif.sim.evaluation import Evaluation


def scores_table(evaluations: Mapping[str, Evaluation]) -> Table:
    columns = [_measures(evaluation) for evaluation in evaluations.values()]
    rows = [(name, *(column.get(name, "–") for column in columns)) for name in columns[0]]
    return Table(("Mean [95% interval]", *evaluations), rows)


def _measures(evaluation: Evaluation) -> dict[str, str]:
    windows = evaluation.windows if len(evaluation.windows) > 1 else {}
    measures = {f"Return, steps {name}": str(window) for name, window in windows.items()}
    shares = {
        "Failures": evaluation.failures,
        "Falls": evaluation.falls,
        "Stuck at the end": evaluation.stuck,
        "Landed on the nose": evaluation.nose_landings,
    }
    measures["Total return"] = str(evaluation.total)
    measures |= {name: f"{share:.0%}" for name, share in shares.items() if share is not None}
    if evaluation.delays:
        measures["Median delay (steps)"] = f"{np.median(evaluation.delays):g}"
    for regime, share in evaluation.accuracy.items():
        measures[f"Right about {regime}"] = f"{share:.1%}"
    if evaluation.false_alarms is not None:
        measures["False alarms per 1,000 steps"] = f"{evaluation.false_alarms:.2f}"
    return measures | {"Median decision (ms)": f"{evaluation.latency['p50']:.2f}"}
