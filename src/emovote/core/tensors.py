"""Named arrays on disk, as safetensors: nothing in such a file is ever run."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from emovote.runtime.files import atomic


def write_tensors(target: Path, tensors: dict[str, np.ndarray]) -> None:
    # safetensors would write a strided array's memory as if it were contiguous.
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    with atomic(target) as draft:
        draft.write_bytes(save(contiguous))  # so that a full disk is an OSError
