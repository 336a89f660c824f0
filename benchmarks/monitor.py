"""A monitor's time for one step, and its rate on a whole log.

python benchmarks/monitor.py halfcheetah
"""

import sys
import time

import numpy as np

import aidif
from aidif.study.speed import readings, time_side_by_side

if __name__ == "__main__":
    monitor = aidif.load_monitor(sys.argv[1])
    action = np.zeros(len(monitor.action_names))
    update = {"update": lambda observation: monitor.update(observation, action)}
    print(
        f"one step: {time_side_by_side(update, readings(monitor, 3_000), 1)['update'].p50:.3f} ms"
    )
    for steps in (100_000, 1_000_000):
        arrays = {
            "observations": readings(monitor, steps + 1),
            "actions": np.tile(action, (steps, 1)),
        }
        logs = aidif.load_logs(arrays)
        began = time.perf_counter()
        monitor.scan(logs)
        rate = steps / (time.perf_counter() - began)
        print(f"{steps:,} steps: {rate:,.0f} a second, with compiling")
