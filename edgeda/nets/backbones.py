"""The built-in networks. Each is made from the shape of the front end's output and the number of classes."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

Shape = tuple[int, ...]


class MeanAndPeak(nn.Module):
    """Pools over time: the mean sees what lasts, the peak sees a brief event."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(2) + nn.functional.max_pool1d(x, x.shape[2]).flatten(1)


def cnn1d(shape: Shape, classes: int, width: float = 1) -> nn.Module:
    def block(after: int, kernel: int, stride: int) -> list[nn.Module]:
        nonlocal channels
        before, channels = channels, _scaled(after, width)
        return [
            nn.Conv1d(before, channels, kernel, stride, kernel // 2, bias=False),
            nn.BatchNorm1d(channels),
            nn.ReLU(),
        ]

    channels, steps = shape
    layers: list[nn.Module] = []
    while steps > 160:  # long windows are brought down cheaply, so that the later layers see as much of them
        stride = 4 if steps > 640 else 2
        layers += block(24, 2 * stride + 1, stride)
        steps = -(-steps // stride)
    layers += block(48, 1 if channels > 96 else 3 if channels > 24 else 5, 2 if steps > 64 else 1)
    layers += [*block(64, 5, 2), *block(64, 5, 2), *block(96, 5, 2 if steps > 40 else 1)]
    return nn.Sequential(
        *layers, MeanAndPeak(), nn.BatchNorm1d(channels), nn.Dropout(0.2), nn.Linear(channels, classes)
    )


def cnn2d(shape: Shape, classes: int, width: float = 1) -> nn.Module:
    def block(after: int, kernel: int, stride: int) -> list[nn.Module]:
        nonlocal channels
        before, channels = channels, _scaled(after, width)
        return [
            nn.Conv2d(before, channels, kernel, stride, kernel // 2, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
        ]

    channels = shape[0]
    layers = [*block(24, 5, 2), *block(32, 3, 1), *block(48, 3, 2), *block(64, 3, 1)]
    return nn.Sequential(
        *layers,
        *block(96, 3, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.BatchNorm1d(channels),
        nn.Linear(channels, classes),
    )


def _scaled(channels: int, width: float) -> int:
    return max(8, 4 * round(channels * width / 4))


WIDTHS = {"-large": 2.0, "": 1.0, "-small": 0.5, "-tiny": 0.25}
BACKBONES: dict[str, Callable[..., nn.Module]] = {
    family.__name__ + size: partial(family, width=width) for family in (cnn1d, cnn2d) for size, width in WIDTHS.items()
}
