"""`aidif evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from aidif._util.files import check_writable
from aidif.cli.environments import EnvOptions
from aidif.cli.output import note, show_json, show_table
from aidif.config import BeliefConfig, PlannerConfig
from aidif.pages.scores import scores_table
from aidif.pages.video import check_video_path, write_video
from aidif.runtime.controller import Controller
from aidif.runtime.loading import load_controller
from aidif.sim import evaluation


def evaluate(
    model: str,
    *,
    episodes: int = 100,
    seed: int = evaluation.FIRST_SEED,
    preset: str | None = None,
    record: Path | None = None,
    video: Path | None = None,
    overwrite: bool = False,
    json: bool = False,
    where: EnvOptions | None = None,
    belief: Annotated[BeliefConfig | None, Parameter(group="Belief")] = None,
    planner: Annotated[PlannerConfig | None, Parameter(group="Planner")] = None,
) -> None:
    """Run a controller in a simulator: returns, failures, delay, false alarms and latency.

    Example: `aidif evaluate halfcheetah --env HalfCheetah-v5 --switch 100:gravity=5`

    Parameters
    ----------
    model
        A model file, or halfcheetah.
    episodes
        How many to run.
    seed
        Of the first episode.
    preset
        default, or paper. Any --belief or --planner option replaces that half of it.
    record
        Write the episodes to this HDF5 file, for `aidif train --from`.
    video
        Draw one episode to this GIF or WebP file, beside a run with the belief frozen.
    overwrite
        Replace those files.
    json
        Print JSON.
    """
    if record:
        check_writable(record, overwrite)
    if video:
        check_video_path(video, overwrite)
    controller = load_controller(model, preset=preset, belief=belief, planner=planner)
    make_env, steps = (where or EnvOptions()).resolve(controller)
    result = evaluation.evaluate(
        controller, make_env, episodes, steps=steps, seed=seed, progress=True
    )
    if json:
        show_json(result.summary())
    else:
        show_table(scores_table({f"{episodes} episodes": result}))
    if record:
        result.save_logs(record, overwrite)
        note(f"Wrote {record}")
    if video:
        usual = controller.regime_names[controller.world.calibration.shares.argmax()]
        still = replace(controller.belief_config, frozen=usual)
        frozen = Controller(controller.model, still, controller.planner_config)
        write_video(
            {"Belief frozen": frozen, "AIDIF": controller}, make_env, steps, seed, video, overwrite
        )
        note(f"Wrote {video}")
