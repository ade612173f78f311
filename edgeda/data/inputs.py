"""Everything that can be given as data, recognised by content."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgeda.data import arrays
from edgeda.data.labels import Labelled
from edgeda.data.windows import Windows
from edgeda.errors import InputError

Data = str | os.PathLike[str] | np.ndarray | tuple[Any, Any] | Mapping[str, Any] | Windows | Labelled
"""A path, an array of windows, a pair (x, y), or a mapping with the keys of an .npz."""

_SYSTEM_FILES = ("__MACOSX", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Opened:
    """An input whose labels have not been looked at."""

    format: str
    name: str
    keys: Mapping[str, Any]

    def windows(self) -> Windows:
        if "x" not in self.keys:
            raise self._missing("x", "windows")
        rate, kind = self._scalar("rate_hz"), self._scalar("kind")
        if rate is not None and not (isinstance(rate, int | float) and 0 < rate < np.inf):
            raise InputError(f"{self.name}: rate_hz is {rate!r}. Give a positive number, or leave it out.")
        kind = kind.decode(errors="replace") if isinstance(kind, bytes) else kind
        return Windows.checked(self.keys["x"], self.name, rate and float(rate), kind)

    def labelled(self) -> Labelled:
        if "y" not in self.keys and self.format.endswith("folder"):
            raise InputError(f"{self.name}: has no labels. Put all files of each class in a sub-folder named after it.")
        if "y" not in self.keys and "x" in self.keys:
            raise self._missing("y", "labels")
        return Labelled.checked(self.windows(), self.keys["y"], self.keys.get("classes"), self.keys.get("group"))

    def _scalar(self, key: str) -> Any:
        values = np.unique(self.keys[key]) if self.keys.get(key) is not None else np.array([None])
        if len(values) != 1:
            raise InputError(f"{self.name}: {key} has {len(values)} different values. Give one for the whole file.")
        return values.item()

    def _missing(self, key: str, meaning: str) -> InputError:
        return InputError(
            f"{self.name}: has no `{key}` (it has {', '.join(self.keys) or 'nothing'}). "
            f"Save the {meaning} under that key: numpy.savez(path, x=x, y=y)."
        )


def unlabelled(data: Data, name: str) -> Windows:
    """Only the windows: labels, class names and groups are not even read. `name` is for data with no file name."""
    if isinstance(data, Labelled):
        return data.windows
    return data if isinstance(data, Windows) else open_data(data, name).windows()


def labelled(data: Data, name: str) -> Labelled:
    return data if isinstance(data, Labelled) else open_data(data, name).labelled()


def open_data(data: Data, name: str) -> Opened:
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        return _open_folder(path) if path.is_dir() else _open_file(path)
    if isinstance(data, Mapping):
        return Opened("arrays", name, data)
    if isinstance(data, tuple) and len(data) == 2:
        return Opened("arrays", name, {"x": data[0], "y": data[1]})
    return Opened("arrays", name, {"x": data.x if isinstance(data, Windows) else data})


def first_bytes(path: Path, count: int = 16) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file. Check the name and the folder.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error


def _open_file(path: Path) -> Opened:
    start = first_bytes(path)
    if start.startswith(arrays.ZIP_MAGICS):
        return Opened("npz", str(path), arrays.Archive(path))
    if start.startswith(arrays.NPY_MAGIC):
        return Opened("npy", str(path), {"x": arrays.read_npy(path)})
    from edgeda.data import pictures  # Pillow is slow to import

    if start.startswith(pictures.MAGICS):
        return Opened("image", str(path), {"x": pictures.read_pictures([path]), "kind": "image"})
    cause = "is not in a format that edgeda reads" if start else "is empty"
    raise InputError(f"{path}: {cause}. Give an .npz with x and y, or a folder of pictures.")


def _open_folder(folder: Path) -> Opened:
    from edgeda.data import pictures

    paths = [path for path in _files(folder) if first_bytes(path).startswith(pictures.MAGICS)]
    if not paths:
        raise InputError(f"{folder}: holds no pictures. Give an .npz, or a folder with a sub-folder per class.")
    # By file name, not by folder: the order of a target's rows must not depend on its labels.
    paths.sort(key=lambda path: (path.name, path.stat().st_size))
    keys: dict[str, Any] = {"x": pictures.read_pictures(paths), "kind": "image"}
    top = Path(os.path.commonpath([path.parent for path in paths]))
    if top != folder and all(path.parent == top for path in paths):
        top = top.parent
    if all(path.parent != top for path in paths):
        keys["y"] = np.array([path.relative_to(top).parts[0] for path in paths])
    return Opened("image-folder", str(folder), keys)


def _files(folder: Path) -> list[Path]:
    def wanted(name: str) -> bool:
        return not name.startswith(".") and name not in _SYSTEM_FILES

    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(wanted, folders))
        found += [Path(parent, name) for name in sorted(names) if wanted(name)]
    return [path for path in found if path.is_file()]
