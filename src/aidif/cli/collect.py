"""`aidif collect`."""

import shlex
from pathlib import Path

from aidif.sim import collect as collection
from aidif.sim.bodies import find_body
from aidif.sim.teachers import BUNDLED_TEACHERS


def collect(
    body: str,
    *,
    style: collection.Style = "varied",
    out: Path = Path("logs"),
    seed: int = 0,
    fraction: float = 1.0,
    sensor_noise: float = 0.0,
    action_delay: int = 0,
    teachers: Path | None = None,
) -> None:
    """Write the benchmark's logs, one HDF5 file per regime. Rerun it to resume.

    Example: `aidif collect halfcheetah --style varied --out logs/`

    Parameters
    ----------
    body
        halfcheetah, hopper, walker2d or ant.
    style
        paper has long episodes from rest; varied has short, noisy ones from all over.
    out
        The folder.
    seed
        Of the episodes.
    fraction
        Of the full amount, which is 2M transitions for halfcheetah.
    sensor_noise
        As a share of each channel's spread.
    action_delay
        In steps.
    teachers
        A folder that `aidif teachers` wrote, instead of the bundled ones.
    """
    recipe = collection.Recipe(style, seed, fraction, sensor_noise, action_delay)
    collection.collect(find_body(body), recipe, out, teachers or BUNDLED_TEACHERS)
    print(f"Next:\naidif train {shlex.quote(str(out / '*'))} --out model.aidif")
