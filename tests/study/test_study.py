import json
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest
from distributed import LocalCluster

from aidif import evaluate, load_logs
from aidif._util.intervals import across_seeds, estimate
from aidif.study.baseline import scaled_logs
from aidif.study.claims import verdicts
from aidif.study.executors import executor, run_all
from aidif.study.experiments import BUDGETS, TOLD
from aidif.study.jobs import BASELINES
from aidif.study.page import write_results_page
from aidif.study.results import Results
from aidif.study.run import run_study
from aidif.study.toy import Leak
from aidif.training.loop import Trainer


@pytest.mark.parametrize("method", BASELINES)
def test_baselines_learn_from_a_competent_policy(method):
    class Noisy:
        def reset(self, seed):
            self.random = np.random.default_rng(seed + 1)

        def act(self, level):
            return self.random.normal(1 - 0.8 * level, 0.2)

    logged = evaluate(Noisy(), lambda: Leak({0: "strong"}), 60, seed=0)
    arrays = [
        {k: getattr(t, k) for k in ("observations", "actions", "rewards")} for t in logged.trials
    ]
    train, config = BASELINES[method]
    data = scaled_logs(load_logs({"strong": arrays}))
    baseline = train(Trainer(), data, config._replace(steps=600), jax.random.key(0))
    assert evaluate(baseline, lambda: Leak({0: "strong"}), 10).total.low > logged.total.high


def test_a_study_s_jobs_can_be_sent_away_and_are_never_redone(tmp_path):
    class Sending(ThreadPoolExecutor):
        def submit(self, job):
            return super().submit(pickle.loads(pickle.dumps(job)))

    scale, only = replace(BUDGETS["tiny"], log_fraction=0.001), ["told", "IQL, nominal"]
    with Sending(1) as pool:
        study = partial(run_study, pool, tmp_path, scale, only=only, progress=False)
        first = study()
        stamps = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}
        assert [run["name"] for run in first["runs"]] == [TOLD, "IQL, nominal logs"]
        assert study() == first
        assert stamps == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}


def test_local_jobs_run_in_other_processes_and_keep_their_order():
    with executor(workers=2) as pool:
        jobs = [os.getpid, *(partial(pow, n, 2) for n in range(4))]
        process, *squares = run_all(pool, jobs, "", progress=False)
    assert process != os.getpid()
    assert squares == [0, 1, 4, 9]


def test_dask_reruns_the_job_of_a_killed_worker(tmp_path):
    killed = tmp_path / "killed"

    def square(number):
        if number == 2 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), 9)
        return number**2

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        executor(cluster.scheduler_address) as pool,
    ):
        squares = run_all(pool, [partial(square, n) for n in range(4)], "", progress=False)
    assert killed.exists()
    assert squares == [0, 1, 4, 9]


def test_the_committed_results_build_their_page(tmp_path):
    results = Results(json.loads((Path(__file__).parents[2] / "results/standard.json").read_text()))
    write_results_page(results, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 3
    assert len(results.comparison("varied").rows) == 7
    assert ("Updating the belief helps", "held") in [row[:2] for row in verdicts(results).rows]


def test_intervals_cover_and_widen_with_training_seeds():
    random = np.random.default_rng(0)
    intervals = [estimate(random.normal(0, 1, 10)) for _ in range(1_000)]
    assert np.mean([x.low < 0 < x.high for x in intervals]) == pytest.approx(0.95, abs=0.02)
    samples = random.normal(random.normal(0, 1, (5, 1)), 1, (5, 100))
    pooled, nested = estimate(samples.ravel()), across_seeds(samples)
    assert nested.high - nested.low > 3 * (pooled.high - pooled.low)
