"""Merge, try the result in a scratch folder, say what it means, and only then commit it."""

import shutil
import tempfile
from pathlib import Path

from emovote import __version__
from emovote.runtime.errors import EmovoteError
from emovote.workspace.finding import find_workspace, is_emovote_itself
from emovote.workspace.record import Files, fingerprint, read_originals, read_record, record_files
from emovote.workspace.template import template_files, write_files
from emovote.workspace.upgrading import repository
from emovote.workspace.upgrading.merging import merge
from emovote.workspace.upgrading.rehearsal import rehearse
from emovote.workspace.upgrading.reruns import describe_reruns, find_reruns
from emovote.workspace.upgrading.rows import describe_rows


def upgrade(dry_run: bool) -> None:
    workspace = find_workspace()
    if not workspace:
        raise EmovoteError("there is no workspace here. Run this in one that `emovote init` made.")
    if is_emovote_itself(workspace):
        raise EmovoteError(
            f"{workspace} is emovote's own code, not a workspace to upgrade. Use `git pull` there."
        )
    record, new = read_record(workspace), template_files()
    if record.is_newer:
        raise EmovoteError(
            f"this workspace is from emovote {record.version}, which is newer than the installed "
            f"{__version__}. Nothing was changed."
        )
    if record.fingerprint == fingerprint(new):
        print(f"This workspace is up to date with emovote {__version__}.")
        return

    start = repository.require_committed(workspace)
    base, modes = read_originals(workspace, record), repository.tracked_files(workspace)
    merged_names = {name for name in modes if name.startswith("src/") or name in base | new}
    yours = _with_plain_lines({name: (workspace / name).read_bytes() for name in merged_names})
    merged = merge(_with_plain_lines(base), yours, _with_plain_lines(new), record.format, workspace)
    files = merged.files | record_files(new)
    changed = {name for name in yours | files if yours.get(name) != files.get(name)}

    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch, "before"), Path(scratch, "after")
        for draft, own in ((before, yours), (after, files)):
            _make_draft(draft, workspace, own, set(modes) - merged_names)
        rehearse(after, merged.edited, merged.kinds)
        reruns = find_reruns(before, after, changed)
        rows = describe_rows(workspace, before, after, "split" in reruns.certain + reruns.possible)
        summary = "\n\n".join([*merged.notes, describe_reruns(reruns), rows])
        print(f"From emovote {record.version} to {__version__}: {len(changed)} files change.")
        print(f"\n{summary}\n", flush=True)
        if dry_run:
            print("Nothing was changed. To upgrade, run this without --dry-run.")
            return
        modes |= {target: modes[name] for name, target in merged.moves.items() if name in modes}
        message = f"Upgrade to emovote {__version__}\n\n{summary}\n"
        commit = repository.commit(workspace, start, after, changed, modes, message)
    print(f"Upgraded, as the commit {commit}. Next: dvc repro")


def _with_plain_lines(files: Files) -> Files:
    """As git stores them, so that an editor's line endings do not count as edits."""
    return {
        name: content if b"\0" in content else content.replace(b"\r\n", b"\n")
        for name, content in files.items()
    }


def _make_draft(draft: Path, workspace: Path, files: Files, others: set[str]) -> None:
    for name in others:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(workspace / name, draft / name)
    write_files(files, draft)
    for source in (workspace / "data/sources").glob("*/"):  # those that git does not hold
        if not (link := draft / "data/sources" / source.name).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)
