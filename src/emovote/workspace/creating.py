"""`emovote init`: a git and DVC repository with its own copy of the pipeline and the code."""

import copy
import os
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from emovote.core.languages import NO_LANGUAGE, language_code
from emovote.core.params import validate
from emovote.core.tables import CROSS_LINGUAL, facts_of
from emovote.data import source
from emovote.data.fetch import fetch
from emovote.data.own.copying import copy_data, in_task_layout
from emovote.data.own.detecting import table_language
from emovote.data.own.guess import Hints, guess_table
from emovote.data.own.layout import TableSettings
from emovote.data.split import Splits, SplitSettings, make_splits
from emovote.members.contract.stored import START
from emovote.runtime.errors import EmovoteError, require_for_training
from emovote.runtime.messages import did_you_mean
from emovote.workspace import rosters
from emovote.workspace.own_data import OWN, describe, refuse_table_options
from emovote.workspace.template import TEMPLATE, copy_template, write_yaml
from emovote.workspace.tools import dvc, git

BUNDLED_SOURCES = ("semeval", "sample")
PAPERS_PROFILES = ("paper", "bert")  # how their names start. Those papers have no Track C.


def init_workspace(
    folder: Path,
    profile: str,
    languages: list[str] | None,
    tracks: list[str] | None,
    data: str,
    hints: Hints,
    start_from: Path | None = None,
) -> None:
    require_for_training("dvc")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise EmovoteError(f"{folder} already exists and is not an empty folder. Choose a new one.")
    if not shutil.which("git"):
        raise EmovoteError("git is not installed, and a workspace is a git repository.")
    if languages == []:
        raise EmovoteError("--languages is empty. Give codes such as eng,deu.")
    params = _with_profile(profile)

    with tempfile.TemporaryDirectory() as scratch:
        bundled = data in BUNDLED_SOURCES
        origin = TEMPLATE / source.SOURCES / data if bundled else Path(scratch, OWN.name)
        if not bundled:
            copy_data(data, origin, TEMPLATE / source.SOURCES / "semeval")
        if in_task_layout(origin):
            refuse_table_options(hints.stated)
            chosen, present = _choose_task_data(origin, languages, tracks, profile)
            train = _task_rows(origin, chosen, params) if start_from else None
        else:
            chosen, train = _choose_table(origin, languages, tracks, hints, params)
            present = set(train["language"])
        tracked = {} if bundled else {OWN: origin}
        cross_validated = train is not None and facts_of(train).cross_validated
        if few := cross_validated and profile in ("cpu", "large"):
            rosters.for_few_rows(params)
        if cross_validated:
            rosters.without_students(params)
        if start_from and train is not None:
            from emovote.workspace.starting import copy_start  # it imports torch

            tracked[START] = Path(scratch, "start")
            rosters.from_start(params, copy_start(start_from, tracked[START]), train)
        elif few:
            print("With so few rows, no encoder is tuned. `--start-from MODEL` scores far higher.")
        _drop_idle_members(params, present)
        written = chosen.model_dump(exclude_none=True) | {"languages": chosen.languages or "all"}
        params["data"].update(_with_short_lists(written))

        existed = folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            _fill(folder, params, tracked)
        except BaseException:
            # The folder was empty, so all that is in it is ours.
            for path in list(folder.iterdir()) if existed else [folder]:
                (shutil.rmtree if path.is_dir() else os.remove)(path)
            raise


def _choose_task_data(
    origin: Path, languages: list[str] | None, tracks: list[str] | None, profile: str
) -> tuple[source.DataSettings, set[str]]:
    """The `data` section, and the languages that it gives."""
    listing = source.list_files(origin)
    known = {file.language for file in listing}
    languages = languages and source.require_languages(languages, known, "--languages")
    present = {file.track for file in listing if not languages or file.language in languages}
    trained = [track for track in tracks or sorted(present) if track != CROSS_LINGUAL]
    if not present.issuperset(trained):
        raise EmovoteError(f"--tracks: these languages have data for {present.pop()} only.")
    asked = CROSS_LINGUAL in (tracks or [])
    if asked and not source.cross_lingual_files(origin):
        raise EmovoteError("--tracks: this data has no Track C, such as track_c/test/zul.csv.")
    by_default = not (tracks or languages or profile.startswith(PAPERS_PROFILES))
    data = source.DataSettings(
        source=origin.name,
        languages=languages,
        tracks=trained,  # type: ignore[arg-type]
        cross_lingual=asked or by_default,
    )
    return data, {file.language for file in source.select_files(data, listing)}


def _task_rows(origin: Path, data: source.DataSettings, params: dict) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        files = source.select_files(data, source.list_files(origin))
        fetch({str(file): where for file, where in files.items()}, Path(scratch, "raw"))
        return make_splits(Path(scratch, "raw"), SplitSettings(**params["split"]), data).train


def _choose_table(
    origin: Path, languages: list[str] | None, tracks: list[str] | None, hints: Hints, params: dict
) -> tuple[source.DataSettings, pd.DataFrame]:
    """The `data` section, and the training rows."""
    table = guess_table(origin, hints)
    if any(
        params["models"]["bert"][n]["stop_on"] == "dev" for n in params["run"]["members"]["bert"]
    ):
        params["split"]["cross_validate_below"] = 0  # such a member needs a dev split of its own
    codes = languages and [language_code(name) or NO_LANGUAGE for name in languages]
    if codes and not table.language:  # there is nothing to select, so it names the language
        if len(codes) > 1:
            raise EmovoteError("the table has no language column, so --languages takes one code.")
        table, codes = table.model_copy(update={"default_language": codes[0]}), None
    present = ["a", "b"] if table.intensities else ["a"]
    if CROSS_LINGUAL in (tracks or []):
        raise EmovoteError("--tracks: Track C needs data in the task's layout.")
    if not set(present).issuperset(tracks or []):
        raise EmovoteError("--tracks: Track B needs intensities, and these labels are yes or no.")
    chosen = {"source": OWN.name, "languages": codes, "tracks": tracks or present}

    def split(table: TableSettings) -> Splits:
        data = validate(chosen | {"table": table}, source.DataSettings)
        return make_splits(origin, SplitSettings(**params["split"]), data)

    splits = split(table)
    table = table.model_copy(update={"one_label": splits.findings.one_label})
    if not (table.language or languages):
        table = _with_detected_language(table, splits)
        renamed = replace(splits, train=splits.train.assign(language=table.default_language))
        splits = split(table) if table.find_english else renamed
    print(describe(table, splits))
    print("If any of that is wrong, correct data.table in params.yaml.")
    return validate(chosen | {"table": table}, source.DataSettings), splits.train


def _with_detected_language(table: TableSettings, splits: Splits) -> TableSettings:
    texts = pd.concat(rows["text"] for rows in (splits.train, splits.dev, splits.test))
    language, mixed = table_language(texts)
    found = "no one language that can be named" if language == NO_LANGUAGE else language
    if mixed:
        found = f"English (see find_english), and for the rest in {found}"
    print(f"No column gives the language. The texts seem to be in {found}. See --languages.")
    return table.model_copy(update={"default_language": language, "find_english": mixed})


def _drop_idle_members(params: dict, languages: set[str]) -> None:
    """Those that serve none of the languages."""
    for_others = {
        (kind, name): entry["languages"]
        for kind, entries in params["models"].items()
        for name, entry in entries.items()
        if entry["languages"] != "all" and languages.isdisjoint(entry["languages"])
    }
    for kind, name in rosters.drop_idle(params["run"], for_others):
        print(f"Leaving out the member {name}: it is for {', '.join(for_others[kind, name])}.")
    for profile in params["profiles"].values():
        rosters.drop_idle(profile, for_others)


def _fill(folder: Path, params: dict, tracked: dict[Path, Path]) -> None:
    """`tracked` are the folders for DVC to hold, by their place in the workspace."""
    copy_template(folder, submits="table" not in params["data"])
    write_yaml(params, folder / "params.yaml")
    git(folder, "init", "--quiet")
    for place, origin in tracked.items():
        shutil.move(origin, folder / place)
    if tracked:  # git should not hold data, and temporary runs lack untracked files
        dvc(folder, "add", *map(str, tracked))
    _commit(folder)


def _with_profile(profile: str) -> dict:
    params: dict = YAML().load(TEMPLATE / "params.yaml")  # ruamel keeps the comments
    if profile not in params["profiles"]:
        hint = did_you_mean(profile, list(params["profiles"]))
        raise EmovoteError(f"there is no profile {profile!r}.{hint}")
    # Key by key, since `run` and the profile as one object would be written as a YAML anchor.
    chosen = params["profiles"][profile]
    for key, value in chosen.items():
        params["run"][key] = copy.deepcopy(value)
    return params


def _with_short_lists(value: Any) -> Any:
    """Lists of plain words on one line. There, ruamel and PyYAML disagree on other names."""
    if isinstance(value, dict):
        return CommentedMap({key: _with_short_lists(own) for key, own in value.items()})
    if isinstance(value, list) and all(re.fullmatch(r"[\w -]+", name) for name in value):
        value = CommentedSeq(value)
        value.fa.set_flow_style()
    return value


def _commit(folder: Path) -> None:
    # `dvc exp run` makes commits too, so a missing identity is set for the repository.
    for key, stand_in in (("user.name", "emovote"), ("user.email", "emovote@localhost")):
        if not git(folder, "config", "--default", "", key):
            git(folder, "config", key, stand_in)
            print(f"git has no {key}, so this workspace uses {stand_in!r}.")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Start an emovote workspace")
