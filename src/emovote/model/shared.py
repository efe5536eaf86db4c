"""A model that someone shared on the Hub: `hf:OWNER/NAME`, with an optional `@revision`."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from emovote.model.manifest import MANIFEST, read_manifest
from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import atomic_folder, link_or_copy

NAME = re.compile(r"hf:([\w.-]+/[\w.-]+)(?:@(\w[\w./+-]*))?")


def model_folder(model: str | os.PathLike[str]) -> Path:
    """The folder that is named, or that of a shared model, which is downloaded at first use."""
    name = Path(model).as_posix()
    if not name.startswith("hf:") or Path(model).is_dir():
        return Path(model).expanduser()
    if not (named := NAME.fullmatch(name)):
        raise EmovoteError(f"{name} should be like hf:OWNER/NAME or hf:OWNER/NAME@REVISION.")
    with _explained(name):
        return _download(name, *named.groups())


def _download(name: str, repository: str, revision: str | None) -> Path:
    """A snapshot is made of links out of its folder, so each commit gets one of real files."""
    from huggingface_hub import cached_assets_path, hf_hub_download, snapshot_download

    manifest = Path(hf_hub_download(repository, MANIFEST, revision=revision))
    commit = manifest.parent.name
    folder = cached_assets_path("emovote", "models", repository) / commit
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            with atomic_folder(folder) as draft:
                link_or_copy(manifest, draft / MANIFEST)
                try:
                    read_manifest(draft)  # before gigabytes of something else arrive
                except EmovoteError as error:
                    raise EmovoteError(str(error).replace(str(draft), name)) from error
                snapshot = snapshot_download(repository, revision=commit)
                (draft / MANIFEST).unlink()
                shutil.copytree(snapshot, draft, copy_function=link_or_copy, dirs_exist_ok=True)
    return folder


@contextmanager
def _explained(name: str) -> Iterator[None]:
    from httpx2 import HTTPError
    from huggingface_hub import errors

    log_in = "run `hf auth login` or set HF_TOKEN"
    try:
        yield
    except errors.GatedRepoError as error:
        raise EmovoteError(
            f"{name} is gated. Accept its terms on its page on the Hub, then {log_in}."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise EmovoteError(f"the Hub has no model {name}. If it is private, {log_in}.") from error
    except errors.RevisionNotFoundError as error:
        raise EmovoteError(f"{name} names a revision that the model does not have.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise EmovoteError(
            f"{name} is no exported model: it has no {MANIFEST} at its top."
        ) from error
    except (HTTPError, OSError, ValueError) as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise EmovoteError(
            f"cannot download {name}. Check its name and your connection. ({reason})"
        ) from error
