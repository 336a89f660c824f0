"""python -m benchmarks.plants.verdicts [FILE]"""

import json
from collections import defaultdict
from pathlib import Path

import cyclopts
import numpy as np

from aidif.sim.plants.scoring import Score
from benchmarks.plants.tables import log_ratios, markdown


def main(file: Path = Path("aidif-plants.jsonl")) -> None:
    """Set each verdict in the results of `python -m benchmarks.plants` beside the true cost.

    Cells give the true cost, the predicted one and the grade, for the first training seed.
    """
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    graded = []
    for result in map(json.loads, file.read_text().splitlines()):
        if (job := result["job"])["learner"] != "aidif":
            continue
        ours, theirs = (Score(*np.array(result[who])).cost for who in ("ours", "incumbent"))
        cost, grade = float(np.exp(log_ratios(ours, theirs).mean())), result["grade"]
        predicted = "–" if result["predicted"] is None else f"{result['predicted']:.3g}"
        cells[job["plant"]].setdefault(job["style"], f"{cost:.3g} / {predicted}, {grade}")
        graded.append((cost, grade))
    styles = list(dict.fromkeys(style for row in cells.values() for style in row))
    rows = [[plant, *(row.get(style, "") for style in styles)] for plant, row in cells.items()]
    print(markdown(["Plant", *styles], rows), end="\n\n")
    costs, grades = map(np.array, zip(*graded, strict=True))
    for text, chosen, right in (
        ("graded better cost at most 1.1", grades == "better", costs <= 1.1),
        ("that cost over 2 are unfit", ~(costs <= 2), grades == "unfit"),
        ("that cost at most 0.9 are graded better", costs <= 0.9, grades == "better"),
    ):
        print(f"{(chosen & right).sum()} of the {chosen.sum()} {text}.")


if __name__ == "__main__":
    cyclopts.run(main)
