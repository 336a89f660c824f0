"""Model size and training length, which follow the amount of data."""

from typing import NamedTuple

from aidif.config import TrainingConfig
from aidif.logs.episodes import Logs

_AMPLE = 2_000_000


def share_of_full_length(logs: Logs) -> float:
    """Training grows with the root of the data up to 2M transitions, and no further."""
    return min(logs.transitions / _AMPLE, 1) ** 0.5


class Budget(NamedTuple):
    width: int
    depth: int
    sensing: int
    discovery: int
    encoder: int
    dynamics: int
    second_opinion: int
    improvement: int
    distillation: int

    @staticmethod
    def for_logs(logs: Logs, config: TrainingConfig) -> "Budget":
        share = share_of_full_length(logs)

        def steps(fewest: int, most: int) -> int:
            return max(round(config.effort * max(fewest, share * most)), 1)

        def main(fewest: int, most: int) -> int:
            return config.steps or steps(fewest, most)

        width, depth = (192, 6) if logs.transitions > 100_000 else (96, 4)
        return Budget(
            config.width or width,
            depth,
            sensing=steps(1_500, 2_000),
            discovery=steps(3_000, 8_000),
            encoder=steps(1_000, 4_000),
            dynamics=main(8_000, 24_000),
            second_opinion=steps(3_000, 4_000),
            improvement=main(5_000, 9_000),
            distillation=main(4_000, 6_000),
        )
