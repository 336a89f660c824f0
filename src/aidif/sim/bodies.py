"""The benchmark bodies: their regimes, their teachers' skill, and the test protocol."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium
import mujoco

from aidif.errors import AidifError
from aidif.sim.physics import Physics, quiet_compiler

PROTOCOL_STEPS = 300
_PLAIN_NAMES = {"rootx": "forward", "rootz": "height", "rooty": "pitch"}
_FREE_POSITIONS = ("height", "tilt_w", "tilt_x", "tilt_y", "tilt_z")
_FREE_VELOCITIES = ("forward", "sideways", "height", "roll", "pitch", "yaw")


@dataclass(frozen=True)
class Regime:
    physics: Physics
    transitions: int
    """How many to log."""
    skill: tuple[float, float]
    """The teacher stops in this range of return per 1,000 steps, without any survival bonus."""


@dataclass(frozen=True)
class Body:
    name: str
    env_id: str
    regimes: dict[str, Regime]
    options: dict[str, Any] = field(default_factory=dict)
    terminates: bool = True
    """Whether a fall ends the episode."""

    def plain_env(self, **options: Any) -> gymnasium.Env:
        with quiet_compiler():
            return gymnasium.make(self.env_id, disable_env_checker=True, **self.options | options)

    def protocol(self, regime: str = "gravity") -> dict[int, Physics]:
        """The paper's test: `regime` for steps 100–199, nominal before and after."""
        return {100: self.regimes[regime].physics, 200: Physics()}

    def sizes(self) -> tuple[int, int]:
        observations, actions = self.channel_names()
        return len(observations), len(actions)

    def channel_names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Names of the observations and of the actions."""
        model = self.plain_env().get_wrapper_attr("model")
        joints = [model.joint(i).name for i in range(model.njnt)]
        joints = [_PLAIN_NAMES.get(name, name) for name in joints]
        free = model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE
        positions = [*(_FREE_POSITIONS if free else ()), *joints[1:]]
        velocities = [*_FREE_VELOCITIES, *joints[1:]] if free else joints
        return (
            (*positions, *(f"{name}_velocity" for name in velocities)),
            tuple(f"{joints[joint]}_torque" for joint in model.actuator_trnid[:, 0]),
        )


def _walker(name: str, env_id: str, skill: float, **options: Any) -> Body:
    shifts = {
        "gravity": Physics(gravity=2),
        "heavy": Physics(torso_mass=1.5),
        "weak": Physics(first_actuator=0.5),
    }
    regimes = {"nominal": Regime(Physics(), 500_000, (skill, float("inf")))}
    for regime, physics in shifts.items():
        regimes[regime] = Regime(physics, 250_000, (0.7 * skill, float("inf")))
    return Body(name, env_id, regimes, options)


_MEDIUM = (4_650, 5_150)
HALFCHEETAH = Body(
    "halfcheetah",
    "HalfCheetah-v5",
    {
        "nominal": Regime(Physics(), 1_000_000, _MEDIUM),
        "gravity": Regime(Physics(gravity=5), 250_000, (2_600, 2_950)),
        "friction": Regime(Physics(friction=0.1), 250_000, _MEDIUM),
        "short_legs": Regime(Physics(leg_length=0.8), 250_000, _MEDIUM),
        "tight_joints": Regime(Physics(joint_range=0.9), 250_000, _MEDIUM),
    },
    terminates=False,
)
BODIES = {
    body.name: body
    for body in (
        HALFCHEETAH,
        _walker("hopper", "Hopper-v5", 1_400),
        _walker("walker2d", "Walker2d-v5", 1_400),
        _walker("ant", "Ant-v5", 800, include_cfrc_ext_in_observation=False, contact_cost_weight=0),
    )
}


def body_of(env_id: str) -> Body | None:
    return BODIES.get(env_id.partition("-")[0].lower())


def find_body(name: str) -> Body:
    if name not in BODIES:
        raise AidifError(f"unknown body {name!r}; choose from {', '.join(BODIES)}")
    return BODIES[name]
