import copy
from dataclasses import fields

import gymnasium
import mujoco
import numpy as np
import pytest

from aidif import AidifError
from aidif.sim import Physics, Shifted
from aidif.sim.bodies import BODIES, HALFCHEETAH
from aidif.sim.editing import Editor

FACTORS = [field.name for field in fields(Physics)]
EVERY = Physics(**dict.fromkeys(FACTORS, 0.8))
SERVO = """<mujoco><worldbody><body><joint name="x" type="slide" axis="1 0 0" damping="20"/>
<geom size="0.1" mass="1"/></body></worldbody><actuator><position joint="x" kp="200"/></actuator>
</mujoco>"""


def test_a_users_edits_hold_through_a_shift_and_after_it():
    env = Shifted(HALFCHEETAH.plain_env(), {0: "short_legs", 1: "torso_mass=2", 2: "nominal"})
    other = Shifted(HALFCHEETAH.plain_env(), {0: "short_legs"})
    model = env.unwrapped.model
    model.opt.timestep, model.body_mass[1:3] = 0.004, 3 * model.body_mass[1:3]
    edited = copy.copy(model)
    other.reset()
    env.reset()
    np.testing.assert_allclose(model.body_mass[1:3], 3 * other.unwrapped.model.body_mass[1:3])
    for _ in range(2):
        env.step(np.zeros(6))
    assert (model.opt.timestep, model.body_mass[1]) == (0.004, 2 * edited.body_mass[1])
    assert env.unwrapped.model is env.unwrapped.mujoco_renderer.model is model
    model.geom_friction[0] = edited.geom_friction[0] = 0.123
    env.step(np.zeros(6))
    for name in ("body_mass", "geom_size", "geom_friction", "dof_invweight0"):
        np.testing.assert_array_equal(getattr(model, name), getattr(edited, name))


@pytest.mark.filterwarnings("error:.*does nothing")
@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_every_factor_acts_on_the_benchmark_bodies_and_is_undone(body):
    def motion(env):
        env.reset(seed=0)
        return [env.step(np.full(env.action_space.shape, 0.5))[0] for _ in range(30)]

    before = motion(plain := body.plain_env())
    with Shifted(plain, {0: EVERY}) as env:
        assert not np.allclose(motion(env), before)
    np.testing.assert_array_equal(motion(plain), before)


def test_a_weak_servo_pushes_less_and_keeps_its_set_point():
    model = mujoco.MjModel.from_xml_string(SERVO)
    Editor(model, "").apply(Physics(actuators=0.5))
    data = mujoco.MjData(model)
    data.ctrl[:] = 0.3
    mujoco.mj_forward(model, data)
    assert data.qfrc_actuator[0] == pytest.approx(0.5 * 200 * 0.3)
    mujoco.mj_step(model, data, 2_000)
    assert data.qpos[0] == pytest.approx(0.3, abs=1e-3)


@pytest.mark.parametrize(("slope", "damping"), [(30, 1), (-30, 0.5)])
def test_a_damped_cart_rolls_downhill_at_its_terminal_speed(slope, damping):
    model = mujoco.MjModel.from_xml_string(SERVO)
    Editor(model, "").apply(Physics(actuators=0, slope=slope, damping=damping))
    mujoco.mj_step(model, data := mujoco.MjData(model), 2_000)
    assert data.qvel[0] == pytest.approx(-9.81 * np.sin(np.radians(slope)) / (20 * damping))


def test_a_slope_is_in_degrees_and_no_factor():
    assert str(Physics.parse("slope=1,damping=1")) == "slope=1"
    assert Physics.parse("slope=0") == Physics()
    for steep in ("90", "-120", "nan"):
        with pytest.raises(AidifError, match="degrees"):
            Physics.parse(f"slope={steep}")


def test_a_shift_that_does_nothing_is_named():
    swimmer = gymnasium.make("Swimmer-v5")
    with pytest.warns(UserWarning, match="does nothing to SwimmerEnv") as caught:
        Shifted(swimmer, {5: "gravity=5,friction=0.1,actuators=0.5"})
    assert [str(warning.message).split()[0] for warning in caught] == ["friction", "gravity"]
