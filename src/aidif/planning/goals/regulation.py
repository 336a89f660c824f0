"""A goal as the risk of a whole predicted path: distances to hold small, and walls to stay inside.

A step costs 1 for each tolerance of error, and 1 for each `smooth` move. Both are absolute values,
rounded at the bottom so that noise is not chased.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from aidif._util.arrays import join
from aidif.planning.goals.numbers import NO_BOUND
from aidif.planning.goals.scaled import ScaledGoal
from aidif.planning.goals.terms import Goal, Reward
from aidif.planning.horizon import Rows
from aidif.planning.limits import Limits

_LIMIT_GIVE, _SUPPORT_GIVE, _KEEP_GIVE = 0.01, 0.3, 0.01
"""How far the strongest distance can press a plan into each kind of wall, in scaled units."""
_USUAL_MOVE, _FREE_MOVE = 0.02, 0.4
"""In half-ranges: 1% of the range under a target, and just enough to damp noise under a reward."""
_UNREHEARSED_CAUTION = 2.0
"""For a `keep` that came after training: the middle of what rehearsal may choose."""
_LATENESS = 0.15
"""A moving target needs moves anyway, and a late one costs all that the target covers meanwhile.
So a move's default price falls with the tolerances that it covers in this share of the horizon.

On previewed sines that about halves the error, for up to twice the travel."""


class Tuning(NamedTuple):
    """What rehearsal chooses. The goal says what to want; these allow for noise and model error."""

    smoothness: Float[Array, ""]
    """Multiplies the price of a move."""
    error_rounding: Float[Array, ""]
    """In tolerances."""
    move_rounding: Float[Array, ""]
    reach: Float[Array, ""]
    """The share of the horizon that counts."""
    caution: Float[Array, ""]
    """Multiplies the margin inside each `keep`."""


class Penalty(NamedTuple):
    """Each row of a path is pulled to a centre, and walled in."""

    centre: Float[Array, "horizon row"]
    pull: Float[Array, "horizon row"]
    rounding: Float[Array, " row"]
    low: Float[Array, "horizon row"]
    high: Float[Array, "horizon row"]
    stiffness: Float[Array, "horizon row"]

    def __call__(self, rows: Rows) -> Float[Array, "*batch"]:
        distances = self.pull * (self._distance(rows) - self.rounding)
        return (distances + self.stiffness * self._excess(rows) ** 2 / 2).sum((-2, -1))

    def rise(self, rows: Rows, change: Rows) -> Float[Array, "*batch"]:
        """`self(rows + change) - self(rows)`, without losing a small change to rounding."""
        both = self._distance(rows + change) + self._distance(rows)
        further = change * (2 * (rows - self.centre) + change) / both
        before, after = self._excess(rows), self._excess(rows + change)
        deeper = jnp.where(before * after > 0, change, after - before)
        walls = self.stiffness * deeper * (after + before) / 2
        return (self.pull * further + walls).sum((-2, -1))

    def curvature(self, rows: Rows) -> Rows:
        """Of the parabola that touches the distance from above, and of any wall that is hit."""
        return self.pull / self._distance(rows) + self.stiffness * (self._excess(rows) != 0)

    def _distance(self, rows: Rows) -> Rows:
        return jnp.sqrt((rows - self.centre) ** 2 + self.rounding**2)

    def _excess(self, rows: Rows) -> Rows:
        return jnp.maximum(rows - self.high, 0) + jnp.minimum(rows - self.low, 0)


class Regulation(ScaledGoal):
    """A path's rows are its observations, actions, moves, aims and kept channels, in that order.

    The aims are the goal's targets, then the distances that the logged reward is made of.
    """

    reward_aims: Float[Array, "observation+action aim"]
    reward_centres: Float[Array, " aim"]
    reward_tolerances: Float[Array, " aim"]
    moves: Float[Array, " action"]
    """The move that costs 1."""
    support: Float[Array, "2 observation"]
    """The range of the logs, and a little more."""
    scatter: Float[Array, " observation"]
    """The error of a prediction as far ahead as an action takes to tell."""
    tuning: Tuning

    @property
    def aims(self) -> Float[Array, "observation+action aim"]:
        return jnp.hstack([self._places(self.target_channels), self.reward_aims])

    @property
    def aim_tolerances(self) -> Float[Array, " aim"]:
        return jnp.concatenate([self.numbers.tolerances, self.reward_tolerances])

    @property
    def aim_pulls(self) -> Float[Array, " aim"]:
        weights = join(self.numbers.weights, jnp.ones(len(self.reward_centres)))
        return weights / self.aim_tolerances

    @property
    def priced(self) -> Bool[np.ndarray, " action"]:
        """The actions whose moves the goal itself prices."""
        return np.isin(np.arange(self.scaling.actions), [term.action for term in self.goal.smooths])

    @property
    def usual_moves(self) -> Float[Any, " action"]:
        """What `moves` is for this goal."""
        prices = np.asarray(self.numbers.move_prices)
        usual = _USUAL_MOVE if self.goal.targets else _FREE_MOVE
        return 1 / np.where(self.priced, prices, np.float32(1 / usual))

    def amended(self, goal: Goal) -> "Regulation":
        """For another goal. The feedback that plans are rolled out under serves any."""
        new, aims = replace(self, goal=goal), slice(None if goal.has(Reward) else 0)
        ranges: Any = np.array(self.support)
        ranges[:, self.target_channels] = self.target_range
        weight = goal.weight(Reward) / (self.goal.weight(Reward) or 1)
        caution: Any = self.tuning.caution if self.goal.keeps else np.float32(_UNREHEARSED_CAUTION)
        return replace(
            new,
            target_range=ranges[:, new.target_channels],
            reward_aims=self.reward_aims[:, aims],
            reward_centres=self.reward_centres[aims],
            reward_tolerances=self.reward_tolerances[aims] / weight,
            moves=new.usual_moves,
            tuning=self.tuning._replace(caution=caution),
        )

    def rows(
        self,
        path: Float[Array, "horizon *batch observation+action"],
        previous: Float[Array, "*batch action"],
    ) -> Float[Array, "horizon *batch row"]:
        actions = jnp.concatenate([previous[None], path[..., self.scaling.observations :]])
        kept = self._places(self.kept_channels)
        return join(path, actions[1:] - actions[:-1], path @ jnp.hstack([self.aims, kept]))

    def path(self, rows: Rows) -> tuple[Array, Array]:
        """The observations and the actions."""
        size = self.scaling.observations
        return rows[..., :size], rows[..., size : size + self.scaling.actions]

    def penalty(
        self,
        observation: Float[Array, " observation"],
        targets: Float[Array, "horizon target"],
        limits: Limits,
        has_previous: Array,
    ) -> Penalty:
        """`limits` are scaled. A first action follows no other, so no rate limit binds it."""
        tuning, horizon, pulls, numbers = self.tuning, len(targets), self.aim_pulls, self.numbers
        drag = tuning.smoothness / self.moves.min() / horizon
        strongest = join(pulls, abs(numbers.gains), drag[None]).max()
        steps = np.arange(horizon)[:, None]
        rate = NO_BOUND if limits.rate is None else jnp.minimum(limits.rate, NO_BOUND)
        rate = jnp.where((steps > 0) | has_previous, rate, NO_BOUND)
        low, high = numbers.kept
        margin = tuning.caution * self.scatter[np.array(self.kept_channels, int)] * numbers.margins
        margin = jnp.minimum(margin, (high - low) / 2)
        centres = join(self._unwound(observation, targets), self.reward_centres)
        haste = 1 + _LATENESS * horizon * self._pace(centres) * ~self.priced
        moving = tuning.smoothness / self.moves / haste, tuning.move_rounding * self.moves
        aiming = pulls, tuning.error_rounding * self.aim_tolerances
        groups = [
            (len(observation), 0, 0, 1, *self.support, strongest / _SUPPORT_GIVE),
            (len(self.moves), 0, 0, 1, limits.low, limits.high, strongest / _LIMIT_GIVE),
            (len(self.moves), 0, *moving, -rate, rate, strongest / _LIMIT_GIVE),
            (len(pulls), centres, *aiming, -NO_BOUND, NO_BOUND, 0),
            (len(low), 0, 0, 1, low + margin, high - margin, strongest / _KEEP_GIVE),
        ]
        columns = (
            join(*(jnp.broadcast_to(jnp.float32(g[i]), (horizon, g[0])) for g in groups))
            for i in range(1, 7)
        )
        whole, counts = Penalty(*columns), steps < tuning.reach * horizon
        return whole._replace(pull=whole.pull * counts, stiffness=whole.stiffness * counts)

    def _pace(self, centres: Float[Array, "horizon aim"]) -> Float[Array, ""]:
        """Of the targets, in tolerances a step. A lone leap has none."""
        steps = jnp.abs(centres[1:] - centres[:-1]) / self.aim_tolerances
        return jnp.minimum(steps[1:], steps[:-1]).sum() / len(centres)

    def _unwound(self, observation: Array, targets: Array) -> Float[Array, "horizon target"]:
        """The targets, with each angle's reached the short way from the one before."""
        if not (self.scaling.turns and self.goal.targets):
            return self.allowed(targets)
        places = self._places(self.target_channels)[: len(observation)]
        before = jnp.vstack([observation, self.allowed(targets[:-1]) @ places.T])
        return observation @ places - jnp.cumsum(self.errors(before, targets), axis=0)

    def _places(self, channels: list[int]) -> Float[np.ndarray, "observation+action channel"]:
        return np.eye(len(self.reward_aims), dtype=np.float32)[:, channels]
