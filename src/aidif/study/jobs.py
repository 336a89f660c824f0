"""One job of the study: a training and its tests. Whatever has finished is kept and not redone."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np

from aidif import api
from aidif._util.files import writing
from aidif.config import TrainingConfig
from aidif.data.episodes import Logs
from aidif.data.loading import load_logs
from aidif.runtime.controller import Controller
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.evaluation import Evaluation, evaluate
from aidif.sim.shifted import make_env
from aidif.sim.teachers import load_teachers
from aidif.study.baseline import scaled_logs
from aidif.study.diffuser import DiffuserConfig, train_diffuser
from aidif.study.experiments import Scale, Test, Training
from aidif.study.iql import IqlConfig, train_iql
from aidif.study.references import ActorAlone, Mppi, OpenLoop, Teacher, Told
from aidif.study.rma import RmaConfig, train_rma
from aidif.training.budget import share_of_full_length
from aidif.training.loop import Trainer

BASELINES: dict[str, tuple[Callable[..., Any], Any]] = {
    "diffuser": (train_diffuser, DiffuserConfig()),
    "iql": (train_iql, IqlConfig()),
    "rma": (train_rma, RmaConfig()),
}


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr((version("aidif"), parts)).encode()).hexdigest()[:16]


def kept(path: Path, compute: Callable[[], Any]) -> Any:
    """The JSON at `path`, computed first if it is not there."""
    if not path.exists():
        text = json.dumps(compute())
        with writing(path, overwrite=True) as draft:
            draft.write_text(text, encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Job:
    training: Training
    scale: Scale
    logs: dict[str, Path]
    logs_digest: str
    store: Path

    def __call__(self) -> dict[str, Any]:
        training = self.training
        made: list[Any] = []

        def run(test: Test) -> dict[str, Any]:
            made[:] = made or [self._controller()]
            env = lambda: make_env(HALFCHEETAH, dict(test.schedule))  # noqa: E731
            return _record(
                evaluate(_variant(made[0], test), env, self.scale.episodes, steps=test.steps)
            )

        plans = training.method in ("aidif", "unlabelled")
        keys = [
            digest(t if plans else (t.schedule, t.steps), self.scale.episodes)
            for t in training.tests
        ]
        tests = {
            test.name: kept(self._folder / f"{key}.json", lambda test=test: run(test))  # type: ignore[misc]
            for test, key in zip(training.tests, keys, strict=True)
        }
        facts = {"name": training.name, "style": training.style, "seed": training.seed}
        return facts | kept(self._folder / "training.json", dict) | {"tests": tests}

    @property
    def _config(self) -> Any:
        if self.training.method not in BASELINES:
            encoder = self.training.method == "unlabelled"
            return TrainingConfig(effort=self.scale.effort, steps=self.scale.steps, encoder=encoder)
        config = BASELINES[self.training.method][1]
        return config._replace(steps=self.scale.steps or round(self.scale.effort * config.steps))

    @property
    def _folder(self) -> Path:
        method, only, seed = self.training.method, self.training.only, self.training.seed
        return self.store / f"{method}-{digest(only, seed, self._config, self.logs_digest)}"

    def _controller(self) -> Any:
        method, seed, file = self.training.method, self.training.seed, self._folder / "model.aidif"
        if method == "teachers":
            return {name: Teacher(policy) for name, policy in load_teachers(HALFCHEETAH).items()}
        if file.exists():
            return api.load(file)
        began, trainer = time.process_time(), Trainer(self._folder)
        if method in BASELINES:
            logs, config = self._logs(), self._config
            if self.scale.steps is None:
                config = config._replace(steps=round(config.steps * share_of_full_length(logs)))
            controller = BASELINES[method][0](
                trainer, scaled_logs(logs), config, jax.random.key(seed)
            )
        else:
            options = {"config": self._config, "workspace": self._folder, "progress": False}
            controller = api.train(self._logs(), seed=seed, force=True, **options)
            controller.save(file)
        facts = {
            "core_minutes": round((time.process_time() - began) / 60, 2),
            "regimes": len(getattr(controller, "regime_names", ())),
            "curve": [
                (step, round(loss, 5)) for step, loss in trainer.curves.get("policy/loss", ())
            ],
        }
        kept(self._folder / "training.json", lambda: facts)
        return controller

    def _logs(self) -> Logs:
        paths = {
            name: path for name, path in self.logs.items() if self.training.only in (None, name)
        }
        return load_logs(list(paths.values()) if self.training.method == "unlabelled" else paths)


def _variant(made: Any, test: Test) -> Any:
    regimes = dict(test.schedule)
    if isinstance(made, dict):
        return Told(made, regimes)
    if not isinstance(made, Controller):
        return made
    if test.variant == "told":
        beliefs = {name: replace(test.belief, frozen=name) for name in regimes.values()}
        return Told(
            {name: Controller(made.model, b, test.planner) for name, b in beliefs.items()}, regimes
        )
    kind = {"actor": ActorAlone, "mppi": Mppi}.get(test.variant, Controller)
    controller = kind(made.model, test.belief, test.planner)
    return OpenLoop(controller, 5, test.steps) if test.variant == "open loop" else controller


def _record(result: Evaluation) -> dict[str, Any]:
    """Returns are per episode and window, and rewards are the mean at each step."""
    summary, rewards = (
        result.summary(timed=False),
        np.mean([trial.rewards for trial in result.trials], 0),
    )
    windows = zip(result.edges, result.edges[1:], strict=False)
    return {
        "returns": np.transpose([result.returns(a, b) for a, b in windows]).round(1).tolist(),
        "rewards": rewards[:300].round(2).tolist(),
    } | {
        name: summary[name]
        for name in ("falls", "stuck", "median_delay", "accuracy", "false_alarms_per_1000")
    }
