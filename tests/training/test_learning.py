import jax.numpy as jnp
import numpy as np
import pytest

import aidif
from aidif.study.toy import advance, random_log

SMALL = {"config": aidif.TrainingConfig(effort=0.3, width=48), "progress": False}


def test_discovered_regimes_follow_the_dynamics_and_not_the_policy():
    """Two policies drive two regimes, and all four switch unmarked within one episode."""
    random, steps = np.random.default_rng(0), np.arange(12_000)
    weak, timid = steps // 170 % 2, steps // 290 % 2
    actions, levels = random.uniform(-0.5, 0.5, len(steps)) + np.where(timid, 0, 0.6), [1.0]
    for action, is_weak in zip(actions, weak, strict=True):
        levels.append(advance(levels[-1], action, "weak" if is_weak else "strong", random.normal()))
    logs = aidif.load_logs({"observations": np.array(levels), "actions": actions})
    monitor = aidif.train_monitor(
        logs, config=aidif.TrainingConfig(effort=0.5, width=48, encoder=True), progress=False
    )
    assert len(monitor.regime_names) == 2
    for inference, least in (("filter", 0.97), ("encoder", 0.9)):
        (scan,) = aidif.Monitor(monitor.world, aidif.BeliefConfig(inference=inference)).scan(logs)
        agreement = np.mean(scan.percepts.regimes.argmax(1) == weak)
        assert max(agreement, 1 - agreement) > least


def test_late_actions_get_a_history_and_sensor_noise_is_measured():
    random = np.random.default_rng(0)
    actions, levels = random.normal(0, 1, 8_000), np.zeros(8_001)
    for step in range(1, 8_000):
        levels[step + 1] = 0.98 * levels[step] + 0.1 * actions[step - 1]
    logs = aidif.load_logs(
        {"one": {"observations": random.normal(levels, 0.1), "actions": actions}}
    )
    world = aidif.train_monitor(logs, **SMALL).world
    assert world.architecture.history > 1
    noise = np.sqrt(world.sensor_variance) * world.scaling.observation.scale
    assert noise[0] == pytest.approx(0.1, rel=0.25)


def test_a_cost_function_in_any_units(tmp_path):
    def cost(observation, action):
        return jnp.abs(observation[0] - 5_800)

    log = random_log("strong", 4_000, 0)
    logs = aidif.load_logs(
        {"one": {"observations": 5e3 + 1e3 * log["observations"], "actions": 1e-3 * log["actions"]}}
    )
    config = aidif.TrainingConfig(effort=0.15, width=32)
    aidif.train(logs, aidif.cost(cost), config=config, progress=False).save(tmp_path / "a.aidif")
    with pytest.raises(aidif.AidifError, match="cost=function"):
        aidif.load(tmp_path / "a.aidif")
    controller, level = aidif.load(tmp_path / "a.aidif", cost=cost), np.zeros(1)
    for _ in range(20):
        level = advance(level, 1e3 * controller.act(5e3 + 1e3 * level), "strong", 0)
    assert level[0] == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no rewards"),
        ({"goal": aidif.maximize("depth")}, "no observation 'depth'"),
        ({"goal": aidif.maximize(0), "limits": {"pump": (1, 0)}}, "limits of pump"),
        ({"goal": aidif.target("level", 1000)}, "cannot support a target of 1000"),
        ({"goal": aidif.maximize(0) + aidif.keep(0, low=50)}, "cannot support keeping it"),
        ({"goal": aidif.maximize(0), "ranges": {"level": (5, 1)}}, "range of level"),
        ({"goal": aidif.cost(lambda o, a: float(o[0]))}, "jax.numpy"),
    ],
)
def test_mistakes_are_caught_before_training(pump_logs, options, cause):
    with pytest.raises(aidif.AidifError, match=cause):
        aidif.train(pump_logs, **options)
