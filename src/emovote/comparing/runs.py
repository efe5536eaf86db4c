"""A finished run, as its dvc.lock tells it: the parameters and code that made its predictions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from emovote.comparing.revisions import Repository, Revision
from emovote.runtime.errors import EmovoteError

NUMBER = re.compile(r"-?(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?")
INPUTS = ("src/", "prompts", "data/raw")  # what can change a result, beside the parameters

Value = str | tuple[str, ...]
# By what a stage tracks, such as models.lexical.ngrams, and then by each value's full key.
Settings = dict[str, dict[str, Value]]


class UnfinishedError(EmovoteError):
    """A revision has no results, or none for its own parameters."""


@dataclass(frozen=True)
class Run:
    revision: Revision
    seed: str
    settings: Settings  # without the seed
    params: dict  # all of params.yaml, used or not
    inputs: dict[str, str]  # the hashes of its code, prompts and data
    outputs: dict[str, str]  # the hashes of what its stages wrote

    @property
    def name(self) -> str:
        return self.revision.name

    def follows(self, params: dict) -> bool:
        """Whether `params` ask for this run, with any seed."""
        return all(section(params, key) == own for key, own in self.settings.items())


def read_yaml(repository: Repository, revision: Revision, path: str) -> dict:
    """Every scalar stays a string, as in `Params`."""
    try:
        return yaml.load(repository.text(revision, path), Loader=yaml.CBaseLoader) or {}
    except yaml.YAMLError as error:
        raise EmovoteError(f"{path} of {revision.name} is not valid YAML: {error}") from error


def read_run(repository: Repository, revision: Revision) -> Run:
    if revision.trouble:
        raise UnfinishedError(revision.trouble)

    def unfinished(why: str) -> UnfinishedError:
        then = " and commit" if revision.commit and not revision.parent else ""
        return UnfinishedError(f"{revision.name} has {why}. Run `dvc repro` there{then}.")

    params = read_yaml(repository, revision, "params.yaml")
    locked = read_yaml(repository, revision, "dvc.lock").get("stages", {})
    try:
        stages = [locked[name] for name in _stages(params)]
    except (KeyError, TypeError, AttributeError):
        raise unfinished("no results for its params.yaml") from None

    run, settings = params["run"], {}
    recipes = {"run.vote_recipe": f"votes.{run['vote_recipe']}"}
    if run["stackers"]:
        recipes["run.stacker_recipe"] = f"stackers.{run['stacker_recipe']}.shared"
    for stage in stages:
        for key, value in stage.get("params", {}).get("params.yaml", {}).items():
            settings[key] = section(params, key)
            if settings[key] != dict(_leaves(key, value)):
                raise unfinished(f"results for another `{key}` than its params.yaml has")
    for key, recipe in recipes.items():
        if recipe not in settings:
            raise unfinished(f"results for another `{key}` than its params.yaml has")
        settings[key] = section(params, key)

    deps, outs = (
        [(entry["path"], entry["md5"]) for stage in stages for entry in stage.get(part, [])]
        for part in ("deps", "outs")
    )
    outputs = dict(outs)
    if any(outputs.get(path, digest) != digest for path, digest in deps):
        raise unfinished("a run that stopped part way")
    settings.pop("seed", None)
    inputs = {path: digest for path, digest in deps if path.startswith(INPUTS)}
    return Run(revision, params["seed"], settings, params, inputs, outputs)


def _stages(params: dict) -> Iterator[str]:
    """Those behind the predictions. The lock also keeps stages that have left the roster."""
    yield "split"
    for kind, names in params["run"]["members"].items():
        train = "search_prompts" if kind == "prompted" else f"train_{kind}"
        yield from (f"{stage}@{name}" for name in names for stage in (train, f"infer_{kind}"))
    for track in params["data"]["tracks"]:
        yield from (f"stack@{stacker}-{track}" for stacker in params["run"]["stackers"])
        yield f"vote@{track}"


def section(params: Any, key: str) -> dict[str, Value]:
    for part in key.split("."):
        if not isinstance(params, dict) or part not in params:
            return {}
        params = params[part]
    return dict(_leaves(key, params))


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Value]]:
    if key == "run.members":  # one list, rather than one for each kind
        yield key, tuple(sorted(name for names in value.values() for name in names))
    elif isinstance(value, dict):
        for name, own in value.items():
            yield from _leaves(f"{key}.{name}", own)
    elif isinstance(value, list):
        yield key, tuple(map(_spelling, value))
    else:
        yield key, _spelling(value)


def _spelling(value: Any) -> str:
    """One for each value, since DVC writes 0.00002 back as 2e-05, and True as true."""
    text = str(value)
    if NUMBER.fullmatch(text):
        return f"{float(text):.15g}"
    if text.lower() in ("true", "false"):
        return text.lower()
    return "" if text in ("null", "~") else text
