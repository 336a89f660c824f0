"""What the study runs: every training, and every test of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from aidif.config import PRESETS, BeliefConfig, PlannerConfig
from aidif.sim.bodies import PROTOCOL_STEPS

Method = Literal["aidif", "unlabelled", "diffuser", "iql", "rma", "teachers"]


@dataclass(frozen=True)
class Scale:
    effort: float
    log_fraction: float
    episodes: int
    steps: int | None = None
    """Gradient steps in each main stage, in place of those that `effort` gives."""


BUDGETS = {
    "tiny": Scale(0.002, 0.003, 2),
    "quick": Scale(0.5, 0.1, 20),
    "standard": Scale(1.0, 1.0, 100),
    "paper": Scale(1.0, 1.0, 100, steps=500_000),
}


@dataclass(frozen=True)
class Test:
    name: str
    belief: BeliefConfig = PRESETS["default"][0]
    planner: PlannerConfig = PRESETS["default"][1]
    schedule: tuple[tuple[int, str], ...] = ((100, "gravity"), (200, "nominal"))
    steps: int = PROTOCOL_STEPS
    variant: Literal["", "told", "actor", "mppi", "open loop"] = ""


@dataclass(frozen=True)
class Training:
    name: str
    method: Method
    style: str
    tests: tuple[Test, ...]
    only: str | None = None
    """The one regime whose logs it gets, if not all."""
    seed: int = 0


_BELIEF, _PLANNER = PRESETS["default"]
_PAPER_BELIEF, _PAPER_PLANNER = PRESETS["paper"]
MPPI = PlannerConfig(candidates=128, horizon=2)
"""Horizons of 1, 3 and 10 scored less on the tuning seeds."""
DEFAULT, PAPER = Test("default"), Test("paper preset", _PAPER_BELIEF, _PAPER_PLANNER)
OTHER_SHIFTS = tuple(
    Test(regime, schedule=((100, regime), (200, "nominal")))
    for regime in ("friction", "short_legs", "tight_joints")
)
STATIONARY = Test("stationary", schedule=(), steps=1_000)
TRANSFER = tuple(Test(f"in {regime}", schedule=((0, regime),)) for regime in ("nominal", "gravity"))

FILTER_ABLATIONS = (
    Test("paper's h, τ_S, τ_C", _PAPER_BELIEF),
    *(Test(f"h = {h:g}", replace(_PAPER_BELIEF, hazard=h)) for h in (1e-6, 0.01, 0.05, 0.3)),
    *(
        Test(f"τ_S = {t:g}", replace(_PAPER_BELIEF, surprise_threshold=t))
        for t in (1, 2.5, 3.5, 10)
    ),
    *(
        Test(f"τ_C = {t:g}", replace(_PAPER_BELIEF, change_threshold=t))
        for t in (0.01, 0.05, 0.15, 0.9)
    ),
    Test("belief frozen", replace(_BELIEF, frozen="nominal")),
    Test("true regime given", variant="told"),
)
PLANNER_ABLATIONS = (
    Test("guidance off", planner=replace(_PLANNER, guided_steps=0)),
    Test("λ = 0", planner=replace(_PLANNER, information_weight=0)),
    *(Test(f"K = {k}", planner=replace(_PLANNER, candidates=k)) for k in (1, 2, 32)),
    Test("one unguided sample", planner=replace(_PLANNER, candidates=1, guided_steps=0)),
    Test("actor alone", variant="actor"),
    Test("MPPI", planner=MPPI, variant="mppi"),
    Test("5 steps open-loop", variant="open loop"),
    Test("paper preset, ω = 0", _PAPER_BELIEF, replace(_PAPER_PLANNER, conditioning_weight=(0, 0))),
    Test("paper preset, guidance off", _PAPER_BELIEF, replace(_PAPER_PLANNER, guided_steps=0)),
)

LABELLED, UNLABELLED = "AIDIF, labelled", "AIDIF, no labels"
DIFFUSER_NOMINAL, DIFFUSER_MIXED = (
    "Decision Diffuser, nominal logs",
    "Decision Diffuser, mixed logs",
)
IQL, RMA, TOLD = "IQL, mixed logs", "RMA-style, mixed logs", "Told teachers"
TABLE_1: tuple[tuple[str, Method, str | None], ...] = (
    (LABELLED, "aidif", None),
    (UNLABELLED, "unlabelled", None),
    (DIFFUSER_NOMINAL, "diffuser", "nominal"),
    (DIFFUSER_MIXED, "diffuser", None),
    (IQL, "iql", None),
)


def trainings(styles: list[str], seeds: int) -> Iterator[Training]:
    """The last of `styles` is the main one: it gets every seed, and the further experiments."""
    *others, main = styles
    for style in others:
        for name, method, only in TABLE_1:
            plans = name in (LABELLED, UNLABELLED)
            yield Training(name, method, style, (PAPER, DEFAULT) if plans else (DEFAULT,), only)
        for seed in range(1, min(seeds, 3)):
            yield Training(LABELLED, "aidif", style, (DEFAULT,), seed=seed)
    usual = (DEFAULT, *OTHER_SHIFTS, STATIONARY)
    further = {
        LABELLED: (PAPER, *FILTER_ABLATIONS, *PLANNER_ABLATIONS),
        UNLABELLED: (PAPER, Test("encoder", replace(_BELIEF, inference="encoder"))),
    }
    for seed in range(seeds):
        for name, method, only in TABLE_1:
            tests = (*((DEFAULT,) if seed else usual), *further.get(name, ()))
            yield Training(name, method, main, tests, only, seed)
    yield Training(RMA, "rma", main, usual)
    yield Training(TOLD, "teachers", main, usual)
    yield Training("IQL, nominal logs", "iql", main, (DEFAULT,), "nominal")
    yield Training("RMA-style, nominal logs", "rma", main, (DEFAULT,), "nominal")
    for regime in ("nominal", "gravity"):
        yield Training(f"AIDIF, {regime} logs", "aidif", main, TRANSFER, regime)
