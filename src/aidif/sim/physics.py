"""Changes to a MuJoCo body's physics."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from functools import lru_cache

import mujoco

from aidif.errors import AidifError


@dataclass(frozen=True)
class Physics:
    """Factors on the nominal physics. The default changes nothing."""

    gravity: float = 1.0
    friction: float = 1.0
    """Scales floor and body alike, since a contact takes the larger of the two."""
    leg_length: float = 1.0
    joint_range: float = 1.0
    torso_mass: float = 1.0
    actuators: float = 1.0
    first_actuator: float = 1.0

    def __post_init__(self) -> None:
        for name, factor in asdict(self).items():
            may_vanish = name not in ("leg_length", "joint_range", "torso_mass")
            if not math.isfinite(factor) or factor < 0 or (factor == 0 and not may_vanish):
                raise AidifError(f"{name} is a factor and must be positive, got {factor}")

    def __str__(self) -> str:
        factors = (f"{name}={factor:g}" for name, factor in asdict(self).items() if factor != 1)
        return ",".join(factors) or "nominal"

    @classmethod
    def parse(cls, text: str) -> "Physics":
        """Read `nominal`, or factors such as `gravity=5,friction=0.1`."""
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
                f"cannot read the physics {text!r}; write nominal, or NAME=FACTOR with: {names}"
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


@lru_cache(maxsize=256)
def compile_model(path: str, physics: Physics) -> mujoco.MjModel:
    """Compile the model file at `path` under `physics`. The result is shared: do not edit it."""
    with quiet_compiler():
        spec = mujoco.MjSpec.from_file(path)
        if physics.leg_length != 1:
            _scale_legs(spec, physics.leg_length)
        model = spec.compile()
    model.opt.gravity[:] *= physics.gravity
    model.geom_friction[:] *= physics.friction
    model.jnt_range[:] *= physics.joint_range
    model.actuator_gear[:] *= physics.actuators
    model.actuator_gear[:1] *= physics.first_actuator
    if physics.torso_mass != 1:
        model.body_mass[1] *= physics.torso_mass
        model.body_inertia[1] *= physics.torso_mass
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def _scale_legs(spec: mujoco.MjSpec, factor: float) -> None:
    """Scale every segment below the torso, leaving the hips where they are."""
    torso = spec.worldbody.first_body()
    for segment in torso.find_all(mujoco.mjtObj.mjOBJ_BODY):
        for part in (*segment.bodies, *segment.joints, *segment.geoms):
            part.pos = part.pos * factor
        for geom in segment.geoms:
            geom.fromto = geom.fromto * factor
            geom.size[1] *= factor
