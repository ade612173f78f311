"""The built-in networks. Each is made from the shape of the front end's output and the number of classes."""

from collections.abc import Callable

from torch import Tensor, nn

Shape = tuple[int, ...]


class MeanAndPeak(nn.Module):
    """Pools over time: the mean sees what lasts, the peak sees a brief event."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(2) + nn.functional.max_pool1d(x, x.shape[2]).flatten(1)


def cnn1d(shape: Shape, classes: int) -> nn.Module:
    def block(before: int, after: int, kernel: int, stride: int) -> list[nn.Module]:
        return [nn.Conv1d(before, after, kernel, stride, kernel // 2, bias=False), nn.BatchNorm1d(after), nn.ReLU()]

    channels, steps = shape
    layers: list[nn.Module] = []
    while steps > 160:  # long windows are brought down cheaply, so that the later layers see as much of them
        stride = 4 if steps > 640 else 2
        layers += block(channels, 24, 2 * stride + 1, stride)
        channels, steps = 24, -(-steps // stride)
    layers += block(channels, 48, 1 if channels > 96 else 3 if channels > 24 else 5, 2 if steps > 64 else 1)
    layers += [*block(48, 64, 5, 2), *block(64, 64, 5, 2), *block(64, 96, 5, 2 if steps > 40 else 1)]
    return nn.Sequential(*layers, MeanAndPeak(), nn.BatchNorm1d(96), nn.Dropout(0.2), nn.Linear(96, classes))


def cnn2d(shape: Shape, classes: int) -> nn.Module:
    def block(before: int, after: int, kernel: int, stride: int) -> list[nn.Module]:
        return [nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(after), nn.ReLU()]

    layers = [*block(shape[0], 24, 5, 2), *block(24, 32, 3, 1), *block(32, 48, 3, 2), *block(48, 64, 3, 1)]
    return nn.Sequential(
        *layers, *block(64, 96, 3, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.BatchNorm1d(96), nn.Linear(96, classes)
    )


BACKBONES: dict[str, Callable[[Shape, int], nn.Module]] = {"cnn1d": cnn1d, "cnn2d": cnn2d}
