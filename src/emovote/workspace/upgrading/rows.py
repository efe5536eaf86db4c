"""Whether rows change split: the old code and the new each split the workspace's data."""

from collections import Counter
from pathlib import Path

import pandas as pd

from emovote.core.tables import SPLITS_FOLDER
from emovote.data.source import DOWNLOADS, RAW, SOURCES, SPLITS
from emovote.runtime.errors import EmovoteError
from emovote.workspace.upgrading import layout
from emovote.workspace.upgrading.rehearsal import run_in

UNCHANGED = "No row changes split."
UNKNOWN = "Whether rows change split is not known, since"
OUT = "none"


def describe_rows(workspace: Path, before: Path, after: Path, splits_again: bool) -> str:
    if not splits_again:
        return UNCHANGED
    data = _read_yaml(before / "params.yaml")["data"]
    source = before / SOURCES / data["source"]
    stages = ["fetch", "split"]
    if not source.is_dir():
        return f"{UNKNOWN} the data is not here. `dvc pull` gets it."
    if (source / DOWNLOADS).exists():  # an upgrade downloads nothing
        if not _has_fetched(workspace, data):
            return f"{UNKNOWN} the data is not here. `dvc repro fetch` gets it."
        stages.remove("fetch")
        for draft in (before, after):
            (draft / RAW).symlink_to(workspace / RAW)

    old_failure, new_failure = (_run(draft, stages) for draft in (before, after))
    if new_failure and not old_failure:
        raise EmovoteError(
            f"nothing was changed, since the new version cannot split your data: {new_failure}"
        )
    if old_failure:  # perhaps for want of the libraries that it was written for
        if new_failure or not (workspace / SPLITS_FOLDER).is_dir():
            return f"{UNKNOWN} splitting fails: {old_failure}"
        before = workspace
    return describe_changes(_read_rows(before), _read_rows(after))


def describe_changes(old: pd.DataFrame, new: pd.DataFrame) -> str:
    """Rows are matched by their text, since a table's ids may be made from its split."""
    was, now = _counts(old), _counts(new)
    left, came = was - now, now - was
    moves: Counter[tuple[str, str]] = Counter()
    for text, origin in sorted(left.elements()):
        target = next((split for split in SPLITS if came[text, split] > 0), OUT)
        came[text, target] -= 1
        moves[origin, target] += 1
    moves.update((OUT, target) for _, target in came.elements())

    moved = sum(count for pair, count in moves.items() if OUT not in pair)
    lines = [f"{moved:,} of {was.total():,} rows change split." if moved else UNCHANGED]
    for (origin, target), count in sorted(moves.items()):
        what = f"from {origin} to {target}"
        if target == OUT:
            what = f"of {origin} left out, or merged with a copy"
        elif origin == OUT:
            what = f"more in {target}"
        lines.append(f"  {count:,} {what}")
    folds = [rows[rows["split"] == "train"].groupby("text")["fold"].first() for rows in (old, new)]
    if refolded := int((folds[0] - folds[1]).abs().gt(0).sum()):
        lines.append(f"  {refolded:,} training texts change fold")
    if any(pair != ("train", OUT) for pair in moves):
        lines.append("Scores from before and after the upgrade will be on different rows.")
    return "\n".join(lines)


def _counts(rows: pd.DataFrame) -> Counter[tuple[str, str]]:
    """By text and split. A row that is in both tracks counts once."""
    in_tracks = rows.assign(a=rows["track"].str.contains("a"), b=rows["track"].str.contains("b"))
    return Counter(in_tracks.groupby(["text", "split"])[["a", "b"]].sum().max(axis=1).to_dict())


def _read_rows(folder: Path) -> pd.DataFrame:
    columns = ["text", "track", "fold"]
    return pd.concat(
        pd.read_parquet(folder / SPLITS_FOLDER / f"{split}.parquet", columns=columns).assign(
            split=split
        )
        for split in SPLITS
    )


def _run(draft: Path, stages: list[str]) -> str:
    return next(filter(None, (run_in(draft, "src/run_stage.py", stage) for stage in stages)), "")


def _has_fetched(workspace: Path, data: dict) -> bool:
    if not (workspace / RAW).is_dir() or not (workspace / "dvc.lock").exists():
        return False
    locked = _read_yaml(workspace / "dvc.lock")["stages"].get("fetch", {})
    return bool(locked.get("params", {}).get("params.yaml", {}).get("data") == data)


def _read_yaml(path: Path) -> dict:
    return layout.read(path.name, {path.name: path.read_bytes()})
