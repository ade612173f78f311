"""Where each domain comes from: a prepared .npz, its makers' files, or a download."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from edgeda.data.inputs import ArrayInput, Reader
from edgeda.data.labels import Labelled
from edgeda.data.named_arrays import NamedArrays
from edgeda.errors import InputError
from edgeda.io.containers.arrays import Archive
from edgeda.io.scratch import cache_folder
from edgeda.progress import Progress, silent
from edgeda.reproduction import picture_sets as pictures
from edgeda.reproduction import signal_sets as signals
from edgeda.reproduction.download import download


class Missing(InputError):
    """The data is not here. The message says how to get it."""


@dataclass(frozen=True)
class Origin:
    """Who publishes a domain, and how their files are found and read."""

    title: str
    url: str
    """The folder that holds the files, if they have checksums. Otherwise the page that offers them."""
    files: tuple[str, ...] = ()
    """Patterns for the files or folders that `read` is given."""
    read: Callable[..., pictures.Arrays] | None = None
    """None if only a prepared .npz can be used."""
    md5s: tuple[str, ...] = ()
    """One for each file, if they can be downloaded."""


_MNIST = partial(Origin, "MNIST", "https://ossci-datasets.s3.amazonaws.com/mnist/", read=pictures.mnist)
_USPS = partial(
    Origin, "USPS", "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass/", read=pictures.usps
)
_SVHN = partial(Origin, "SVHN", "http://ufldl.stanford.edu/housenumbers/", read=pictures.house_numbers)
_SYN = partial(Origin, "SynDigits", "https://drive.google.com/file/d/0B9Z4d7lAwbnTSVR1dEFSRUFxOUU/view")
_MNIST_M = partial(Origin, "MNIST-M", "https://drive.google.com/open?id=0B_tExHiYS-0veklUZHFYT19KYjg")
_CLEF = partial(Origin, "ImageCLEF-DA", "https://drive.google.com/file/d/0B9kJH0-rJ2uRS3JILThaQXJhQlk/view")
_HOME = partial(Origin, "Office-Home", "https://www.hemanthdv.org/officeHomeDataset.html")
_OFFICE = partial(Origin, "Office-31", "https://people.eecs.berkeley.edu/~jhoffman/domainadapt/")
_BJTU = partial(Origin, "bjtu_rooms", "https://github.com/qiang5love1314/CSI-data-for-human-activity-recognition")
_ESPFI = partial(Origin, "ESP-Fi HAR", "https://github.com/AutoSmartGroup/ESP-Fi-HAR", ("train_amp",))
_WIAR = partial(Origin, "WiAR", "https://github.com/linteresa/WiAR")
_WIDAR = Origin("Widar3.0", "https://tns.thss.tsinghua.edu.cn/widar3.0/")
_UCI = partial(Origin, "UCI-HAR", "https://archive.ics.uci.edu/dataset/240", ("UCI HAR Dataset",))
_HHAR = partial(Origin, "HHAR", "https://archive.ics.uci.edu/dataset/344", ("Phones_accelerometer.csv",))
_GESTURES = Origin("esp32_gestures", "https://github.com/thu4n/ESP32-WiFi-Sensing")
_ESPECTRE = Origin("espectre_rooms", "https://github.com/francescopace/espectre")
_DRIFT = Origin("uji_drift", "https://github.com/GeoTecINIT/stability-csi-har")
_CROWD = Origin("crowd_rooms", "https://github.com/RadioPoints/Device-free_RF_Human_Sensing_Datasets")
_TUG = Origin("uji_tug", "https://github.com/GeoTecINIT/sp-sw-har-dataset")
_UMAFALL = Origin("umafall", "https://github.com/DevMGcode/Umafall_Algorithm")
_WEDA = Origin("weda_fall", "https://github.com/joaojtmarques/WEDA-FALL")
_HAPT = Origin("hapt", "https://github.com/anas337/Human-Activity-Recognition-Using-Smartphones.github.io")
_METER = Origin("meter_digits", "https://github.com/haverland/Tenth-of-step-of-a-meter-digit")

METERS = ("lcd", "power_emeter1", "power_heliowatt", "power_iskra", "water_metrona", "water_techem")
ORIGINS = {
    "images/mnist_train": _MNIST(
        files=("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"),
        md5s=("f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432"),
    ),
    "images/mnist_test": _MNIST(
        files=("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"),
        md5s=("9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"),
    ),
    "images/usps_train": _USPS(files=("usps.bz2",), md5s=("ec16c51db3855ca6c91edd34d0e9b197",)),
    "images/usps_test": _USPS(files=("usps.t.bz2",), md5s=("8ea070ee2aca1ac39742fdd1ef5ed118",)),
    "images/svhn_train": _SVHN(files=("train_32x32.mat",), md5s=("e26dedcc434d2e4c54c9b2d4a06d8373",)),
    "images/svhn_test": _SVHN(files=("test_32x32.mat",), md5s=("eb5a983be6a315427106f1b164d9cef3",)),
    "images/syn_train": _SYN(("synth_train_32x32.mat",), pictures.house_numbers),
    **{f"images/mnistm_{k}": _MNIST_M((f"mnist_m_{k}_labels.txt",), pictures.mnist_m) for k in ("train", "test")},
    **{f"images/imageclef/{k}": _CLEF((f"{k}_list.txt",), pictures.imageclef) for k in "ipc"},
    **{f"images/office31/{k}": _OFFICE((k,), pictures.class_folders) for k in ("amazon", "dslr", "webcam")},
    **{f"images/office_home/{k}": _HOME((k,), pictures.class_folders) for k in ("Art", "Clipart", "Product")},
    "images/office_home/Real World": _HOME(("Real[ _]World",), pictures.class_folders),
    "csi/bjtu_rooms/bedroom": _BJTU(("Original Data/0510",), signals.bjtu),
    "csi/bjtu_rooms/meeting_room": _BJTU(("Original Data/0512",), signals.bjtu),
    "csi/espfi/people_1to4": _ESPFI(partial(signals.espfi, people=range(1, 5))),
    "csi/espfi/people_5to8": _ESPFI(partial(signals.espfi, people=range(5, 9))),
    **{f"csi/wiar_height/height_{k:03}cm": _WIAR((f"{k}_rawdata",), signals.wiar) for k in (60, 90, 120)},
    **{f"csi/widar3_bvp/{k}": _WIDAR for k in ("classroom", "office", "hall")},
    **{f"imu/uci_har/subject_{k:02}": _UCI(partial(signals.uci_har, subject=k)) for k in range(1, 31)},
    **{f"imu/hhar/subject_{k}": _HHAR(partial(signals.hhar, subject=k)) for k in range(9)},
    **{f"csi/esp32_gestures/stream_day{k}": _GESTURES for k in (1, 2)},
    **{f"csi/espectre_rooms/stream_{k}": _ESPECTRE for k in ("bedroom", "bedroom_long", "hobby_room", "living_room")},
    **{f"csi/uji_drift/stream_minute_{k:02}": _DRIFT for k in (0, 30, 90)},
    **{f"csi/crowd_rooms/stream_room_{k}": _CROWD for k in "abc"},
    **{f"imu/uji_tug/stream_phone_{k}": _TUG for k in ("front", "back", "back_inv")},
    **{f"imu/umafall/{k}": _UMAFALL for k in ("ankle", "chest", "waist", "wrist")},
    **{f"imu/weda_fall/stream_{k}": _WEDA for k in ("young_1to7", "young_8to14", "elderly")},
    **{f"imu/hapt/stream_subject_{k:02}": _HAPT for k in (1, 3, 14, 15, 17, 22)},
    **{f"images/meter_digits/{k}": _METER for k in METERS},
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class LoadedDomain:
    """The labelled windows of one domain."""

    data: Labelled
    prepared: bool
    """Whether they come from a prepared .npz, and not from the makers' files."""
    scored: np.ndarray | None
    """A mask of the rows that the set itself marks for scoring, if it does."""


@dataclass(frozen=True)
class Library:
    """Finds and reads the domains that `ORIGINS` names."""

    folder: Path | None
    """Where the user keeps the data. Without one, what has a checksum is downloaded into the user's cache."""
    progress: Progress = silent

    def domain(self, name: str) -> LoadedDomain:
        """Read a domain. The last few are cached, since tasks share them."""
        return _read(name, tuple(self.files(name)))

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """A domain under the keys of its prepared .npz. Unlike `domain`, it leaves a continuous one uncut."""
        if (path := self.files(name)[0]).suffix == ".npz":
            return dict(Archive(path))
        data = self.domain(name).data
        groups = {} if data.group is None else {"group": data.group}
        return {"x": data.windows.x, "y": data.y, "classes": np.array(data.classes.names), **groups}

    def why_missing(self, names: Iterable[str]) -> str:
        """What to tell the user if one of these domains cannot be had. Empty if all can."""
        try:
            for name in names:
                self.files(name)
        except Missing as error:
            return str(error)
        return ""

    def files(self, name: str) -> list[Path]:
        """The files of a domain, which are downloaded if need be. Raises `Missing` if they cannot be had."""
        origin, folder = ORIGINS[name], self.folder or cache_folder() / "data"
        if prepared := _find(folder, f"{name.partition('/')[2]}.npz"):
            return [prepared]
        if self.folder is None and origin.md5s:
            try:
                files = zip(origin.files, origin.md5s, strict=True)
                return [download(origin.url + file, md5, folder, self.progress) for file, md5 in files]
            except InputError as error:
                raise Missing(str(error)) from error
        found = [path for file in origin.files if (path := _find(folder, file))]
        if found and len(found) == len(origin.files):
            return found
        raise Missing(f"{origin.title} was not found. {_how_to_get(origin)}.")


def _how_to_get(origin: Origin) -> str:
    if origin.md5s:
        return "Leave out --data to download it"
    prepare = "unpack it" if origin.read else "convert it as datasets/README.md says"
    return f"Get it from {origin.url}, {prepare}, and give its folder as --data"


def _find(folder: Path, pattern: str) -> Path | None:
    """The match nearest the top, at most three levels down."""
    return next(itertools.chain.from_iterable(sorted(folder.glob("*/" * depth + pattern)) for depth in range(4)), None)


@lru_cache(4)
def _read(name: str, paths: tuple[Path, ...]) -> LoadedDomain:
    origin = ORIGINS[name]
    if prepared := paths[0].suffix == ".npz":
        opened = Reader().open(paths[0], name)
    else:
        assert origin.read
        try:
            opened = ArrayInput("arrays", NamedArrays(origin.read(*paths), name))
        except InputError:
            raise
        except Exception as error:  # each format's library has errors of its own
            raise InputError(
                f"{paths[0]}: is damaged, or not laid out as {origin.title} is published ({error!r}). Fetch it again."
            ) from error
    return LoadedDomain(opened.labelled(), prepared, opened.keys.get("adatime_test"))
