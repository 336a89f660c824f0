"""`aidif reproduce`."""

from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from aidif._util.files import check_writable, writing
from aidif.cli.output import note, show_json, show_table
from aidif.errors import AidifError
from aidif.study.executors import executor
from aidif.study.experiments import BUDGETS
from aidif.study.page import write_results_page
from aidif.study.results import Results
from aidif.study.run import run_study

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def reproduce(
    *,
    budget: Literal["tiny", "quick", "standard", "paper"] = "standard",
    out: Path = Path("aidif-results"),
    seeds: int = 1,
    logs: Words = None,
    only: Words = None,
    scheduler: str | None = None,
    workers: int | None = None,
    json: bool = False,
) -> None:
    """Rerun the paper's Table 1, figures and ablations. Finished jobs are skipped.

    Example: `aidif reproduce --budget quick`

    Parameters
    ----------
    budget
        tiny only checks a setup; paper is 500,000 steps a stage, for a GPU.
    out
        The folder for logs, jobs and results.
    seeds
        Trainings for Table 1 and the ablations on varied logs; up to 3 for AIDIF on paper logs.
    logs
        REGIME=FILE for real D4RL and ODRL files, with nominal and gravity among them.
    only
        Run just the jobs whose names hold one of these words, such as iql.
    scheduler
        A Dask scheduler's address. Its workers must see the same folder.
    workers
        Local processes; by default one per core, up to 8.
    json
        Print the raw results.
    """
    if min(seeds, 1 if workers is None else workers) < 1:
        raise AidifError("--seeds and --workers must be at least 1")
    given = {text.partition("=")[0]: Path(text.partition("=")[2]) for text in logs or ()}
    page, raw = out / f"{budget}.html", out / f"{budget}.json"
    for path in (page, raw):
        # Beside a study's jobs, these are its own summaries, which a rerun rebuilds from them.
        check_writable(path, overwrite=(out / "jobs").is_dir())
    with executor(scheduler, workers) as pool:
        found = run_study(pool, out, BUDGETS[budget], seeds, given, only)
    with writing(raw, overwrite=True) as draft:
        draft.write_text(dumps(found, separators=(",", ":")), encoding="utf-8")
    results = Results(found)
    write_results_page(results, page)
    if json:
        show_json(found)
    else:
        for style in results.styles:
            show_table(results.comparison(style))
            print()
    note(f"Wrote {page} and {raw}")
