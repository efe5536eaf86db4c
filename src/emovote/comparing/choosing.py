"""Which runs the names on the command line stand for, and which of them is the baseline."""

from contextlib import suppress

from emovote.comparing.revisions import WORKSPACE, Repository, Revision
from emovote.comparing.runs import Run, UnfinishedError, read_run, read_yaml
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note


def choose_runs(repository: Repository, names: list[str], baseline: str | None) -> list[Run]:
    """The baseline is first."""
    runs = [run for name in names for run in _named(repository, name)]
    runs = runs or _finished(repository, _current_experiments(repository))
    if baseline:
        if not names:
            with suppress(UnfinishedError):
                runs.insert(0, read_run(repository, repository.at(repository.head)))
        return _named(repository, baseline) + runs
    if len(names) > 1:
        return runs
    return [_starting_point(repository, runs), *runs]


def _named(repository: Repository, name: str) -> list[Run]:
    return _finished(repository, repository.find(name))


def _current_experiments(repository: Repository) -> list[Revision]:
    if current := [own for own in repository.experiments if own.parent == repository.head]:
        return current
    earlier = " `dvc exp list --all-commits` has earlier ones." if repository.experiments else ""
    raise EmovoteError(
        "this commit has no experiments. Make some with `dvc exp run`, or "
        f"name what to compare, as in `emovote compare HEAD workspace`.{earlier}"
    )


def _finished(repository: Repository, revisions: list[Revision]) -> list[Run]:
    """The others are passed over with a note, unless that leaves none."""
    runs, troubles = [], []
    for revision in revisions:
        try:
            runs.append(read_run(repository, revision))
        except UnfinishedError as error:
            troubles.append(str(error))
    if not runs:
        raise EmovoteError("\n".join(troubles))
    for trouble in troubles:
        note(f"Left out: {trouble}")
    return runs


def _starting_point(repository: Repository, runs: list[Run]) -> Run:
    """The commit that the runs started from. If it has no results, a run with its parameters."""
    start = repository.at(runs[0].revision.parent or repository.head)
    with suppress(UnfinishedError):
        return read_run(repository, start)
    params, candidates = read_yaml(repository, start, "params.yaml"), list(runs)
    with suppress(UnfinishedError):
        candidates.append(read_run(repository, Revision(WORKSPACE, None)))
    chosen = next((run for run in candidates if run.follows(params)), runs[0])
    note(f"{start.name} has no results for its params.yaml, so the baseline is {chosen.name}.")
    return chosen
