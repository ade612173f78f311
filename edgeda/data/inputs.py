"""Everything that can be given as data, recognised by content."""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeda.data import arrays
from edgeda.data.captures import Take, cut_takes
from edgeda.data.cutting import Cut, Reading
from edgeda.data.labels import Labelled
from edgeda.data.windows import Windows, check_size
from edgeda.devices.jpeg import START, JpegDecoder
from edgeda.devices.links import is_live
from edgeda.errors import InputError
from edgeda.progress import Progress, silent

notes = logging.getLogger("edgeda")

Data = str | os.PathLike[str] | np.ndarray | tuple[Any, Any] | Mapping[str, Any] | Windows | Labelled
"""A path, an array of windows, a pair (x, y), or a mapping with the keys of an .npz."""

_PICTURE_MAGICS = (START, b"\x89PNG", b"BM", b"GIF8", b"II*\0", b"MM\0*", b"RIFF", b"P5", b"P6")
_SYSTEM_FILES = ("__MACOSX", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Opened:
    """An input whose labels have not been looked at."""

    format: str
    name: str
    keys: Mapping[str, Any]
    cut: Cut | None = None

    def windows(self) -> Windows:
        if "x" not in self.keys:
            raise self._missing("x", "windows")
        rate, kind = self._scalar("rate_hz"), self._scalar("kind")
        if rate is not None and not (isinstance(rate, int | float) and 0 < rate < np.inf):
            raise InputError(f"{self.name}: rate_hz is {rate!r}. Give a positive number, or leave it out.")
        kind = kind.decode(errors="replace") if isinstance(kind, bytes) else kind
        return replace(Windows.checked(self.keys["x"], self.name, rate and float(rate), kind), cut=self.cut)

    def labelled(self) -> Labelled:
        if "y" not in self.keys and self.format not in ("npz", "arrays"):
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


@dataclass(frozen=True)
class Reader:
    """Opens inputs. The settings matter only for captures, live inputs and camera frames."""

    reading: Reading = field(default_factory=Reading)
    like: Cut | None = None
    """The cut of the model or source that the windows must fit."""
    frames: bool = False
    """Picture files may be whole camera frames, to be cut into regions."""
    thin: bool = False
    """Near-duplicate camera frames are left out."""
    progress: Progress = silent

    def unlabelled(self, data: Data, name: str) -> Windows:
        """Only the windows: labels, class names and groups are not even read. `name` is for data that has none."""
        if isinstance(data, Labelled):
            return data.windows
        return data if isinstance(data, Windows) else self.open(data, name).windows()

    def labelled(self, data: Data, name: str) -> Labelled:
        return data if isinstance(data, Labelled) else self.open(data, name).labelled()

    def open(self, data: Data, name: str) -> Opened:
        if isinstance(data, str | os.PathLike):
            address = os.fspath(data)
            if is_capture(address):
                return self._captures([Take(address, self.reading, self.progress)], None, "")
            return self._folder(Path(address)) if Path(address).is_dir() else self._file(Path(address))
        if isinstance(data, Mapping):
            return Opened("arrays", name, data)
        if isinstance(data, tuple) and len(data) == 2:
            return Opened("arrays", name, {"x": data[0], "y": data[1]})
        return Opened("arrays", name, {"x": data.x if isinstance(data, Windows) else data})

    def _file(self, path: Path) -> Opened:
        start = first_bytes(path)
        if start.startswith(arrays.ZIP_MAGICS):
            archive = arrays.Archive(path)
            check_size(archive.shape("x") if "x" in archive else (), str(path))
            return Opened("npz", str(path), archive)
        if start.startswith(arrays.NPY_MAGIC):
            return Opened("npy", str(path), {"x": arrays.read_npy(path)})
        return self._pictures([path], None, str(path))

    def _folder(self, folder: Path) -> Opened:
        # By file name, not by folder: which near-duplicates a target keeps must not depend on its labels.
        paths = sorted(_files(folder), key=lambda path: (path.name, path.stat().st_size))
        pictures = [path for path in paths if _is_picture(first_bytes(path))]
        seen = set(pictures)
        takes = {path: Take(str(path), self.reading) for path in paths if path not in seen}
        kinds = {path: _kind(take) for path, take in takes.items()}
        kind, count = next(iter(Counter(filter(None, kinds.values())).most_common(1)), ("", 0))
        if pictures and len(pictures) >= count:
            return self._pictures(pictures, _labels(pictures, folder), str(folder))
        if not count:
            raise InputError(f"{folder}: holds no pictures and no captures. Give an .npz, or a folder of either.")
        used = [path for path in takes if kinds[path] == kind]
        if left := [str(path.relative_to(folder)) for path in takes if kinds[path] != kind]:
            notes.info("%s: no %s frames in %s%s.", folder, kind, ", ".join(left[:5]), ", …" * (len(left) > 5))
        return self._captures([takes[path] for path in used], _labels(used, folder), str(folder))

    def _captures(self, takes: list[Take], labels: np.ndarray | None, folder: str) -> Opened:
        kind, name = takes[0].kind(), folder or takes[0].stream.name
        if kind == "image":
            from edgeda.data import camera

            regions = camera.Regions(self.camera_cut(), name)
            frames = ((x for batch in take.batches() for _, x in regions.of_frames(batch.frames)) for take in takes)
            (x, origins), cut = camera.cut_frames(frames, name, self.thin), regions.cut
        else:
            x, origins, cut = cut_takes(takes, name, self.reading, self.like)
        keys = {"x": x, "kind": kind, "rate_hz": cut.rate_hz, "group": origins}
        format = "capture-folder" if folder else takes[0].stream.decoder.format
        return Opened(format, name, keys if labels is None else {**keys, "y": labels[origins]}, cut)

    def _pictures(self, paths: list[Path], labels: np.ndarray | None, name: str) -> Opened:
        from edgeda.data import camera, pictures  # Pillow is slow to import

        format, cut = "image" if name == str(paths[0]) else "image-folder", self.camera_cut()
        if self.frames and cut.crops and (self.reading.crops or camera.fits(cut.crops, pictures.size_of(paths[0]))):
            regions = camera.Regions(cut, name)
            x, _ = camera.cut_frames([map(regions.of, map(pictures.upright, paths))], name, self.thin)
            return Opened(format, name, {"x": x, "kind": "image"}, regions.cut)
        keys = {"x": pictures.read_pictures(paths), "kind": "image"}
        return Opened(format, name, keys if labels is None else {**keys, "y": labels})

    def camera_cut(self) -> Cut:
        return Cut(crops=self.reading.crops) if self.reading.crops or not self.like else self.like


def unlabelled(data: Data, name: str = "the data") -> Windows:
    return Reader().unlabelled(data, name)


def labelled(data: Data, name: str = "the data") -> Labelled:
    return Reader().labelled(data, name)


def look_over(*addresses: str) -> None:
    """Refuse what a file's first bytes and headers give away, before anything slow is imported or trained."""
    for address in addresses:
        if address != "-" and not is_live(address) and not (path := Path(address)).is_dir():
            if (start := first_bytes(path)).startswith(arrays.ZIP_MAGICS):
                Reader().open(path, address)
            elif _is_picture(start) and not is_capture(address):
                from edgeda.data.pictures import size_of

                size_of(path)


def is_capture(address: str) -> bool:
    """Whether the input is a stream of frames, not arrays or pictures."""
    if address == "-" or is_live(address):
        return True
    if (path := Path(address)).is_dir():
        return False
    start = first_bytes(path)
    if start.startswith(START):  # a photo may carry a preview or two after it, but not more
        return len(JpegDecoder().feed(first_bytes(path, 2**22))) > 3
    return not (start.startswith((*arrays.ZIP_MAGICS, arrays.NPY_MAGIC)) or _is_picture(start))


def first_bytes(path: Path, count: int = 16) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file. Check the name and the folder.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error


def labelled_takes(folder: Path) -> list[tuple[Path, str]]:
    """The captures in a folder that has a sub-folder per class, each with its class."""
    paths = [path for path in _files(folder) if is_capture(str(path)) and _kind(Take(str(path), Reading()))]
    labels = _labels(paths, folder) if paths else None
    return [] if labels is None else list(zip(paths, labels.tolist(), strict=True))


def _is_picture(start: bytes) -> bool:
    return start.startswith(_PICTURE_MAGICS)


def _kind(take: Take) -> str | None:
    try:
        return take.kind()
    except InputError:
        return None


def _labels(paths: list[Path], folder: Path) -> np.ndarray | None:
    """The first level of sub-folders in which the files differ, if they are all in one."""
    top = Path(os.path.commonpath([path.parent for path in paths]))
    if top != folder and all(path.parent == top for path in paths):
        top = top.parent
    if any(path.parent == top for path in paths):
        return None
    return np.array([path.relative_to(top).parts[0] for path in paths])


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
