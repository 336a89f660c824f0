from dataclasses import replace

import jax
import jax.numpy as jnp
import pytest

from aidif.agent import faults
from aidif.agent import step as agent
from aidif.agent.faults import Kind
from aidif.model.guard import NEVER


@pytest.fixture
def screens(pump):
    """Of readings that move to `value` and stay, while the model expects `expected`."""

    def screened(value, expected, **limits):
        guard = replace(pump.model.skills.guard, logged=jnp.array([[-1.0], [1.0]]))
        guard = replace(guard, **{name: jnp.array([limit]) for name, limit in limits.items()})
        state = agent.init(pump.model, pump.belief_config, pump.planner_config)
        belief = state.belief._replace(age=state.belief.age + 100)

        def step(screen, reading):
            arguments = guard, pump.world.scaling, screen, belief, reading[None]
            screen = faults.screen(*arguments, lambda _: jnp.array([expected]))[0]
            return screen, (screen.kinds[0], faults.probe(guard, screen)[0])

        return jax.lax.scan(step, state.screen, jnp.array([value - 0.1] + 12 * [value]))[1]

    return screened


@pytest.mark.parametrize(("value", "kind"), [(0.9, Kind.FROZEN), (1.0, Kind.SOUND)])
def test_a_reading_at_the_end_of_its_scale_is_saturated_not_frozen(screens, value, kind):
    kinds, _ = screens(value, value, patience=3.0, resolution=1e-4)
    assert kinds[-1] == kind


@pytest.mark.parametrize(("resolution", "probed"), [(0.05, True), (1e-4, False)])
def test_only_a_sensor_that_is_coarser_than_its_noise_is_probed(screens, resolution, probed):
    limits = {"patience": NEVER, "resolution": resolution, "surprise": 0.06, "slack": 1.0}
    _, probes = screens(0.5, 0.6, **limits)
    assert (probes[-1] < 0) == probed
