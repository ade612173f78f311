"""Movement in CSI amplitudes, with the room taken out."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeda.data.layout import Layout
from edgeda.data.windows import Windows
from edgeda.nets import augment
from edgeda.nets.front_ends.base import FrontEnd, Standardise, pad_time

BANDS = 15
COLUMNS = 50
SCALES = ((16, 24), (4, 9), (1, 3))
"""Each transform's length, in hops, and how many of its lowest frequencies are kept."""


class Spectrum(nn.Module):
    """Power per frequency and hop, averaged over the rows of a (N, 1, rows, time) input."""

    kernel: Tensor

    def __init__(self, length: int, bins: int, hop: int) -> None:
        super().__init__()
        self.length, self.bins, self.hop = length, min(bins, length // 2 + 1), hop
        at = torch.arange(length) + 0.5
        window = torch.sin(torch.pi * at / length) ** 2
        phase = 2 * torch.pi * torch.arange(self.bins)[:, None] * at / length
        kernel = torch.cat([phase.cos(), phase.sin()]) * window / window.norm()
        self.register_buffer("kernel", kernel[:, None, None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        reach = self.length - self.hop
        x = pad_time(x, reach // 2, reach - reach // 2) if reach else x
        power = F.conv2d(x, self.kernel, stride=(1, self.hop)).square().mean(2)
        return power[:, : self.bins] + power[:, self.bins :]


class Spectrogram(FrontEnd):
    summary = "the spectrogram of movement, without the receiver's gain and the static channel"

    bands: Tensor
    floor: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        channels, steps = layout.canonical
        self.hop = max(2, round(steps / COLUMNS))
        # Neighbouring subcarriers move together, so their mean has the same movement and less noise.
        bands = F.adaptive_avg_pool1d(torch.eye(channels), min(BANDS, channels)).T
        self.register_buffer("bands", bands[:, :, None].contiguous(), persistent=False)
        self.register_buffer("floor", torch.zeros(()))
        self.spectra = nn.ModuleList(
            Spectrum(min(hops, steps // self.hop) * self.hop, bins, self.hop) for hops, bins in SCALES
        )
        self.standardise = Standardise(sum(spectrum.bins for spectrum in self.spectra) + 1, shared_scale=True)

    @classmethod
    def suits(cls, source: Windows, layout: Layout) -> bool:
        """Amplitudes are never negative, and most of their power is the static channel."""
        if layout.canonical[0] < 4 or layout.canonical[1] < 16:
            return False
        x = FrontEnd(layout).canonical(torch.from_numpy(next(source.spread(64).blocks())))
        return bool(x.min() >= 0 and x.mean(2).square().mean() > 0.5 * x.square().mean())

    def fit(self, sample: Tensor) -> None:
        self.floor = 1e-6 * sample.mean() + 1e-30
        self.standardise.fit(self.prepare(sample))

    def prepare(self, raw: Tensor) -> Tensor:
        x = self.canonical(raw)
        x = x / (x.mean(1, keepdim=True).clamp_min(0) + self.floor)  # each packet has its own gain
        motion = F.conv1d(x, self.bands)
        motion = (motion - motion.mean(2, keepdim=True))[:, None]
        # Packet-to-packet change of single subcarriers: the noise floor, and whatever the bands average away.
        change = pad_time((x[:, :, 1:] - x[:, :, :-1]).square().mean(1, keepdim=True), 1, 0)
        power = torch.cat([*(spectrum(motion) for spectrum in self.spectra), F.avg_pool1d(change, self.hop)], 1)
        z = (power + 1e-6).log()
        # The overall level tells how much moved, but also how near it was: half of it is kept.
        return self.standardise(z - 0.5 * z.mean((1, 2), keepdim=True))

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        x = augment.warp_time(prepared, 0.15 * strength, 0.3 * strength)
        return augment.offset(augment.rescale(x, 0.2 * strength, 0.1 * strength), 0.2 * strength, 0.2 * strength)
