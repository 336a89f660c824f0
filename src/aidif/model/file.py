"""The model file: one safetensors file with a versioned JSON header."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import pydantic
from pydantic import Field

from aidif._util.files import BUNDLED, PathLike
from aidif._util.forks import claim_process
from aidif._util.numerics import on_cpu
from aidif._util.tensors import Tree, fill_tree, read_tensors, save_tree
from aidif.config import BeliefConfig, PlannerConfig, explain, settings
from aidif.data.machine import Machine
from aidif.errors import AidifError
from aidif.model.amendments import Amendments
from aidif.model.guard import Guard
from aidif.model.regulator import Regulator, RegulatorSkills, new_regulator_skills
from aidif.model.skills import Model, Skills, new_skills
from aidif.model.verdict import UNJUDGED, Verdict
from aidif.model.world import Architecture, World, new_world
from aidif.planning.goals.terms import Cost, CostFunction, Goal, Term, check_cost_function
from aidif.planning.limits import Limits

FORMAT_VERSION = 4
"""Earlier versions lack fields of the header, whose defaults serve them."""
_OLD_LEEWAY = 1.35
"""Up to format 3, a controller multiplied its file's limit for `unknown` by this as it ran."""


@settings
class Header:
    format_version: int
    machine: Machine
    architecture: Architecture
    belief: BeliefConfig
    planner: PlannerConfig | None = None
    goal: tuple[Term, ...] = ()
    """Empty for a monitor."""
    rate_limited: bool = False
    levels: Annotated[int, Field(ge=0, le=64)] = 0
    """The most values of an action that takes only a few."""
    reward_aims: Annotated[int, Field(ge=0, le=64)] = 0
    guarded: bool = False
    verdict: Verdict = UNJUDGED
    amendments: Amendments | None = None


_HEADER = pydantic.TypeAdapter(Header)


def write_model(
    path: PathLike,
    world: World,
    belief: BeliefConfig,
    skills: Skills | RegulatorSkills | None = None,
    planner: PlannerConfig | None = None,
    verdict: Verdict = UNJUDGED,
    amendments: Amendments | None = None,
    overwrite: bool = False,
) -> None:
    header = Header(
        FORMAT_VERSION,
        world.machine,
        world.architecture,
        belief,
        planner,
        skills.preference.goal.terms if skills else (),
        skills is not None and skills.limits.rate is not None,
        0 if skills is None or skills.limits.levels is None else len(skills.limits.levels),
        len(skills.preference.reward_centres) if isinstance(skills, RegulatorSkills) else 0,
        skills is not None and skills.guard is not None,
        verdict,
        amendments,
    )
    tree = {"world": world, "skills": skills}
    save_tree(tree, path, _HEADER.dump_json(header).decode(), overwrite)


class ModelFile:
    """An opened file, or the bundled model of that name."""

    def __init__(self, path: PathLike) -> None:
        claim_process()
        self.path = path
        text, self._arrays = read_tensors(_locate(path))
        self.header = _read_header(text, path)

    @on_cpu()
    def world(self) -> World:
        like = eqx.filter_eval_shape(
            new_world, self.header.machine, self.header.architecture, jax.random.key(0)
        )
        world = fill_tree({"world": like}, self._arrays)["world"]
        if self.header.format_version > 3 or not self.header.goal:
            return world
        limit = _OLD_LEEWAY * self._arrays["world.calibration.most_strain"]
        return eqx.tree_at(lambda w: w.calibration.most_strain, world, jnp.asarray(limit))

    @on_cpu()
    def model(self, cost: CostFunction | None = None) -> Model | Regulator:
        world, goal = self.world(), Goal(self.header.goal, cost)
        if goal.has(Cost) and cost is None:
            raise AidifError(
                f"{self.path} was trained with a cost function, and files hold no code; "
                "pass it again: aidif.load(path, cost=function)"
            )
        if cost is not None:
            if not goal.has(Cost):
                raise AidifError(f"{self.path} was trained without a cost function; drop cost=")
            check_cost_function(cost, world.scaling.outputs, world.scaling.actions)
        header, row = self.header, jnp.zeros(world.scaling.actions)
        levels = jnp.zeros((header.levels, len(row))) if header.levels else None
        limits = Limits(row, row, row if header.rate_limited else None, levels)
        if world.architecture.dynamics == "linear":
            return Regulator(
                world, self._skills(new_regulator_skills, world, goal, limits, header.reward_aims)
            )
        return Model(world, self._skills(new_skills, world, goal, limits, jax.random.key(0)))

    def _skills(self, make: Callable[..., Tree], *arguments: Any) -> Tree:
        like, machine = eqx.filter_eval_shape(make, *arguments), self.header.machine
        if self.header.guarded:
            guard = Guard.blank(len(machine.reading_names), len(machine.action_names))
            like = replace(like, guard=guard)
        return fill_tree({"skills": like}, self._arrays)["skills"]


def _locate(path: PathLike) -> Path:
    bundled = {file.stem: file for file in BUNDLED.glob("*.aidif")}
    if Path(path).is_file():
        return Path(path)
    if os.fspath(path) in bundled:
        return bundled[os.fspath(path)]
    raise AidifError(f"there is no model file {path}; the bundled models are: {', '.join(bundled)}")


def _read_header(text: str, path: PathLike) -> Header:
    try:
        version = int(json.loads(text)["format_version"])
    except (ValueError, TypeError, KeyError):
        raise AidifError(f"{path} is not a model file") from None
    if version > FORMAT_VERSION:
        raise AidifError(
            f"{path} comes from a newer AIDIF (format {version}; this one reads up to "
            f"{FORMAT_VERSION}); upgrade aidif to open it"
        )
    try:
        return _HEADER.validate_json(text)
    except pydantic.ValidationError as error:
        raise AidifError(f"{path} is damaged: {explain(error)}") from None
