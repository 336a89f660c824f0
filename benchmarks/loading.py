"""Time and peak memory of `load_logs` on generated files, at the usual size and at ten times it.

python benchmarks/loading.py

A virtual machine is slow to hand out memory that has lain idle, and that can outweigh the work.
So each size is timed in both states: cold, after a pause, and warm, as the best of several repeats.
"""

import os
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import polars as pl

import aidif
from aidif.study.speed import peak_memory_mb

PAUSE, REPEATS = 35, 6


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


def measure(path: Path) -> str:
    os.sync()
    time.sleep(PAUSE)
    cold, *warm = timeit.repeat(lambda: aidif.load_logs(path), number=1, repeat=1 + REPEATS)
    return f"{cold:.2f} | {min(warm):.3f} | {peak_memory_mb():,.0f}"


if __name__ == "__main__":
    for name, usual in (("log.hdf5", 2_000_000), ("log.csv", 1_000_000)):
        for rows in (usual, 10 * usual):
            with (
                tempfile.TemporaryDirectory() as folder,
                ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh,
            ):
                fresh.submit(write, path := Path(folder) / name, rows).result()
                print(
                    f"| {rows:,} rows of {path.suffix} | {fresh.submit(measure, path).result()} |"
                )
