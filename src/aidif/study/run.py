"""The whole study, from collecting logs to its raw results."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from aidif.errors import AidifError
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.collect import Recipe, Style, collect
from aidif.study.executors import run_all
from aidif.study.experiments import Scale, trainings
from aidif.study.jobs import Job, digest, kept
from aidif.study.toy import run_toy

_STYLES: tuple[Style, ...] = ("paper", "varied")


def run_study(
    pool: Executor,
    folder: Path,
    scale: Scale,
    seeds: int = 1,
    given: Mapping[str, Path] | None = None,
    only: list[str] | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Use the `given` logs if any, else both styles. `only` keeps jobs whose names hold one."""
    folder = folder.resolve()
    logs = {"given": _checked(given)} if given else _collected(pool, folder, scale, progress)
    digests = {
        style: digest(list(paths), *map(_sha256, paths.values())) for style, paths in logs.items()
    }
    jobs = [
        Job(training, scale, logs[training.style], digests[training.style], folder / "jobs")
        for training in trainings(list(logs), seeds)
        if not only or any(word.casefold() in training.name.casefold() for word in only)
    ]
    if not jobs:
        raise AidifError(f"no job's name holds {only}; try aidif, diffuser, iql, rma or told")
    jobs.sort(key=lambda job: (job.training.seed, -len(job.training.tests)))
    toy = partial(
        kept, folder / "jobs" / f"toy-{digest(scale)}.json", partial(run_toy, scale.effort)
    )
    results = run_all(pool, jobs if only else [*jobs, toy], "jobs", progress)
    return {
        "scale": asdict(scale),
        "runs": results[: len(jobs)],
        "toy": None if only else results[-1],
    }


def _collected(pool: Executor, folder: Path, scale: Scale, progress: bool) -> dict[str, Any]:
    recipes = [Recipe(style, fraction=scale.log_fraction) for style in _STYLES]
    jobs = [
        partial(collect, HALFCHEETAH, r, folder / f"logs-{r.style}-{r.fraction:g}", progress=False)
        for r in recipes
    ]
    return dict(zip(_STYLES, run_all(pool, jobs, "logs", progress), strict=True))


def _checked(given: Mapping[str, Path]) -> dict[str, Path]:
    if not {"nominal", "gravity"} <= set(given):
        raise AidifError("--logs needs nominal=FILE and gravity=FILE, and may have other regimes")
    for path in given.values():
        if not path.is_file():
            raise AidifError(f"there is no file {path}")
    return {name: path.resolve() for name, path in given.items()}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
