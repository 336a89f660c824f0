"""Finding faulty readings, and putting predictions in their place.

Each test asks what no machine could do, rather than what the model did not expect. So a knock or
a change of regime passes, however surprising.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from aidif._util.arrays import join, select
from aidif.agent.perception import WILDEST, Belief, Inference
from aidif.data.scaling import Scaling
from aidif.model.guard import NEVER, Guard

FEWEST_REPEATS = 3
SETTLING, FADING = 5, 0.97
"""A coarse reading's first repeats follow any move. Later errors count for some thirty steps."""
BEYOND_NOISE = 6.0
"""Times the spread of one step's error; or, for movement that is owed, times a usual step."""
_DOUBTFUL = 1 / 12
"""The share of its slack that a reading may owe without doubt, if that exceeds its resolution."""
_ROUNDING = 1e-5
_RELEASE = 0.25
"""A reading that jumped is sound again within this share of a jump from its prediction."""


class Kind(IntEnum):
    """Where several apply, the last is named."""

    SOUND = 0
    STUCK = 1
    FROZEN = 2
    JUMPED = 3
    OUTSIDE = 4
    LOST = 5


class Screen(NamedTuple):
    """What is remembered of each reading, standardised."""

    kinds: Int[Array, " observation"]
    last: Float[Array, " observation"]
    error: Float[Array, " observation"]
    """Against its prediction, if it was believed."""
    stir: Float[Array, " observation"]
    """The size of its latest changes, up to any repeats."""
    repeats: Float[Array, " observation"]
    owed: Float[Array, " observation"]
    """The movement that was predicted during those repeats."""
    blind: Float[Array, " observation"]
    """Steps for which a prediction has stood in."""
    doubted: Bool[Array, " observation"]
    """Whether a coarse reading owes a whole step of its own. It may yet be sound."""
    spent: Bool[Array, ""]
    """Whether a faulty channel's prediction can no longer be trusted."""
    inference: Inference
    """As it was before these readings."""

    @property
    def misleading(self) -> Bool[Array, ""]:
        """Whether these readings would teach the belief something wrong."""
        return (self.blind * ~self.doubted + self.kinds).sum() > 0

    @property
    def faulty(self) -> Bool[Array, ""]:
        return self.kinds.sum() > 0


def start(scaling: Scaling, inference: Inference) -> Screen:
    zeros = jnp.zeros(scaling.observations)
    readings = zeros.astype(int), zeros + NEVER, zeros, zeros + NEVER, zeros, zeros, zeros
    return Screen(*readings, zeros > 0, jnp.bool(False), inference)


def screen(
    guard: Guard,
    scaling: Scaling,
    before: Screen,
    belief: Belief,
    reading: Float[Array, " observation"],
    predict: Callable[[Belief], Float[Array, " observation"]],
) -> tuple[Screen, Belief, Float[Array, " observation"]]:
    """Also return the belief with its history mended, and the prediction that may stand in."""
    lost = ~(jnp.abs(reading) < WILDEST)
    reading, read = jnp.where(lost, before.last, reading), before.last < WILDEST
    step = jnp.where(read, jnp.abs(scaling.wrap(reading - before.last)), 0)
    # A sensor at the end of its scale repeats the most extreme value of the logs, and is sound.
    saturated = jnp.abs(reading - guard.logged).min(0) < _ROUNDING
    repeat = read & ~lost & (step == 0) & ~saturated
    repeats = repeat * (before.repeats + 1)
    stir = jnp.maximum(step, jnp.where(before.stir < NEVER, before.stir / 2, 0))
    stir = jnp.where(step > 0, stir, before.stir)
    # A machine without noise comes to rest by ever smaller steps. A noisy reading stops dead.
    abrupt = repeat & (stir > 2 * guard.resolution)
    abrupt &= guard.patience < NEVER
    # A surprising value that repeats was wrong from the first, so all that it taught is undone.
    recanted = abrupt & (repeats == 1) & (jnp.abs(before.error) > guard.surprise)
    suspect = abrupt & (
        (FEWEST_REPEATS * repeats >= guard.patience) | (before.blind > 0) | recanted
    )
    belief = _shifted(scaling, belief, *[recanted * -before.error] * 2)
    belief = belief._replace(
        inference=select(recanted.sum() > 0, before.inference, belief.inference)
    )

    expected = jnp.where(belief.started, predict(belief), scaling.latest(belief.readings))
    error = scaling.wrap(reading - expected)
    owed = jnp.where((repeats > SETTLING) & ~suspect, FADING * before.owed - error, 0)
    owed, doubted, stuck = _standstill(guard, before, repeat, error, owed)
    expected += jnp.where(doubted, owed + error, 0)

    tests = [
        stuck,
        abrupt & (repeats >= guard.patience),
        _jumped(guard, before, reading, step, error),
        (reading < guard.allowed[0]) | (reading > guard.allowed[1]),
        lost,
    ]
    kinds = (jnp.stack(tests) * jnp.arange(1, len(Kind))[:, None]).max(0)
    blind = ((kinds > 0) | suspect | doubted) * (before.blind + 1)
    # Predictions that have learned from the wrong readings are no stand-in for them.
    misled = (kinds == Kind.STUCK.value) | (repeats >= belief.age)
    spent = ((kinds > 0) & (misled | (blind > guard.trust))).sum() > 0

    # What a prediction has drifted by is no movement of the machine in the last step.
    drift = jnp.where((blind == 0) & (before.blind > 0), error, 0)
    error = jnp.where(belief.started & (blind == 0), error - drift, 0)
    after = Screen(
        kinds, reading, error, stir, repeats, owed, blind, doubted, spent, belief.inference
    )
    return after, _shifted(scaling, belief, drift, 0 * drift), expected


def probe(guard: Guard, now: Screen) -> Float[Array, " observation"]:
    """What to add to each channel's target, so that a doubted reading must move or be found stuck.

    At rest nothing else tells the two apart. It heads for the middle of the logs.
    """
    reach = jnp.minimum(now.blind * _grain(guard), guard.slack)
    return now.doubted * jnp.where(now.last > 0, -reach, reach)


def _standstill(
    guard: Guard, before: Screen, repeat: Array, error: Array, owed: Array
) -> tuple[Array, Array, Array]:
    """The movement that each repeated reading owes, and whether it is doubted, or stuck.

    Chasing the last step of a stuck reading would wind the action up, so a prediction stands in
    early. It then keeps what it is owed, and learns nothing that could explain it away.
    """
    was_doubted = repeat & before.doubted
    coarse = (guard.patience >= NEVER) & (BEYOND_NOISE * guard.resolution > guard.surprise)
    startled = coarse & repeat & (jnp.abs(error) > guard.surprise)
    owed = jnp.where(was_doubted | startled, -error, owed)
    doubted = (before.kinds == 0) & (was_doubted | (coarse & (jnp.abs(owed) > _grain(guard))))
    slack = jnp.where(was_doubted, guard.slack / 2, guard.slack)
    return owed, doubted, (jnp.abs(owed) > slack) | (repeat & (before.kinds == Kind.STUCK.value))


def _jumped(guard: Guard, before: Screen, reading: Array, step: Array, error: Array) -> Array:
    """A faulty reading may leap back, so it is judged by where it lands."""
    leapt, unexpected = step > guard.jump, jnp.abs(error) > guard.jump
    remote = (reading < guard.logged[0] - guard.jump) | (reading > guard.logged[1] + guard.jump)
    still_off = (before.kinds == Kind.JUMPED.value) & (jnp.abs(error) > _RELEASE * guard.jump)
    was_faulty = before.kinds > 0
    return (unexpected & ((leapt & ~was_faulty) | (remote & was_faulty))) | (still_off & ~leapt)


def _grain(guard: Guard) -> Float[Array, " observation"]:
    """The least movement that a sound reading must show."""
    return jnp.maximum(guard.resolution, _DOUBTFUL * guard.slack)


def _shifted(scaling: Scaling, belief: Belief, level: Array, change: Array) -> Belief:
    """Add to the latest observation, and to the change that led to it."""
    shift = join(level, jnp.zeros(scaling.actions), change / scaling.change, 0 * belief.readings)
    return belief._replace(readings=belief.readings + shift[: scaling.state_size])
