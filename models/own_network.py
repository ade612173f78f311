"""An example of a network of your own: edgeda adapt ... --network models/own_network.py:Separable"""

from torch import Tensor, nn


class Separable(nn.Module):
    """Depthwise-separable residual blocks for signals. `channels` is that of the front end's output."""

    def __init__(self, channels: int, classes: int, width: int = 32) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(channels, width, 3, stride=2), nn.BatchNorm1d(width), nn.ReLU())
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(width, width, 5, padding="same", dilation=dilation, groups=width),
                nn.Conv1d(width, width, 1),
                nn.BatchNorm1d(width),
            )
            for dilation in (1, 2)
        )
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        for block in self.blocks:
            x = (x + block(x)).relu()
        return self.head(x.mean(2))
