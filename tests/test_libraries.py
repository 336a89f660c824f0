"""Settings and systems other than the usual ones. `.ci/short_job.py` trains in 64-bit mode."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from aidif.cli import COMMANDS, main

ACT = "import aidif; c = aidif.load('halfcheetah'); c.reset(0); print(c.act([0.1] * 17).tolist())"


def test_jax_s_64_bit_mode_changes_no_action_and_stays_on(cheetah):
    script = f"{ACT}; import jax; assert jax.numpy.ones(1).dtype == 'float64'"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"JAX_ENABLE_X64": "1"}
    )
    cheetah.reset(0, forget_action=True)
    np.testing.assert_allclose(json.loads(printed), cheetah.act([0.1] * 17), atol=1e-5)


def test_bench_leaves_out_memory_where_there_is_no_resource_module(pump_file, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.setattr("aidif.study.speed.batched_decisions_per_second", lambda _: 1.0)
    main(["bench", str(pump_file), "--steps", "10", "--json"])
    printed = capsys.readouterr().out
    assert json.loads(printed)["latency_ms"][str(pump_file)]["p50"] > 0
    assert "memory" not in printed
    assert "NaN" not in printed


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_output_survives_a_pipe_that_is_not_utf_8(encoding, tmp_path, monkeypatch):
    def printed(*arguments):
        monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), encoding))
        main(arguments)
        pipe.seek(0)
        return pipe.read()

    assert all("Example" in printed(command, "--help") for command in COMMANDS)
    (log := tmp_path / "a.csv").write_text("t,λ\n0,3\n1,1\n2,4\n3,1\n", encoding="utf-8")
    assert r"\u03bb" in printed("inspect", str(log))
