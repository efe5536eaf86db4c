"""Named arrays on disk, as safetensors: nothing in such a file is ever run."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from emovote.runtime.files import atomic


def write_tensors(target: Path, tensors: dict[str, np.ndarray]) -> None:
    # safetensors would write a strided array's memory as if it were contiguous.
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    with atomic(target) as draft:
        draft.touch()
        usual = draft.stat().st_mode  # safetensors makes files that only their owner can read
        try:
            save_file(contiguous, draft)  # unlike `save`, it makes no copy in memory
        except SafetensorError as error:
            raise OSError(f"cannot write {target}: {error}") from error
        draft.chmod(usual)
