import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2]))


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def loaded(pump, monkeypatch):
    """The command gets the pump that is already compiled."""
    monkeypatch.setattr("aidif.cli.run.load_controller", lambda _: pump)
    return pump
