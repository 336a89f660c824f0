import numpy as np
import pytest

import aidif
from aidif.study.toy import advance


@pytest.fixture(scope="module")
def monitor(pump_file):
    return aidif.load_monitor(pump_file)


def test_a_scan_reports_what_updates_do(monitor):
    random, levels = np.random.default_rng(0), [np.ones(1)]
    actions = random.uniform(-0.4, 0.9, (700, 1))
    for step, action in enumerate(actions):
        levels.append(
            advance(levels[-1], action, "weak" if step >= 600 else "strong", random.normal())
        )
    (scan,) = monitor.scan(aidif.load_logs({"observations": np.array(levels), "actions": actions}))
    monitor.reset()
    reports = [monitor.update(*pair) for pair in zip(levels, [None, *actions], strict=True)][1:]
    np.testing.assert_allclose([r.surprise for r in reports], scan.percepts.surprise, atol=1e-3)
    assert [r.changed for r in reports] == scan.percepts.changed.tolist()
    assert scan.percepts.changed[600:603].any()
    assert reports[-1].regime == "weak"


def test_a_bad_reading_is_a_fault_and_a_missing_action_an_error(monitor):
    monitor.reset()
    before = monitor.update([1.0]).belief
    with pytest.raises(aidif.AidifError, match="last_action"):
        monitor.update([1.0])
    report = monitor.update([np.nan], [0.0])
    assert (report.fault, report.belief) == ("the observation level is nan", before)


def test_another_machines_logs_are_refused(monitor):
    arrays = {"observations": np.ones((9, 1)), "actions": np.ones((9, 1))}
    with pytest.raises(aidif.AidifError, match="trained on: level"):
        monitor.scan(aidif.load_logs(arrays | {"observation_names": ["depth"]}))
    with pytest.raises(aidif.AidifError, match="sample period"):
        monitor.scan(aidif.load_logs(arrays | {"sample_period": 1.0}))
