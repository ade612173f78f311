"""NumPy's .npz and .npy files, read without pickle."""

import math
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

import numpy as np
from numpy.lib import format as npy

from edgeda.data import scratch
from edgeda.errors import InputError

MAX_UNPACKED_BYTES = 16 * 2**30
MAX_EXPANSION = 1000
MAPPED_FROM_BYTES = 2**28
ZIP_MAGICS, NPY_MAGIC = (b"PK\x03\x04", b"PK\x05\x06"), b"\x93NUMPY"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    OSError,
    RuntimeError,
    struct.error,
    tokenize.TokenError,
)


class Archive(Mapping[str, np.ndarray]):
    """The arrays of an .npz. Each is read only when asked for, and only after its declared size has been checked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _reading(path), zipfile.ZipFile(path) as archive:
            self._members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, key: object) -> bool:
        return key in self._members

    @property
    def unpacked_bytes(self) -> int:
        return sum(member.file_size for member in self._members.values())

    def __getitem__(self, key: str) -> np.ndarray:
        member = self._members[key]
        with self._opened(key) as (file, shape, order, dtype):
            if member.file_size < MAPPED_FROM_BYTES:
                file.seek(0)
                return npy.read_array(file, allow_pickle=False)
            if member.compress_type == zipfile.ZIP_STORED:
                return np.memmap(self.path, dtype, "r", self._start(member) + file.tell(), shape, order)
            blocks = (np.frombuffer(block, np.uint8) for block in iter(lambda: file.read(2**24), b""))
            return scratch.stacked(blocks, member.file_size - file.tell()).view(dtype).reshape(shape, order=order)

    def shape(self, key: str) -> tuple[int, ...]:
        with self._opened(key) as (_, shape, _, _):
            return shape

    @contextmanager
    def _opened(self, key: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], Literal["C", "F"], np.dtype]]:
        """The member at its first value, and what its header declares."""
        member = self._members[key]
        with _reading(self.path), zipfile.ZipFile(self.path) as archive, archive.open(member) as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, fortran, dtype = read_header(file)
            if dtype.hasobject:
                raise InputError(
                    f"{self.path}: `{key}` is an object array, which only pickle can load, and pickle runs code. "
                    "Save it as plain numbers or strings, for example with `.astype(str)` for names."
                )
            size = math.prod(shape) * dtype.itemsize
            if file.tell() + size != member.file_size:
                raise ValueError(f"`{key}` is not as long as it says")
            limit = max(MAPPED_FROM_BYTES, min(MAX_UNPACKED_BYTES, MAX_EXPANSION * member.compress_size))
            if member.compress_type != zipfile.ZIP_STORED and size > limit:
                raise InputError(
                    f"{self.path}: `{key}` unpacks to {size / 2**30:.1f} GB, past the limit for compressed arrays "
                    f"({MAX_UNPACKED_BYTES // 2**30} GB, or {MAX_EXPANSION} times the packed size). "
                    "Save it with numpy.savez, which is read from disk as needed."
                )
            yield file, shape, "F" if fortran else "C", dtype

    def _start(self, member: zipfile.ZipInfo) -> int:
        with self.path.open("rb") as file:
            file.seek(member.header_offset + 26)  # the lengths of the name and the extra field end the local header
            return member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))


def read_npy(path: Path) -> np.ndarray:
    with _reading(path):
        return np.load(path, mmap_mode="r", allow_pickle=False)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: the file is damaged ({error}). Copy or save it again.") from error
