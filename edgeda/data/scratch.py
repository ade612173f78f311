"""Room for arrays that may not fit in memory."""

import math
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from edgeda.errors import InputError

RESIDENT_BYTES = 2**28


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("EDGEDA_CACHE") or user_cache_path("edgeda"))


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """A large array is mapped from a file that has no name, and so goes with the array or the process."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= RESIDENT_BYTES:
        return np.empty(shape, dtype)
    folder = cache_folder()  # the folder for temporary files is often memory itself
    advice = "Free some space, or set EDGEDA_CACHE to another folder."
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(folder).free < size:  # a full disk under a mapped file is a crash, not an error
            raise InputError(f"{folder}: has no room for {size / 1e9:.1f} GB of working data. {advice}")
        with tempfile.TemporaryFile(dir=folder) as file:
            return np.memmap(file, dtype, "w+", shape=shape)
    except OSError as error:
        raise InputError(f"{folder}: cannot hold working data ({error.strerror}). {advice}") from error


def stacked(blocks: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """Blocks of `rows` rows in all as one array, without holding them all first."""
    whole, row = None, 0
    for block in blocks:
        if whole is None:
            whole = empty((rows, *block.shape[1:]), block.dtype)
        whole[row : row + len(block)] = block
        row += len(block)
    if whole is None or row != rows:
        raise EOFError(f"{row} of {rows} rows")
    return whole


def taken(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    blocks = math.ceil(len(rows) * x[:1].nbytes / 2**24)
    return stacked((x[part] for part in np.array_split(rows, blocks)), len(rows)) if blocks > 1 else x[rows]
