"""What controllers and monitors share: their machine's channels, and checks on what is passed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from aidif._util.forks import claim_process
from aidif._util.names import find_name
from aidif.agent import perception
from aidif.config import PRESETS, BeliefConfig, PlannerConfig
from aidif.data.recording import numbered
from aidif.data.scaling import Affine
from aidif.errors import AidifError
from aidif.model.world import World

_BLURRED = 1e-3
"""Of a usual step."""


class Observer:
    def __init__(self, world: World, belief: BeliefConfig) -> None:
        claim_process()
        if belief.frozen is not None:
            find_name(belief.frozen, world.machine.regime_names, "regime")
        if belief.inference == "encoder" and world.encoder is None:
            raise AidifError(
                "this model has no encoder; train without labels, with --encoder (encoder=True)"
            )
        self.world = world
        self.belief_config = belief
        scaling = jax.device_get(world.scaling)
        centre, scale = scaling.observation.centre, scaling.observation.scale
        blurred = np.spacing(abs(centre)) > _BLURRED * scale * scaling.change
        self.origin = np.where(blurred, centre, 0).astype(float)
        """Compiled code takes readings from here, so single precision serves a large offset too."""
        self._scaling = Affine(centre * ~blurred, scale)
        self._centred = replace(world, scaling=replace(world.scaling, observation=self._scaling))
        observed, outside = np.split(self.origin, [scaling.outputs])
        self._origins = {"observation": observed, "disturbance": outside, "action": 0}

    @property
    def observation_names(self) -> tuple[str, ...]:
        return self.world.machine.observation_names

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.world.machine.action_names

    @property
    def disturbance_names(self) -> tuple[str, ...]:
        return self.world.machine.disturbance_names

    @property
    def regime_names(self) -> tuple[str, ...]:
        return self.world.machine.regime_names

    @property
    def sample_period(self) -> float | None:
        """Seconds between steps in the logs, if they said. Step at the same rate."""
        return self.world.machine.sample_period

    def _checked(self, values: ArrayLike, kind: str, batch: tuple[int, ...] = ()) -> np.ndarray:
        """Return an observation or an action as compiled code takes it, or say what is wrong."""
        claim_process()
        names = getattr(self, f"{kind}_names")
        try:
            array = np.array(self._by_name(values, kind), float, ndmin=1)
        except AidifError:
            raise
        except (TypeError, ValueError):
            raise AidifError(
                f"the {kind} must be an array of numbers, got {values!r:.80}"
            ) from None
        if array.shape != (*batch, len(names)):
            got = array.shape[-1] if array.shape[:-1] == batch else f"shape {array.shape}"
            trained_on = ", ".join(map(self.world.machine.label, names))
            raise AidifError(
                f"expected {len(names)} {kind} values, got {got}; "
                f"the model was trained on: {trained_on}"
            )
        return (array - self._origins[kind]).astype(np.float32)

    def _by_name(self, values: Any, kind: str) -> Any:
        """Put a dict, a Series or a data frame in the model's order. Other labels are ignored."""
        labels = values.keys() if hasattr(values, "keys") else getattr(values, "columns", None)
        if labels is None:
            return values
        names, texts = getattr(self, f"{kind}_names"), [x for x in labels if isinstance(x, str)]
        folded = {label.strip().casefold(): label for label in texts}
        found = [
            name if name in texts else folded.get(name.casefold(), folded.get(unit.casefold()))
            for name, unit in zip(names, map(self.world.machine.label, names), strict=True)
        ]
        if None not in found:
            return np.transpose(np.broadcast_arrays(*(values[label] for label in found)))
        if not isinstance(values, Mapping) and (not texts or names == numbered(kind, len(names))):
            return values
        raise AidifError(
            f"the {kind} has no {names[found.index(None)]}; its labels are: "
            f"{', '.join(map(str, labels)):.200}"
        )

    def _disturbances(
        self, values: ArrayLike | None, batch: tuple[int, ...] = ()
    ) -> Float[np.ndarray, "*batch ahead disturbance"]:
        """One row for now, and any more that were given for the coming steps."""
        names = self.disturbance_names
        if values is None:
            if names:
                raise AidifError(
                    f"the model was trained with {', '.join(names)}; pass disturbances="
                )
            return np.zeros((*batch, 1, 0), np.float32)
        values = self._by_name(values, "disturbance") if names else values
        rows = np.shape(values)[len(batch) : -1][:1]
        if rows == (0,):
            raise AidifError("disturbances must hold at least the present row")
        return self._checked(values, "disturbance", batch + rows).reshape(
            *batch, *rows or (1,), len(names)
        )

    def _readings(self, observation: ArrayLike, disturbances: ArrayLike | None) -> np.ndarray:
        present = self._disturbances(disturbances)[0]
        return np.concatenate([self._checked(observation, "observation"), present])

    def _wild_reading(self, observation: np.ndarray) -> str | None:
        with np.errstate(over="ignore"):
            sound = (
                abs(observation - self._scaling.centre) / self._scaling.scale < perception.WILDEST
            )
        name = self.world.machine.reading_names[sound.argmin()]
        value = (observation + self.origin)[sound.argmin()]
        return None if sound.all() else f"the observation {name} is {value:g}"


def find_preset(name: str) -> tuple[BeliefConfig, PlannerConfig]:
    return list(PRESETS.values())[find_name(name, list(PRESETS), "preset")]
