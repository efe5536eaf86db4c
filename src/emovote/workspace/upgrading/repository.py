"""The workspace's git repository, which an upgrade changes in one step or not at all."""

import shutil
from pathlib import Path

from emovote.runtime.errors import EmovoteError
from emovote.workspace.tools import attempt, git

PLAIN_FILE, PROGRAM = "100644", "100755"
SHOWN = 20


def require_committed(workspace: Path) -> str:
    """The commit that holds all the work."""
    head = attempt(workspace, "git", "rev-parse", "--verify", "HEAD")
    if head.returncode:
        raise EmovoteError(f"git finds no commit of this workspace: {head.stderr.strip()}")
    if status := git(workspace, "status", "--short", "--untracked-files=normal", "."):
        lines = [f"  {line.strip()}" for line in status.splitlines()]
        more = [f"  and {len(lines) - SHOWN} more"] if len(lines) > SHOWN else []
        advice = "Commit it first, dvc.lock too: that is how DVC finds today's models again."
        problem = "nothing was changed, since this workspace has uncommitted work:"
        raise EmovoteError("\n".join([problem, *lines[:SHOWN], *more, advice]))
    return head.stdout.strip()


def tracked_files(workspace: Path) -> dict[str, str]:
    """The mode of each, without links and submodules."""
    entries = git(workspace, "ls-files", "--stage", "-z").split("\0")[:-1]
    modes = {entry.split("\t", 1)[1]: entry.split()[0] for entry in entries}
    return {name: mode for name, mode in modes.items() if mode in (PLAIN_FILE, PROGRAM)}


def commit(
    workspace: Path, parent: str, draft: Path, names: set[str], modes: dict[str, str], message: str
) -> str:
    """Make the commit aside, then move to it: git checks every file before it touches one."""
    written = sorted(name for name in names if (draft / name).is_file())
    removed = sorted(names.difference(written))
    paths = "".join(f"{draft / name}\n" for name in written)
    blobs = git(workspace, "hash-object", "-w", "--no-filters", "--stdin-paths", given=paths)
    prefix = git(workspace, "rev-parse", "--show-prefix")
    entries = [f"0 {'0' * len(parent)}\t{prefix}{name}\0" for name in removed]
    for name, blob in zip(written, blobs.split(), strict=True):
        entries.append(f"{modes.get(name, PLAIN_FILE)} {blob}\t{prefix}{name}\0")

    index = str(draft.with_name("index"))
    git(workspace, "read-tree", parent, GIT_INDEX_FILE=index)
    git(
        workspace,
        "update-index",
        "-z",
        "--index-info",
        given="".join(entries),
        GIT_INDEX_FILE=index,
    )
    tree = git(workspace, "write-tree", GIT_INDEX_FILE=index)
    made = git(workspace, *_identity(workspace), "commit-tree", tree, "-p", parent, given=message)
    git(workspace, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", made)

    for folder in sorted({(workspace / name).parent for name in removed}, reverse=True):
        if [path.name for path in folder.glob("*")] == ["__pycache__"]:
            shutil.rmtree(folder)  # or Python would take it for a package
    return made[:7]


def _identity(workspace: Path) -> list[str]:
    """A clone lacks the stand-in that `init` may have set."""
    if attempt(workspace, "git", "var", "GIT_COMMITTER_IDENT").returncode:
        return ["-c", "user.name=emovote", "-c", "user.email=emovote@localhost"]
    return []
