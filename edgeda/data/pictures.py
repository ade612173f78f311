"""Picture files as arrays of one size."""

import statistics
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from edgeda.data import scratch
from edgeda.errors import InputError

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
LONGEST_SIDE = 256
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "F")


def read_pictures(paths: Sequence[Path], wanted: tuple[int, int] | None = None) -> np.ndarray:
    """(N, H, W) or (N, H, W, 3) uint8, at the `wanted` width and height or the median, but at most LONGEST_SIDE."""
    widths, heights, greys = zip(*map(_describe, paths), strict=True)
    size = np.array(wanted or [statistics.median_low(widths), statistics.median_low(heights)])
    width, height = np.maximum(1, np.rint(size * min(1, LONGEST_SIDE / size.max()))).astype(int).tolist()
    grey = all(greys)
    x = scratch.empty((len(paths), height, width, *(() if grey else (3,))), np.uint8)

    def decode(row: int) -> None:
        with _opened(paths[row]) as picture:
            x[row] = pixels(picture, width, height, grey)

    with ThreadPoolExecutor(1 if width * height < 64 * 64 else None) as pool:
        list(pool.map(decode, range(len(paths))))
    return x


def pixels(picture: Image.Image, width: int, height: int, grey: bool) -> np.ndarray:
    """The picture as a viewer shows it: upright, and on white where it is transparent."""
    picture.draft(None, (2 * max(width, height),) * 2)
    picture = ImageOps.exif_transpose(picture)
    if picture.mode in ("I", "I;16"):
        picture = Image.fromarray((np.asarray(picture) // 257).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return np.asarray(picture.convert("L" if grey else "RGB").resize((width, height), Image.Resampling.BILINEAR))


def upright(path: Path) -> Image.Image:
    with _opened(path) as picture:
        return ImageOps.exif_transpose(picture)


def size_of(path: Path) -> tuple[int, int]:
    return _describe(path)[:2]


def _describe(path: Path) -> tuple[int, int, bool]:
    with _opened(path) as picture:
        # PNG keeps its EXIF after the pixels, so asking would decode the picture twice.
        sideways = picture.format != "PNG" and picture.getexif().get(0x0112, 1) >= 5
        width, height = picture.size[::-1] if sideways else picture.size
        return width, height, picture.mode in _GREY_MODES


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as picture:
            yield picture
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: the picture is too large ({error}) Scale it down.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: the picture is damaged ({error}). Remove or replace it.") from error
