"""Changes to a MuJoCo body's physics."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields

import mujoco

from aidif.errors import AidifError


@dataclass(frozen=True)
class Physics:
    """Factors on the nominal physics, and a slope. The default changes nothing."""

    gravity: float = 1.0
    friction: float = 1.0
    """Scales floor and body alike, since a contact takes the larger of the two."""
    leg_length: float = 1.0
    joint_range: float = 1.0
    torso_mass: float = 1.0
    actuators: float = 1.0
    first_actuator: float = 1.0
    damping: float = 1.0
    """Scales the damping of every joint."""
    slope: float = 0.0
    """In degrees, uphill along x. Gravity tilts, so the body is still measured from the floor."""

    def __post_init__(self) -> None:
        for name, value in self.changes.items():
            may_vanish = name not in ("leg_length", "joint_range", "torso_mass")
            if name == "slope":
                if not abs(value) < 90:
                    raise AidifError(f"slope must lie between -90 and 90 degrees, got {value}")
            elif not math.isfinite(value) or value < 0 or (value == 0 and not may_vanish):
                raise AidifError(f"{name} is a factor and must be positive, got {value}")

    def __str__(self) -> str:
        return ",".join(f"{name}={value:g}" for name, value in self.changes.items()) or "nominal"

    @property
    def changes(self) -> dict[str, float]:
        """The values that are not nominal, by name."""
        return {f.name: x for f in fields(self) if (x := getattr(self, f.name)) != f.default}

    @classmethod
    def parse(cls, text: str) -> "Physics":
        """Read `nominal`, or changes such as `gravity=5,slope=10`."""
        if text == "nominal":
            return cls()
        try:
            pairs = (part.split("=") for part in text.split(","))
            return cls(**{name.strip(): float(factor) for name, factor in pairs})
        except AidifError:
            raise
        except (TypeError, ValueError):
            names = ", ".join(field.name for field in fields(cls))
            raise AidifError(
                f"cannot read the physics {text!r}; write nominal, or NAME=VALUE with: {names}"
            ) from None


@contextmanager
def quiet_compiler() -> Iterator[None]:
    """Hide MuJoCo's warning about `settotalmass`, which Gymnasium's own model files set."""
    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(warnings.warn)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*settotalmass")
            yield
    finally:
        mujoco.set_mju_user_warning(previous)
