"""What kind of sensor an array comes from, and what its axes are."""

from dataclasses import dataclass

import numpy as np

from edgeda.data.windows import Windows
from edgeda.errors import InputError, times

KINDS = ("csi", "imu", "image", "generic")
FEW_CHANNELS = 24
COLOURS = (1, 3, 4)


@dataclass(frozen=True)
class Layout:
    kind: str
    shape: tuple[int, ...]
    """Of one window, as stored."""
    channels_last: bool = False
    """(H, W, C) for an image, (time, channels) for a signal."""
    full_scale: float = 1.0
    """The value of a white pixel."""

    @property
    def canonical(self) -> tuple[int, ...]:
        """(C, H, W) for an image, (channels, time) for a signal."""
        shape = (self.shape[-1], *self.shape[:-1]) if self.channels_last else self.shape
        if self.kind == "image":
            return shape if len(shape) == 3 else (1, *shape)
        return int(np.prod(shape[:-1])), shape[-1]

    def __str__(self) -> str:
        if self.kind == "image":
            colours, height, width = self.canonical
            return f"{'grey' if colours == 1 else 'colour'} images, {height} high and {width} wide"
        sensor = {"csi": "WiFi CSI", "imu": "IMU signals", "generic": "generic signals"}[self.kind]
        order = ", stored time first" if self.channels_last else ""
        return f"{sensor}, {self.canonical[0]} channels × {self.canonical[1]} time steps{order}"


def layout_of(windows: Windows, kind: str | None = None) -> Layout:
    """`kind` overrides what the input says of itself, which overrides the guess from its shape and values."""
    shape, kind = windows.shape, kind or windows.kind
    if kind is not None and kind not in KINDS:
        raise InputError(f"{windows.name}: `{kind}` is not a kind of sensor. Choose from {', '.join(KINDS)}.")
    if kind == "image" or (kind is None and _looks_like_image(shape)):
        return _image_layout(windows)
    sample = windows.spread(64).x.astype(np.float32)
    time_first = len(shape) == 2 and shape[1] <= min(FEW_CHANNELS, shape[0] / 4) and _smoother_down_rows(sample)
    channels, steps = Layout("generic", shape, time_first).canonical
    if kind is None:
        if len(shape) == 1:
            kind = "generic"
        elif channels <= FEW_CHANNELS:
            kind = "imu"
        else:
            kind = "csi" if sample.min() >= 0 else "generic"
    if steps < 2:
        raise InputError(f"{windows.name}: windows of {times(shape)} have one time step. Put time on the last axis.")
    return Layout(kind, shape, time_first)


def layout_like(windows: Windows, source: Layout) -> Layout:
    """Pictures may differ in size and colours from one input to the next; signals may not."""
    return layout_of(windows, "image") if source.kind == "image" else source


def _looks_like_image(shape: tuple[int, ...]) -> bool:
    if len(shape) == 3:
        return shape[0] in COLOURS or shape[2] in COLOURS
    return len(shape) == 2 and shape[0] == shape[1]


def _smoother_down_rows(sample: np.ndarray) -> bool:
    """Time is the axis along which neighbouring values are alike."""
    return bool(np.abs(np.diff(sample, axis=1)).mean() <= np.abs(np.diff(sample, axis=2)).sum() / sample.size)


def _image_layout(windows: Windows) -> Layout:
    shape = windows.shape
    if len(shape) == 1 or (len(shape) == 3 and not _looks_like_image(shape)):
        raise InputError(
            f"{windows.name}: windows of {times(shape)} are not images. "
            "Give (N, H, W), (N, H, W, C) or (N, C, H, W) with 1, 3 or 4 colours."
        )
    brightest = float(windows.spread(256).x.max())
    full_scale = 1.0 if brightest <= 8 and windows.x.dtype != np.uint8 else 255.0 if brightest <= 255 else 65535.0
    if windows.x.dtype == np.uint8 and brightest == 1:
        full_scale = 1.0
    return Layout("image", shape, len(shape) == 3 and shape[2] in COLOURS, full_scale)
