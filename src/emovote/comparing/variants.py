"""Runs that differ only in their seed are one variant, and one row of the table."""

from dataclasses import dataclass

from emovote.comparing.runs import Run, Settings, Value, section
from emovote.runtime.progress import note

UNSET = "unset"


@dataclass(frozen=True)
class Variant:
    name: str  # of its first run
    runs: list[Run]  # by seed
    parameters: dict[str, Value]  # those that it uses, and in which the variants differ

    @property
    def seeds(self) -> list[str]:
        return [run.seed for run in self.runs]


def group_by_seed(runs: list[Run]) -> list[Variant]:
    """In the order of `runs`. One that repeats another, as a commit and its rerun, counts once."""
    groups: list[list[Run]] = []
    for run in runs:
        same = (g for g in groups if (g[0].settings, g[0].inputs) == (run.settings, run.inputs))
        if not (group := next(same, [])):
            groups.append(group)
        twin = next((other for other in group if other.seed == run.seed), None)
        if not twin:
            group.append(run)
        elif twin.outputs != run.outputs:
            note(f"Left out: {run.name} has the parameters, code and seed of {twin.name}.")
    shown = _differing([_described(group[0]) for group in groups], runs[0].params)
    return [
        Variant(group[0].name, sorted(group, key=lambda run: int(run.seed)), parameters)
        for group, parameters in zip(groups, shown, strict=True)
    ]


def _described(run: Run) -> Settings:
    """The roster first, and the hashes of code and data last."""
    sections = sorted(run.settings, key=lambda key: (not key.startswith("run."), key))
    hashes: Settings = {path: {path: digest[:7]} for path, digest in sorted(run.inputs.items())}
    return {key: run.settings[key] for key in sections} | hashes


def _differing(variants: list[Settings], catalogue: dict) -> list[dict[str, Value]]:
    """Each variant's values that differ among those that use them, or from the `catalogue`.

    So a member that joins the roster brings only what was changed in its entry.
    """
    shown = []
    for variant in variants:
        parameters = {}
        for name, own in variant.items():
            users = [other[name] for other in variants if name in other]
            users += filter(None, [section(catalogue, name)])
            for key in dict.fromkeys(key for user in users for key in user):
                if len({user.get(key) for user in users}) > 1:
                    parameters[key] = own.get(key, UNSET)
        shown.append(parameters)
    return shown
