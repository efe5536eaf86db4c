"""What can be checked before a run starts: every parameter, and how they fit together."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, get_args

import pandas as pd
from pydantic import Field

from emovote.core import tables
from emovote.core.params import Params, Settings, validate
from emovote.data import source
from emovote.data.own.reading import read_table
from emovote.data.split import SplitSettings
from emovote.ensemble import outputs
from emovote.ensemble.roster import Name, Roster, member_names
from emovote.ensemble.stacking.fitting import StackingSettings
from emovote.ensemble.stacking.interface import StackerName, stacker_module
from emovote.ensemble.vote_fitting import VoteSettings
from emovote.exporting.gather import ExportSettings
from emovote.members.contract.member import MemberSettings, kind_names, made_with, member_type
from emovote.members.contract.stored import base_model
from emovote.pipeline.checks.costs import estimate
from emovote.pipeline.checks.openmp import require_openmp
from emovote.pipeline.checks.shelf import SHELF
from emovote.pipeline.checks.students import check_students
from emovote.prompting.account import Limits, Price
from emovote.runtime.cluster import scheduler
from emovote.runtime.errors import EmovoteError
from emovote.runtime.messages import did_you_mean
from emovote.student.settings import StudentSettings


class Sections(Settings):
    seed: int = Field(ge=0, lt=2**31)
    data: source.DataSettings
    split: SplitSettings
    run: Roster
    profiles: dict[Name, Roster]
    models: dict[Name, dict[Name, dict[str, Any]]]
    students: dict[Name, StudentSettings]
    prices: list[Price]
    limits: dict[Name, Limits]
    stackers: dict[Name, dict[str, Any]]
    votes: dict[Name, VoteSettings]
    export: ExportSettings


def check_params(params: Params) -> Sections:
    sections = validate(params.tree, Sections)
    for kind in sections.models:
        if kind not in kind_names():
            raise EmovoteError(f"params.yaml has models.{kind}, which is no kind of member.")
    # Only the kinds that run, since the others' files may take seconds to import torch.
    catalogue = {
        kind: {
            name: params.get(f"models.{kind}.{name}", member_type(kind).settings_type)
            for name in entries
        }
        for kind, entries in sections.models.items()
        if sections.run.members.get(kind)
    }
    _check_stacker_recipes(params, sections)
    _check_roster(sections)
    require_openmp(list(sections.run.stackers))
    for name in sections.limits:
        _require(name, sections.models.get("prompted", {}), "limits", "member")

    members = {
        name: catalogue[kind][name]
        for kind, names in sections.run.members.items()
        for name in names
    }
    present, languages = _languages(sections.data, any(s.languages for s in members.values()))
    unserved = set(languages)
    for name, settings in members.items():
        source.require_languages(settings.languages, present, f"the member {name}")
        served = set(settings.served(languages))
        unserved -= served
        if not served:
            raise EmovoteError(
                f"the member {name} serves none of data.languages. Take it out of run.members."
            )
        if settings.folds > sections.split.folds:
            raise EmovoteError(
                f"the member {name} runs {settings.folds} folds, "
                f"but split.folds is {sections.split.folds}."
            )
        if not settings.scores_out_of_fold and sections.run.stackers:
            raise EmovoteError(
                f"the member {name} stops on dev, so it has no out-of-fold scores for stackers. "
                "Set its stop_on to fold, or run.stackers to []."
            )
    if unserved:
        raise EmovoteError(
            f"no member in run.members serves {', '.join(sorted(unserved))}. "
            "Add one that does, or narrow data.languages."
        )
    check_students(params, sections.run, sections.students, languages)

    # Anyone can tune the ensemble on pulled scores, with no key, GPU or base model.
    to_run = {name: s for name, s in members.items() if not _has_stored_scores(name, s, params)}
    prompted = [name for name in sections.run.members.get("prompted", []) if name in to_run]
    if any(base_model(s.model_dump()) for s in to_run.values()) and not scheduler():
        from emovote.pipeline.checks.gpu import require_usable_gpu  # it imports torch

        require_usable_gpu()
    _check_all(to_run[name].check_resources for name in prompted)
    _check_all(own.require_under_cap for own in estimate(params, prompted))
    _check_all(s.check_resources for name, s in to_run.items() if name not in prompted)
    return sections


def _languages(data: source.DataSettings, needed: bool) -> tuple[set[str], set[str]]:
    """Those of the source, and those of the run. A table is read only if they are `needed`."""
    folder = source.source_folder(data.source)
    if not data.table:
        listing = source.list_files(folder)
        chosen = source.select_files(data, listing)
        return {file.language for file in listing}, {file.language for file in chosen}
    present = {data.table.default_language, *(data.languages or [])}
    if needed and (data.table.language or data.table.find_english):
        present = set(read_table(folder, data.table)[0]["language"])
    return present, set(source.require_languages(data.languages, present, "data.languages"))


def _check_all(checks: Iterable[Callable[[], None]]) -> None:
    """Name every missing key or model at once."""
    problems = []
    for check in checks:
        try:
            check()
        except EmovoteError as error:
            problems.append(str(error))
    if problems:
        raise EmovoteError("\n  ".join(dict.fromkeys(problems)))


def _check_stacker_recipes(params: Params, sections: Sections) -> None:
    known: dict[str, type[Settings]] = {"shared": StackingSettings}
    known |= {name: stacker_module(name).StackerSettings for name in get_args(StackerName)}
    for recipe, parts in sections.stackers.items():
        for part in parts:
            _require(part, known, f"stackers.{recipe}", "stacker")
            params.get(f"stackers.{recipe}.{part}", known[part])


def _check_roster(sections: Sections) -> None:
    run = sections.run
    for kind, names in run.members.items():
        _require(kind, sections.models, "run.members", "kind of member")
        for name in names:
            _require(name, sections.models[kind], f"run.members.{kind}", "model")
    for name in run.students:
        _require(name, sections.students, "run.students", "student")
    _require(run.vote_recipe, sections.votes, "run.vote_recipe", "recipe")
    _require(run.stacker_recipe, sections.stackers, "run.stacker_recipe", "recipe")
    for part in ["shared", *run.stackers]:
        if part not in sections.stackers[run.stacker_recipe]:
            raise EmovoteError(f"params.yaml has no stackers.{run.stacker_recipe}.{part}.")
    systems = [*member_names(run.members), *run.stackers, *run.students, outputs.VOTE]
    for name, count in Counter(systems).items():
        if count > 1:
            raise EmovoteError(f"`run` has {count} systems named {name}. Each needs its own name.")


def _require(name: str, known: dict[str, Any], where: str, what: str) -> None:
    if name not in known:
        hint = did_you_mean(name, list(known))
        raise EmovoteError(f"in params.yaml, {where} has the unknown {what} {name!r}.{hint}")


def _has_stored_scores(name: str, settings: MemberSettings, params: Params) -> bool:
    return any(
        pd.read_parquet(folder / "train.parquet", columns=[]).attrs.get("made_with")
        == made_with(params, settings)
        for folder in (tables.MEMBER_SCORES / name, SHELF / tables.MEMBER_SCORES / name)
        if (folder / "train.parquet").exists() and (folder / "test.parquet").exists()
    )
