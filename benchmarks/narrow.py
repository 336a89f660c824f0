"""The paper's result on logs from other teachers than the bundled ones.

python benchmarks/narrow.py FOLDER [--seed 1] [--three] [--style paper] [--unlabelled]
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import cyclopts

import aidif
from aidif.sim.bodies import HALFCHEETAH, PROTOCOL_STEPS
from aidif.sim.collect import Recipe, Style, collect
from aidif.sim.shifted import make_env
from aidif.sim.teachers import load_teachers, train_teachers
from aidif.study.experiments import MPPI
from aidif.study.references import ActorAlone, Mppi, Teacher, Told

THREE = ("nominal", "gravity", "friction")


def main(
    folder: Path,
    *,
    seed: int = 1,
    three: bool = False,
    style: Style = "paper",
    unlabelled: bool = False,
    episodes: int = 300,
) -> None:
    """Train teachers, log them, train on those logs with defaults, and run the protocol.

    Parameters
    ----------
    folder
        Keeps the teachers, the logs and the model. What is there is not made again.
    seed
        Of the teachers.
    three
        Log only nominal, gravity and friction, for 250,000 steps each.
    """
    body = HALFCHEETAH
    if three:
        regimes = {name: replace(body.regimes[name], transitions=250_000) for name in THREE}
        body = replace(body, regimes=regimes)
    folder /= f"teachers-{seed}{'-three' * three}"
    train_teachers(body, folder, seed)
    paths = collect(body, Recipe(style), folder / style, folder)
    if not (file := folder / f"{style}{'-unlabelled' * unlabelled}.aidif").exists():
        logs = aidif.load_logs(list(paths.values()) if unlabelled else paths)
        aidif.train(logs, force=True).save(file)
    controller, schedule = aidif.load(file), {100: "gravity", 200: "nominal"}
    teachers = {name: Teacher(policy) for name, policy in load_teachers(body, folder).items()}
    for name, rival in {
        "AIDIF": controller,
        "Without adaptation": aidif.load(file, belief=aidif.BeliefConfig(adapt=False)),
        "Actor alone": ActorAlone(controller.model),
        "MPPI": Mppi(controller.model, planner=MPPI),
        "Told teachers": Told(teachers, schedule),
    }.items():
        env = partial(make_env, body, schedule)
        result = aidif.evaluate(rival, env, episodes, steps=PROTOCOL_STEPS)
        print(f"| {name} | {result.total} | {result.failures:.0%} | {result.nose_landings:.0%} |")


if __name__ == "__main__":
    cyclopts.run(main)
