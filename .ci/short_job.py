"""Use each library that AIDIF depends on once, from a log to an exported controller."""

import contextlib
import os
import pkgutil
import tempfile
from importlib import import_module

import numpy as np
import onnxruntime
import polars as pl
import scipy.io

import aidif
from aidif.cli import main
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.shifted import make_env
from aidif.study.toy import GAINS, Leak, random_log


def run(command: str) -> None:
    print(f"aidif {command}", flush=True)
    main(command.split())


def job() -> None:
    for module in pkgutil.walk_packages(aidif.__path__, "aidif."):
        import_module(module.name)
    for extra in ("asyncua", "distributed", "pyulog", "rosbags.highlevel"):
        import_module(extra)

    for seed, regime in enumerate(GAINS):
        aidif.save_logs(aidif.load_logs(random_log(regime, 1_500, seed)), f"{regime}.hdf5")
    columns = {"t": np.arange(40) / 10, "y": np.sin(np.arange(40))}
    pl.DataFrame(columns).write_csv("a.csv", separator=";", decimal_comma=True)
    pl.DataFrame(columns).write_parquet("a.parquet")
    scipy.io.savemat("a.mat", columns)
    assert aidif.load_logs(["a.csv", "a.parquet", "a.mat"]).transitions == 3 * 39

    run("inspect strong.hdf5")
    controller = aidif.train(
        aidif.load_logs({regime: f"{regime}.hdf5" for regime in GAINS}),
        aidif.target(0, 1.0),
        config=aidif.TrainingConfig(effort=0.1, dynamics="linear"),
        workspace="work",
        card="card.html",
    )
    controller.save("pump.aidif")
    result = aidif.evaluate(controller, lambda: Leak({0: "strong"}), 1)
    assert abs(result.trials[0].observations[-1][0] - 1) < 0.3, result
    run("export pump.aidif --out pump.onnx")
    onnxruntime.InferenceSession("pump.onnx")
    cheetah = make_env(HALFCHEETAH, {0: "short_legs"})
    cheetah.reset()
    assert cheetah.step(np.zeros(6))[4]["regime"] == "short_legs"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["AIDIF_CACHE"] = folder
        job()
