"""Goals: the preferred outcomes p* of Eq. 3 and 17. Terms add with `+`."""

import ast
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif._util.names import find_name
from aidif.config import Positive, Probability, settings
from aidif.errors import AidifError

Channel = int | str
CostFunction = Callable[[Float[Array, " observation"], Float[Array, " action"]], Any]


@settings
class Reward:
    weight: Positive = 1.0
    kind: Literal["reward"] = "reward"


@settings
class Maximize:
    channel: Channel
    weight: float = 1.0
    kind: Literal["maximize"] = "maximize"


@settings
class Target:
    channel: Channel
    value: float
    tolerance: Positive | None = None
    weight: Positive = 1.0
    kind: Literal["target"] = "target"


@settings
class Keep:
    channel: Channel
    low: float | None = None
    high: float | None = None
    probability: Probability = 0.99
    kind: Literal["keep"] = "keep"

    @property
    def ends(self) -> tuple[float, float]:
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )


@settings
class Cost:
    weight: Positive = 1.0
    kind: Literal["cost"] = "cost"


@settings
class Smooth:
    action: Channel
    move: Positive
    kind: Literal["smooth"] = "smooth"


Term = Reward | Maximize | Target | Keep | Cost | Smooth


@dataclass(frozen=True)
class Goal:
    """A sum of terms, such as `target("temp", 46) + smooth("heater", 2)`."""

    terms: tuple[Term, ...]
    cost_function: CostFunction | None = None

    def __add__(self, other: "Goal") -> "Goal":
        if self.cost_function and other.cost_function:
            raise AidifError("a goal takes one cost function; add the two inside it")
        return Goal(self.terms + other.terms, self.cost_function or other.cost_function)

    def has(self, kind: type[Term]) -> bool:
        return any(isinstance(term, kind) for term in self.terms)

    def weight(self, kind: type[Reward | Cost]) -> float:
        return sum(term.weight for term in self.terms if isinstance(term, kind))

    @property
    def form(self) -> "Goal":
        """The same terms on the same channels, with placeholders for their values."""

        def blank(term: Term) -> Term:
            match term:
                case Target():
                    return Target(term.channel, 0)
                case Keep():
                    return Keep(term.channel)
                case Smooth():
                    return Smooth(term.action, 1)
            return replace(term, weight=1)

        return replace(self, terms=tuple(map(blank, self.terms)))

    @property
    def unaimed(self) -> list[Term]:
        """All that a training depends on: the terms, whatever values their targets have."""
        return [replace(t, value=0) if isinstance(t, Target) else t for t in self.terms]

    def without(self, kind: type[Term]) -> "Goal":
        return replace(self, terms=tuple(term for term in self.terms if not isinstance(term, kind)))

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(term for term in self.terms if isinstance(term, Target))

    @property
    def values(self) -> Any:
        """Of the targets, in double precision."""
        return np.array([term.value for term in self.targets])

    @property
    def keeps(self) -> tuple[Keep, ...]:
        return tuple(term for term in self.terms if isinstance(term, Keep))

    @property
    def smooths(self) -> tuple[Smooth, ...]:
        return tuple(term for term in self.terms if isinstance(term, Smooth))

    @property
    def channels(self) -> list[int]:
        """The observations that a resolved goal names."""
        named = [term for term in self.terms if isinstance(term, Target | Keep | Maximize)]
        return list(dict.fromkeys(int(term.channel) for term in named))

    def resolve(self, observations: Sequence[str], actions: Sequence[str]) -> "Goal":
        """The same goal with each channel given by its index."""

        def resolved(term: Term) -> Term:
            if isinstance(term, Reward | Cost):
                return term
            if isinstance(term, Smooth):
                return replace(term, action=find_name(term.action, actions, "action"))
            return replace(term, channel=find_name(term.channel, observations, "observation"))

        goal = Goal(tuple(map(resolved, self.terms)), self.cost_function)
        if len({term.channel for term in goal.targets}) < len(goal.targets):
            raise AidifError("the goal has two targets on one channel")
        if len({term.action for term in goal.smooths}) < len(goal.smooths):
            raise AidifError("the goal has two smooth terms on one action")
        return goal


def as_goal(goal: Any) -> Goal:
    if not isinstance(goal, Goal) or not goal.terms:
        raise AidifError(f"the goal must be made with aidif.target and its kin, got {goal!r:.80}")
    return goal


def reward(weight: float = 1.0) -> Goal:
    """Seek the logged reward, as predicted by the model. None is needed at run time."""
    return Goal((Reward(weight),))


def maximize(channel: Channel, weight: float = 1.0) -> Goal:
    """Raise an observation channel; a negative `weight` lowers it."""
    return Goal((Maximize(channel, weight),))


def target(
    channel: Channel, value: float, tolerance: float | None = None, weight: float = 1.0
) -> Goal:
    """Hold a channel at `value`, which `Controller.set_target` can move later.

    Errors within `tolerance` (a tenth of the channel's spread by default) cost little.
    """
    return Goal((Target(channel, value, tolerance, weight),))


def keep(
    channel: Channel, low: float | None = None, high: float | None = None, probability: float = 0.99
) -> Goal:
    """Stay within [`low`, `high`] on at least this share of steps, as the model predicts them.

    Either bound may be None or infinite.
    """
    term = Keep(
        channel, None if low == -math.inf else low, None if high == math.inf else high, probability
    )
    if term.low is None and term.high is None:
        raise AidifError(f"keep({channel!r}) needs a low bound, a high bound or both")
    if term.low is not None and term.high is not None and term.low >= term.high:
        raise AidifError(f"keep({channel!r}): low ({low}) must be below high ({high})")
    return Goal((term,))


def smooth(action: Channel, move: float) -> Goal:
    """Price an action's moves: one of `move` in a step costs as much as one tolerance of error.

    Under a target, a machine with linear dynamics has this on each action, at 1% of its range.
    """
    return Goal((Smooth(action, move),))


def cost(function: CostFunction, weight: float = 1.0) -> Goal:
    """Minimise `function(observation, action)`: the action, and the observation that followed.

    Both come in the log's units. Write it with `jax.numpy`, since it is differentiated.
    """
    return Goal((Cost(weight),), function)


def parse_goal(text: str) -> Goal:
    """Read a goal such as `target(z, 2.0) + keep(vz, -1, 1)`, without running it as code."""
    makers: dict[str, Callable[..., Goal]] = {
        maker.__name__: maker for maker in (reward, maximize, target, keep, smooth)
    }

    def value(node: ast.expr) -> Any:
        is_name = isinstance(node, ast.Name | ast.Attribute)
        return ast.unparse(node) if is_name else ast.literal_eval(node)

    def read(node: ast.expr) -> Goal:
        match node:
            case ast.BinOp(left, ast.Add(), right):
                return read(left) + read(right)
            case ast.Name(name):
                return makers[name]()
            case ast.Call(ast.Name(name), args, keywords):
                named = {str(keyword.arg): value(keyword.value) for keyword in keywords}
                return makers[name](*map(value, args), **named)
        raise SyntaxError

    try:
        return read(ast.parse(text.strip(), mode="eval").body)
    except AidifError:
        raise
    except (SyntaxError, KeyError, TypeError, ValueError):
        raise AidifError(
            f"cannot read the goal {text!r}; join with + any of: reward, maximize(CHANNEL), "
            "target(CHANNEL, VALUE, tolerance=T), keep(CHANNEL, LOW, HIGH), smooth(ACTION, MOVE)"
        ) from None


def check_cost_function(function: CostFunction, observations: int, actions: int) -> None:
    try:
        result = jax.eval_shape(function, jnp.zeros(observations), jnp.zeros(actions))
    except Exception as error:
        raise AidifError(
            "the cost function must take (observation, action) and use jax.numpy, with no `if` "
            f"on their values; it raised {type(error).__name__}: {str(error).splitlines()[0]}"
        ) from error
    if getattr(result, "shape", None) != ():
        raise AidifError(f"the cost function must return one number, got {result}")
