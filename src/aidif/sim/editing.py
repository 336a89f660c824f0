"""Changing the physics of a live MuJoCo model, and changing it back."""

from functools import lru_cache

import mujoco
import numpy as np

from aidif.errors import AidifError
from aidif.sim.physics import Physics, quiet_compiler

_PARTS = ("body", "jnt", "dof", "geom", "site", "pair", "bvh", "tendon", "actuator", "eq", "cam")
_STATISTICS = ("meaninertia", "meanmass", "meansize", "extent")
_PROBE_SPREADS = (0.1, 0.3, 1.0, 3.0) * 8


class Editor:
    """Edits in place, so that the renderer and the user's own edits see one model."""

    def __init__(self, model: mujoco.MjModel, path: str) -> None:
        self._model, self._path = model, path
        self._arrays = _arrays(model)
        self._changes: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._statistics: dict[str, float] = {}

    def apply(self, physics: Physics) -> None:
        """In place of the last physics. A value that others set since then counts as nominal."""
        model = self._model
        for name, value in self._statistics.items():
            setattr(model.stat, name, value)
        for array, before, after in self._changes:
            np.copyto(array, before, where=array == after)
        self._changes, self._statistics = [], {}
        if physics == Physics():
            return
        self._statistics = {name: getattr(model.stat, name) for name in _STATISTICS}
        saved = [(array, array.copy()) for array in self._arrays.values()]
        try:
            self._scale(physics)
        finally:
            self._changes = [(a, old, a.copy()) for a, old in saved if a.tobytes() != old.tobytes()]

    def matters(self, name: str) -> bool:
        """Whether a field of `Physics` changes any acceleration, in a spread of random states."""
        self.apply(Physics(**{name: 0.5}))
        shifted = _probe(self._model)
        self.apply(Physics())
        return not np.allclose(shifted, _probe(self._model), rtol=1e-6, atol=1e-6)

    def _scale(self, physics: Physics) -> None:
        model = self._model
        if physics.leg_length != 1:
            self._resize_legs(physics.leg_length)
        model.opt.gravity[:] *= physics.gravity
        if physics.slope:
            model.opt.gravity[:] = _tilted(model.opt.gravity, physics.slope)
        model.dof_damping[:] *= physics.damping
        model.geom_friction[:] *= physics.friction
        model.pair_friction[:] *= physics.friction
        model.jnt_range[:] *= physics.joint_range
        for index in range(len(model.actuator_gaintype)):
            factor = physics.actuators * (1 if index else physics.first_actuator)
            if factor != 1:
                _scale_force(model, index, factor)
        if physics.torso_mass != 1:
            model.body_mass[1] *= physics.torso_mass
            model.body_inertia[1] *= physics.torso_mass
            mujoco.mj_setConst(model, mujoco.MjData(model))

    def _resize_legs(self, factor: float) -> None:
        """Only the compiler knows what follows from a length. Edited values move in proportion."""
        (plain, _), (resized, inertia) = _compiled(self._path, 1), _compiled(self._path, factor)
        if any(array.shape != resized[name].shape for name, array in self._arrays.items()):
            raise AidifError(f"leg_length needs the body that {self._path} describes")
        edited = False
        for name, array in self._arrays.items():
            old, new = plain[name], resized[name]
            own = (array != old) & (old != new) & (old != 0)
            np.copyto(array, new, where=array == old)
            array[own] = array[own] * new[own] / old[own]
            edited |= own.any()
        self._model.stat.meaninertia = inertia
        if edited:
            mujoco.mj_setConst(self._model, mujoco.MjData(self._model))


def _arrays(model: mujoco.MjModel) -> dict[str, np.ndarray]:
    """Views of whatever a change of physics can reach."""
    named = {name: getattr(model, name) for name in dir(model) if name.split("_")[0] in _PARTS}
    arrays = {name: x for name, x in named.items() if isinstance(x, np.ndarray) and x.size}
    return arrays | {"gravity": model.opt.gravity, "centre": model.stat.center}


def _tilted(gravity: np.ndarray, degrees: float) -> np.ndarray:
    """As felt on a floor that rises along x."""
    (x, y, z), angle = gravity, np.radians(degrees)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([cos * x + sin * z, y, cos * z - sin * x])


def _scale_force(model: mujoco.MjModel, index: int, factor: float) -> None:
    """The gear is left alone, since it also scales what a servo measures."""
    kind = mujoco.mjtGain(model.actuator_gaintype[index]).name
    if kind not in ("mjGAIN_FIXED", "mjGAIN_AFFINE", "mjGAIN_MUSCLE"):
        raise AidifError(f"cannot scale actuator {index}, whose gain is of the kind {kind}")
    terms = slice(2, 4) if kind == "mjGAIN_MUSCLE" else slice(3)
    model.actuator_gainprm[index, terms] *= factor
    model.actuator_biasprm[index, terms] *= factor
    model.actuator_forcerange[index] *= factor


def _probe(model: mujoco.MjModel) -> np.ndarray:
    data, random, accelerations = mujoco.MjData(model), np.random.default_rng(0), []
    for spread in _PROBE_SPREADS:
        data.qpos[:] = random.normal(model.qpos0, spread)
        for part in (data.qvel, data.ctrl, data.act):
            part[:] = random.normal(size=len(part))
        mujoco.mj_forward(model, data)
        accelerations.append(data.qacc.copy())
    return np.array(accelerations)


@lru_cache(maxsize=256)
def _compiled(path: str, leg_length: float) -> tuple[dict[str, np.ndarray], float]:
    """The model file's arrays and mean inertia."""
    with quiet_compiler():
        spec = mujoco.MjSpec.from_file(path)
        _scale_legs(spec, leg_length)
        model = spec.compile()
    return {name: x.copy() for name, x in _arrays(model).items()}, model.stat.meaninertia


def _scale_legs(spec: mujoco.MjSpec, factor: float) -> None:
    """Scale every segment below the torso, leaving the hips where they are."""
    torso = spec.worldbody.first_body()
    for segment in torso.find_all(mujoco.mjtObj.mjOBJ_BODY):
        for part in (*segment.bodies, *segment.joints, *segment.geoms):
            part.pos = part.pos * factor
        for geom in segment.geoms:
            geom.fromto = geom.fromto * factor
            geom.size[1] *= factor
