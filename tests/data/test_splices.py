import numpy as np

from aidif import evaluate, load_logs
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.shifted import make_env
from aidif.sim.teachers import load_teachers
from aidif.study.references import Teacher


def cuts(trials, spans):
    arrays = {
        kind: np.vstack([getattr(trials[i % len(trials)], kind)[s] for i, s in enumerate(spans)])
        for kind in ("observations", "actions")
    }
    return {int(row) for cut in load_logs(arrays).cuts for row in cut.rows}


def test_resets_of_a_running_cheetah_are_found_and_a_switch_is_none():
    teacher = Teacher(load_teachers(HALFCHEETAH)["nominal"])
    schedule = {800: "gravity=5", 900: "nominal"}
    trials = evaluate(teacher, lambda: make_env(HALFCHEETAH, schedule), 3).trials
    starts = np.random.default_rng(0).integers(50, 700, 41)
    found = cuts(trials, [slice(start, start + 100) for start in starts])
    assert found <= set(range(99, 4_000, 100))
    assert len(found) >= 36
    assert not any(cuts([trial], [slice(1_000)]) for trial in trials)
