"""Other people's logs, which are not in the repository. AIDIF_PUBLIC_LOGS names their folder."""

import os
from pathlib import Path

import numpy as np
import pytest

from aidif import load_logs

DATA = Path(os.environ.get("AIDIF_PUBLIC_LOGS", Path(__file__).parents[3] / "shared/data"))
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public logs are absent")


@pytest.mark.parametrize(
    ("name", "lengths"),
    [
        ("otdf/halfcheetah_gravity_0.5_medium.hdf5", [1000] * 5),
        ("otdf/halfcheetah_kinematic_expert.hdf5", [1000] * 5),
        ("otdf/halfcheetah_morph_medium.hdf5", [1000] * 5),
        ("otdf/halfcheetah_gravity_0.5_medium_expert.hdf5", [999, 999, 999, 999, 998]),
        ("otdf/hopper_gravity_0.5_medium.hdf5", [660, 815, 667, 633, 670, 642, 505, 408]),
        ("lerobot_v21", [478, 392, 342, 458, 356]),
    ],
)
def test_episodes(name, lengths):
    assert [len(episode) for episode in load_logs(DATA / name).episodes] == lengths


def test_flights_split_at_gaps_and_not_at_landings():
    channels = [f"stateEstimate.{name}" for name in ("v?", "a?", "roll")]
    logs = load_logs(DATA / "crazypad/*", observations=channels, actions="motor.*")
    assert (len(logs.regime_names), len(logs.observation_names)) == (6, 7)
    assert {cut.cause for cut in logs.cuts} == {"time gap"}
    assert max(np.diff(episode.times).max() for episode in logs.episodes) < 0.015


@pytest.mark.parametrize("name", ["gravity_0.5_medium", "kinematic_expert", "morph_medium"])
def test_resets_between_strides_are_found_and_strides_are_not_cut(name):
    def cuts(episodes, starts, length):
        parts = {
            kind: [getattr(e, kind)[i : i + length] for e, i in zip(episodes, starts, strict=True)]
            for kind in ("observations", "actions")
        }
        logs = load_logs({kind: np.vstack(part) for kind, part in parts.items()})
        return {int(row) for cut in logs.cuts for row in cut.rows}

    episodes = load_logs(DATA / f"otdf/halfcheetah_{name}.hdf5").episodes
    found = cuts(episodes * 8, np.random.default_rng(5).integers(50, 890, 40), 100)
    resets = set(range(99, 3_900, 100))
    assert len(resets - found) <= 2
    assert len(found - resets) <= 1
    assert not any(cuts([episode], [0], 1_000) for episode in episodes)
