import pytest

import aidif
from aidif.data.journal import journal_headings
from aidif.data.machine import Machine

MACHINE = Machine(("temp", "q"), ("heater", "q"), (), 10, (("temp", "°C"),), ("inlet",))


@pytest.fixture
def journal(tmp_path):
    lines = [",".join(journal_headings(MACHINE, ["temp"]))]
    for row in range(20):
        quality = "bad" if row == 12 else "good"
        lines.append(f"{10 * row},engaged,{row % 7},{row % 3},20,{quality},{row % 5},1,46,2,1,0,a,")
    (path := tmp_path / "run.csv").write_text("\n".join(lines), "utf-8")
    return path


def test_the_log_of_a_run_fits_its_model_without_options(journal):
    MACHINE.check_logs(logs := aidif.load_logs(journal))
    assert logs.set_points == {"temp": "target.temp"} and logs.units["temp"] == "°C"
    assert [len(episode) for episode in logs.episodes] == [11, 6]
    assert logs.episodes[1].actions[0].tolist() == [3, 1]


def test_its_channels_are_chosen_by_their_plain_names(journal):
    logs = aidif.load_logs(journal, observations="temp", actions="heater")
    assert (logs.observation_names, logs.action_names) == (("temp",), ("heater",))
