"""Time and peak memory of `load_logs` on generated files, at the usual size and at ten times it.

python benchmarks/loading.py

Each figure is the best of three fresh processes: a virtual machine is slow to hand out new memory.
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import polars as pl

import aidif
from aidif.study.speed import peak_memory_mb


def write(path: Path, rows: int) -> None:
    """HalfCheetah's 17 + 6 channels in HDF5, or a time and 11 channels in CSV."""
    values = np.random.default_rng(0).random(
        (rows + 1, 17 if path.suffix == ".hdf5" else 11), np.float32
    )
    if path.suffix == ".csv":
        pl.DataFrame(values).with_columns(t=np.arange(rows + 1) / 100).write_csv(path)
        return
    with h5py.File(path, "w") as file:
        file.update(observations=values[:-1], next_observations=values[1:], actions=values[1:, :6])
        file.update(rewards=values[1:, 0], timeouts=np.arange(rows) % 1_000 == 999)


def load(path: Path) -> tuple[float, float]:
    began = time.perf_counter()
    aidif.load_logs(path)
    return time.perf_counter() - began, peak_memory_mb()


if __name__ == "__main__":
    for name, usual in (("log.hdf5", 2_000_000), ("log.csv", 1_000_000)):
        for rows in (usual, 10 * usual):
            with (
                tempfile.TemporaryDirectory() as folder,
                ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh,
            ):
                fresh.submit(write, path := Path(folder) / name, rows).result()
                seconds, megabytes = min(fresh.map(load, [path] * 3))
            print(f"{rows:>11,} rows of {path.suffix}: {seconds:.2f} s, {megabytes:,.0f} MB")
