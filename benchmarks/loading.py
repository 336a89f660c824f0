"""Time and peak memory of `load_logs` on generated files, at the usual size and at ten times it.

python benchmarks/loading.py
"""

import multiprocessing
import tempfile
import time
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


def load(path: Path, rows: int) -> None:
    began = time.perf_counter()
    aidif.load_logs(path)
    seconds = time.perf_counter() - began
    print(f"{rows:>11,} rows of {path.suffix}: {seconds:.2f} s, {peak_memory_mb():,.0f} MB")


if __name__ == "__main__":
    for suffix, rows in (
        (".hdf5", 2 * 10**6),
        (".hdf5", 2 * 10**7),
        (".csv", 10**6),
        (".csv", 10**7),
    ):
        with tempfile.TemporaryDirectory() as folder:
            for task in (write, load):
                process = multiprocessing.Process(
                    target=task, args=(Path(folder) / f"log{suffix}", rows)
                )
                process.start()
                process.join()
