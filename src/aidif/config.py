"""Settings. Presets and ablations are values of these, never separate code."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform

import pydantic
from pydantic import Field

from aidif.errors import AidifError

Class = TypeVar("Class", bound=type)

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Probability = Annotated[float, Field(gt=0, lt=1)]


@dataclass_transform(frozen_default=True)
def settings(cls: Class) -> Class:
    """Make a frozen dataclass whose fields are checked against their annotations."""
    rules = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
    checked: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=rules)
    construct: Callable[..., None] = checked.__init__

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            construct(self, *args, **kwargs)
        except pydantic.ValidationError as error:
            raise AidifError(f"{cls.__name__}: {explain(error)}") from None

    checked.__init__ = __init__
    return checked


def explain(error: pydantic.ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}, got {first['input']!r:.80}"


@settings
class BeliefConfig:
    """How the regime is inferred and changes are announced."""

    hazard: Probability = 0.005
    """h: the prior probability of a change at each step; a first guess, if it is learned."""
    learn_hazard: bool = True
    """Learn the hazard from the switches seen since the last reset."""
    adapt: bool = True
    """Let a controller follow dynamics that fit no known regime."""
    false_alarm_rate: Annotated[float, Field(ge=1e-6, le=0.1)] = 0.0005
    """Alarms per switch-free step; sets whichever threshold below is not given."""
    surprise_threshold: float | None = None
    """τ_S, in standard deviations of held-out surprise."""
    change_threshold: Probability | None = None
    """τ_C: the probability of a change in the last 3 steps that resets the belief."""
    frozen: str | None = None
    """Hold the belief on this regime, whatever is observed."""
    inference: Literal["filter", "encoder"] = "filter"
    """`encoder` reads discovered regimes off the last 10 steps, as the paper does."""


@settings
class PlannerConfig:
    """How plans are sampled, guided and chosen."""

    candidates: Annotated[int, Field(ge=1, le=4096)] = 4
    """K: plans sampled per decision."""
    horizon: Count | None = None
    """H: actions per plan. By default, and at most, the number trained for."""
    denoising_steps: Annotated[int, Field(ge=1, le=1000)] = 2
    """N."""
    ancestral: bool = False
    """Add fresh noise at each denoising step (DDPM) rather than none (DDIM)."""
    guided_steps: Annotated[int, Field(ge=0)] = 1
    """How many of the last denoising steps follow the free energy's gradient."""
    guidance_scale: NonNegative = 0.1
    """The length of the longest guidance step, with actions scaled to [-1, 1]."""
    guidance_rollout: Count = 2
    """Steps simulated for the gradient, before the learned value takes over."""
    scoring_rollout: Count = 2
    """Steps simulated to choose among the finished plans."""
    hypotheses: Count = 2
    """How many of the likeliest regimes each plan is simulated in."""
    information_weight: NonNegative = 0.1
    """λ: the worth of one nat, in standard deviations of one step's preference."""
    conditioning_weight: tuple[NonNegative, NonNegative] = (0.0, 0.0)
    """ω of classifier-free guidance when sure of the regime, and when wholly unsure."""
    guidance_taper: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The last candidate's guidance step, as a share of the first's."""


@settings
class TrainingConfig:
    """How a model is trained. What is left unset follows from the logs."""

    effort: Positive = 1.0
    """Scales the number of gradient steps in every stage."""
    steps: Count | None = None
    """Gradient steps for each of the dynamics, the critic and the denoiser, instead."""
    history: Annotated[int, Field(ge=1, le=256)] | None = None
    """Observations in the state: more than 1 serves partial state and late actions."""
    width: Annotated[int, Field(ge=8, le=4096)] | None = None
    """Units in each hidden layer of the dynamics and the denoiser."""
    horizon: Annotated[int, Field(ge=1, le=256)] | None = None
    """Actions in the longest plan."""
    discount: Probability | None = None
    """How much a step's preference counts against the step before."""
    pessimism: NonNegative = 1.0
    """Scales the penalty on going where the logs do not support the dynamics."""
    codes: Annotated[int, Field(ge=1, le=32)] = 8
    """The most regimes to discover in logs without labels."""
    dynamics: Literal["linear", "network"] | None = None
    """Plan over the whole response of mostly linear dynamics, or with a network and a critic."""
    levels: Annotated[int, Field(ge=0, le=64)] = 8
    """An action that took at most this many values in the logs keeps to them."""
    encoder: bool = False
    """Also fit the paper's encoder to discovered regimes, for `BeliefConfig.inference`."""


PRESETS = {
    "default": (BeliefConfig(), PlannerConfig()),
    "paper": (
        BeliefConfig(
            hazard=0.02,
            learn_hazard=False,
            adapt=False,
            surprise_threshold=3.0,
            change_threshold=0.1,
        ),
        PlannerConfig(
            candidates=8,
            horizon=15,
            denoising_steps=20,
            ancestral=True,
            guided_steps=5,
            scoring_rollout=15,
            information_weight=0.1,
            conditioning_weight=(0.5, 2.0),
            guidance_taper=1.0,
        ),
    ),
}
