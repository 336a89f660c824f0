"""CPU time and peak memory of `load_logs` on generated files, at one size and at ten times it.

python benchmarks/loading.py [KIND ...]

Each file is loaded twice in a fresh process. The system's share of the time is given apart, since
a virtual machine is slow to hand out memory that has lain idle.
"""

import gzip
import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import polars as pl
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from aidif import load_logs
from aidif.study.speed import peak_memory_mb


def noise(*shape: int) -> np.ndarray:
    """As large as a plant's readings, so that the search for outliers has to run."""
    return 2_000 * np.random.default_rng(0).random(shape, np.float32)


def stamps(seconds: np.ndarray) -> pl.Series:
    return pl.Series("time", np.datetime64("2024-01-01", "ms") + 1_000 * seconds)


def hdf5(path: Path, rows: int) -> None:
    """HalfCheetah's 17 + 6 channels."""
    values = noise(rows + 1, 17)
    with h5py.File(path, "w") as file:
        file.update(observations=values[:-1], next_observations=values[1:], actions=values[1:, :6])
        file.update(rewards=values[1:, 0], timeouts=np.arange(rows) % 1_000 == 999)


def csv(path: Path, rows: int) -> None:
    pl.DataFrame(noise(rows, 11)).with_columns(t=np.arange(rows) / 100).write_csv(path)


def european(path: Path, rows: int) -> None:
    table = pl.DataFrame(noise(rows, 11)).with_columns(stamps(np.arange(rows)))
    table.write_csv(path, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M:%S")


def gzipped(path: Path, rows: int) -> None:
    csv(plain := path.with_suffix(""), rows)
    with plain.open("rb") as source, gzip.open(path, "wb", compresslevel=1) as packed:
        shutil.copyfileobj(source, packed)


def long_form(path: Path, rows: int) -> None:
    tags = pl.Series([f"tag_{index}" for index in range(10)]).gather(np.arange(rows) % 10)
    pl.DataFrame(
        {"time": stamps(np.arange(rows) // 10), "tag": tags, "value": noise(rows)}
    ).write_csv(path)


def bag(path: Path, messages: int) -> None:
    """Two topics of three fields each."""
    store, kind = get_typestore(Stores.LATEST), "geometry_msgs/msg/Vector3"
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        topics = [writer.add_connection(name, kind, typestore=store) for name in ("/a", "/b")]
        for index, values in enumerate(noise(messages, 3)):
            data = store.serialize_cdr(store.types[kind](*values.tolist()), kind)
            writer.write(topics[index % 2], 5_000_000 * index, data)


KINDS = {
    "hdf5": (hdf5, "log.hdf5", 2_000_000),
    "csv": (csv, "log.csv", 1_000_000),
    "european": (european, "log.csv", 1_000_000),
    "gzipped": (gzipped, "log.csv.gz", 1_000_000),
    "long": (long_form, "log.csv", 1_000_000),
    "bag": (bag, "log", 1_000_000),
}


def measure(path: Path) -> str:
    times = []
    for _ in range(2):
        start = os.times()
        load_logs(path)
        times.append(np.subtract(os.times(), start)[:2])
    user, system = min(times, key=sum)
    return f"{user:.2f} | {system:.2f} | {sum(times[0]):.2f} | {peak_memory_mb():,.0f}"


if __name__ == "__main__":
    print("| File | User (s) | System (s) | First load (s) | Peak memory (MB) |")
    for kind in sys.argv[1:] or KINDS:
        write, name, usual = KINDS[kind]
        for rows in (usual, 10 * usual):
            with (
                tempfile.TemporaryDirectory() as folder,
                ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh,
            ):
                fresh.submit(write, path := Path(folder) / name, rows).result()
                print(f"| {kind}, {rows:,} | {fresh.submit(measure, path).result()} |", flush=True)
