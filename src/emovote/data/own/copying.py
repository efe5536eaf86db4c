"""Copy what `--data` names into a folder: a file, a folder, or a Hugging Face dataset."""

import hashlib
import shutil
from pathlib import Path

from emovote.data import source
from emovote.data.formats.names import FORMATS, format_of
from emovote.data.own.layout import split_named, table_files
from emovote.runtime.errors import EmovoteError

HUB = "hf:"


def copy_data(given: str, target: Path, task: Path) -> None:
    """A copy of the `task`'s own files also gets its terms and the published scores."""
    origin = Path(given).expanduser()
    target.mkdir(parents=True)
    if given.startswith(HUB) or any(
        (origin / name).is_file() for name in ("dataset_dict.json", "state.json")
    ):
        return _copy_dataset(given, target)
    files = _files(origin)
    if _are_pinned(files, task):
        files |= {name: task / name for name in ("TERMS.md", "published.csv")}
    for name, path in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target / name)


def in_task_layout(folder: Path) -> bool:
    return (folder / source.DOWNLOADS).exists() or any(
        path.name.lower() in ("track_a", "track_b") for path in folder.glob("*/")
    )


def _task_files(folder: Path) -> source.Listing:
    return source.list_files(folder) | source.cross_lingual_files(folder)


def _are_pinned(files: dict[str, Path], task: Path) -> bool:
    pinned = {str(file): where for file, where in _task_files(task).items()}
    return all(
        isinstance(where := pinned.get(name), source.Download)
        and where.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
        for name, path in files.items()
    )


def _files(origin: Path) -> dict[str, Path]:
    if origin.is_file():
        if format_of(origin) not in FORMATS:
            raise EmovoteError(f"{origin} should end in one of .{', .'.join(FORMATS)}.")
        return {origin.name.lstrip(".~$"): origin}
    if not origin.is_dir():
        raise EmovoteError(f"there is no file or folder {str(origin)!r}.")
    if (origin / source.DOWNLOADS).exists():
        return {source.DOWNLOADS: origin / source.DOWNLOADS}
    if in_task_layout(origin):
        return {str(file): Path(str(path)) for file, path in _task_files(origin).items()}
    paths = list(table_files(origin))
    named = [path for path in paths if split_named(path)]
    if len(paths) != 1 and "train" not in map(split_named, named):
        raise EmovoteError(
            f"{origin} has no file named like train.csv, and is not in the task's layout. "
            "Name one file, or a folder with train, dev and test files."
        )
    for path in paths:
        twins = [other.name for other in named if other.stem == path.stem]
        if len(twins) > 1:
            raise EmovoteError(f"{origin} has both {' and '.join(twins)}. Keep one of them there.")
        if named and path not in named:
            print(f"Skipping {path.name}: its name does not say train, dev or test.")
    return {path.name: path for path in named or paths}


def _copy_dataset(given: str, target: Path) -> None:
    """As Parquet, which keeps the names of its classes."""
    import datasets

    datasets.disable_progress_bars()
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # a request that only counts us
    try:
        if given.startswith(HUB):
            loaded = datasets.load_dataset(*given.removeprefix(HUB).split(":", 1))
        else:
            loaded = datasets.load_from_disk(Path(given).expanduser())
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise EmovoteError(f"cannot load the dataset {given}: {error}") from error
    splits = loaded if isinstance(loaded, dict) else {"data": loaded}
    for name, rows in splits.items():
        if len(splits) == 1 or split_named(Path(name)):
            rows.to_parquet(target / f"{name}.parquet")
        else:
            print(f"Skipping the split {name}: it is not train, dev or test.")
