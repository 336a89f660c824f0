"""A model against its body's told teachers, under each shift, without the survival bonus.

python benchmarks/bodies.py hopper hopper.aidif

The last two columns are their failures: episodes that fell or ended stuck.
"""

import sys
from functools import partial

import aidif
from aidif.sim.bodies import BODIES, PROTOCOL_STEPS
from aidif.sim.shifted import make_env
from aidif.sim.teachers import load_teachers
from aidif.study.references import Teacher, Told


def main(name: str, model: str) -> None:
    body, controller = BODIES[name], aidif.load(model)
    teachers = {regime: Teacher(policy) for regime, policy in load_teachers(body).items()}
    for regime in list(body.regimes)[1:]:
        schedule = {100: regime, 200: "nominal"}
        env = partial(make_env, body, schedule, healthy_reward=0)
        ours, told = (
            aidif.evaluate(c, env, steps=PROTOCOL_STEPS)
            for c in (controller, Told(teachers, schedule))
        )
        print(
            f"| {name} | {regime} | {ours.total} | {told.total} | "
            f"{ours.total.mean / told.total.mean:.2f} | "
            f"{ours.failures:.0%} | {told.failures:.0%} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
