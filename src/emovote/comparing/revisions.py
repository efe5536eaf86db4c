"""What a name stands for, and its files. Git and DVC's cache are read, and nothing is changed.

DVC's own API would load the whole pipeline for each revision, and go to the remote unasked.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from emovote.runtime.errors import EmovoteError
from emovote.runtime.messages import did_you_mean
from emovote.workspace.finding import find_workspace
from emovote.workspace.tools import dvc, git

WORKSPACE = "workspace"
EXPERIMENT = re.compile(r"(\w+) refs/exps/([0-9a-f]{2})/([0-9a-f]+)/(.+)")
# DVC keeps the experiments that have no results as entries of these stashes.
STASHES = {
    "refs/exps/celery/stash": "is still queued. `dvc exp run --run-all` runs it",
    "refs/exps/celery/failed": "failed. `dvc queue logs {name}` says why",
}
STASHED = re.compile(r"dvc-exp:\w+:(\w+):([^:\n]+)")
# One that has started is in neither stash, and has a file. Later statuses than this are endings.
STARTED, RUNNING = ".dvc/tmp/exps/run/*/*.run", 2


@dataclass(frozen=True)
class Revision:
    name: str
    commit: str | None  # None for the workspace, and for an experiment without results
    parent: str | None = None  # the commit that an experiment started from
    trouble: str = ""  # why an experiment has no results


class Repository:
    def __init__(self) -> None:
        if not (root := find_workspace()):
            raise EmovoteError("there is no pipeline here. Run this in a workspace.")
        self.root = root
        self.head = git(self.root, "rev-parse", "HEAD")

    @cached_property
    def experiments(self) -> list[Revision]:
        """Of all commits, oldest first."""
        listing = ("--sort=committerdate", "--format=%(objectname) %(refname)", "refs/exps")
        refs = git(self.root, "for-each-ref", *listing)
        found = [Revision(name, own, a + b) for own, a, b, name in EXPERIMENT.findall(refs)]
        for parent, name, trouble in self._without_results(refs.split()):
            if all((own.name, own.parent) != (name, parent) for own in found):
                found.append(Revision(name, None, parent, f"{name} {trouble}."))
        return found

    def _without_results(self, refs: list[str]) -> Iterator[tuple[str, str, str]]:
        for path in sorted(self.root.glob(STARTED)):
            started = json.loads(path.read_bytes())
            if started["status"] <= RUNNING and started["name"]:
                yield started["baseline_rev"], started["name"], "has not finished"
        for stash, trouble in STASHES.items():
            if stash in refs:
                entries = git(self.root, "log", "--walk-reflogs", "--format=%gs", stash, "--")
                for parent, name in reversed(STASHED.findall(entries)):
                    yield parent, name, trouble.format(name=name)

    def at(self, commit: str) -> Revision:
        """A commit, under its branch's name if it is the current one."""
        branch = git(self.root, "branch", "--show-current") if commit == self.head else ""
        return Revision(branch or commit[:7], commit)

    def find(self, name: str) -> list[Revision]:
        """One revision, or all the experiments that a pattern matches."""
        if name == WORKSPACE:
            return [Revision(name, None)]
        try:
            verify = ("--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
            return [Revision(name, git(self.root, "rev-parse", *verify))]
        except EmovoteError:
            matches = [own for own in self.experiments if fnmatchcase(own.name, name)]
        matches = [own for own in matches if own.parent == self.head] or matches
        if not matches:
            known = [own.name for own in self.experiments][-20:]
            known += git(self.root, "branch", "--format=%(refname:short)").splitlines()
            raise EmovoteError(
                f"there is no experiment, branch or commit {name!r}."
                f"{did_you_mean(name, [*known, WORKSPACE])}"
            )
        if len({own.parent for own in matches}) > 1:
            choices = ", ".join(own.commit[:7] for own in matches if own.commit)
            raise EmovoteError(
                f"several commits have an experiment {name!r}. Name it by its hash: {choices}."
            )
        return matches

    def text(self, revision: Revision, path: str) -> str:
        """A file that git tracks, or nothing if the revision lacks it."""
        if not revision.commit:
            return (self.root / path).read_text("utf-8") if (self.root / path).exists() else ""
        if not git(self.root, "ls-tree", revision.commit, path):
            return ""
        return git(self.root, "show", f"{revision.commit}:./{path}")

    def cached(self, revision: Revision, digest: str, name: str = "") -> Path:
        """An output in DVC's cache by its hash, or the file `name` in it, if it is a folder."""
        path = self._cache / digest[:2] / digest[2:]
        if not path.exists():
            if revision.parent:
                fetch = f"`dvc exp pull GIT_REMOTE {revision.name}`"
            elif revision.commit in (None, self.head):
                fetch = "`dvc pull`"
            else:
                fetch = "`dvc pull --all-commits`"
            raise EmovoteError(
                f"the results of {revision.name} are not in DVC's cache. "
                f"Get them with {fetch}, or run it again."
            )
        if not name:
            return path
        return self.cached(revision, self.files_in(revision, digest)[name])

    def files_in(self, revision: Revision, digest: str) -> dict[str, str]:
        """The hashes of a cached folder's files."""
        listing = json.loads(self.cached(revision, digest).read_bytes())
        return {entry["relpath"]: entry["md5"] for entry in listing}

    @cached_property
    def _cache(self) -> Path:
        return Path(dvc(self.root, "cache", "dir"), "files", "md5")
