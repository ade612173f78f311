"""Movement in CSI amplitudes, with the room taken out."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeda.data.conform import resize_matrix
from edgeda.data.layout import Layout
from edgeda.data.windows import Windows
from edgeda.nn import augment
from edgeda.nn.front_ends.base import FrontEnd, Standardise, pad_time

BANDS = 12
"""The subcarriers are averaged into this many. Set by judgement: each band costs a transform on the device."""
COLUMNS = 100
"""About how many time steps the network gets from a long window. Set by judgement, as detail against work."""
SCALES = ((32, 24), (8, 9), (2, 3))
"""Each transform's length, in columns, and how many of its lowest frequencies are kept. The long one resolves slow
movement, and the short one tells when a quick movement happened. Set by judgement."""
SELECTIVE_SCALE = (4, 5)
"""The same for the one transform of the differences between neighbouring bands."""
FRAMES_PER_LENGTH = 8
"""A long transform changes slowly, so it is taken this often per length and interpolated. Set by judgement: fewer
would save work on the device, and blur more."""
LEVEL_REMOVED = 0.5
"""This share of a window's mean log power is taken out. It tells how much moved, but also how near to the link that
was, so it is neither kept nor removed whole. Set by judgement."""
SLOW_BINS = 4
"""The lowest frequencies, whose level is told to the user as that of slow movement."""


class Spectrum(nn.Module):
    """A short-time Fourier transform with a Hann window, written as a convolution so that it can be exported.

    From (N, 1, rows, time) it gives the power as (N, bins, columns), averaged over the rows.
    """

    kernel: Tensor
    stretch: Tensor

    def __init__(self, length: int, bins: int, hop: int, columns: int) -> None:
        super().__init__()
        self.length, self.bins = length, min(bins, length // 2 + 1)
        self.hop = hop * max(1, length // hop // FRAMES_PER_LENGTH)
        stretch = torch.from_numpy(resize_matrix(columns * hop // self.hop, columns))
        self.register_buffer("stretch", stretch, persistent=False)
        at = torch.arange(length) + 0.5
        window = torch.sin(torch.pi * at / length) ** 2
        phase = 2 * torch.pi * torch.arange(self.bins)[:, None] * at / length
        kernel = torch.cat([phase.cos(), phase.sin()]) * window / window.norm()
        self.register_buffer("kernel", kernel[:, None, None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        reach = self.length - self.hop
        x = pad_time(x, reach // 2, reach - reach // 2) if reach else x
        power = F.conv2d(x, self.kernel, stride=(1, self.hop)).square().mean(2)
        power = power[:, : self.bins] + power[:, self.bins :]
        columns, frames = self.stretch.shape
        return power if frames == columns else F.linear(power[:, :, :frames], self.stretch)


class Spectrogram(FrontEnd):
    """For CSI amplitudes: the log power of movement, by frequency and time.

    Each packet is divided by its mean, which removes the receiver's gain. Each band of subcarriers then loses its mean
    over the window, which is the static channel and so the room. What is left goes through Fourier transforms of
    several lengths, whose frequencies become the network's channels.
    """

    summary = "the spectrogram of movement, without the receiver's gain and the static channel"
    has_levels = True

    bands: Tensor
    floor: Tensor
    """Added to each packet's gain, so that an empty packet is not divided by zero."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        channels, steps = layout.canonical
        self.hop = max(2, round(steps / COLUMNS))
        # Neighbouring subcarriers move together, so their mean has the same movement and less noise.
        bands = F.adaptive_avg_pool1d(torch.eye(channels), min(BANDS, channels)).T
        self.register_buffer("bands", bands[:, :, None].contiguous(), persistent=False)
        self.register_buffer("floor", torch.zeros(()))
        scales = (*SCALES, SELECTIVE_SCALE)
        columns = steps // self.hop
        spectra = [Spectrum(min(length, columns) * self.hop, bins, self.hop, columns) for length, bins in scales]
        self.spectra = nn.ModuleList(spectra)
        self.standardise = Standardise(sum(spectrum.bins for spectrum in spectra) + 1, shared_scale=True)

    @classmethod
    def suits(cls, source: Windows, layout: Layout) -> bool:
        """Amplitudes are never negative, and most of their power is the static channel."""
        if not super().suits(source, layout) or layout.canonical[0] < 4 or layout.canonical[1] < 16:
            return False
        x = FrontEnd(layout).canonical(torch.from_numpy(next(source.subsample(64).blocks())))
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
        # Long echoes differ from one band to the next, and short ones do not.
        views = [*[motion] * len(SCALES), motion[:, :, 1:] - motion[:, :, :-1]]
        power = [spectrum(view) for spectrum, view in zip(self.spectra, views, strict=True)]
        z = (torch.cat([*power, F.avg_pool1d(change, self.hop)], 1) + 1e-6).log()
        return self.standardise(z - LEVEL_REMOVED * z.mean((1, 2), keepdim=True))

    def describe(self, level_changes: np.ndarray) -> str:
        level = level_changes / max(float(self.standardise.gain.max()), 1e-12)
        decibels = 10 / math.log(10) * (level + LEVEL_REMOVED / (1 - LEVEL_REMOVED) * level.mean())
        noise, movement = decibels[-1], decibels[:SLOW_BINS].mean()
        return f"against the source, the radio's noise floor is {noise:+.1f} dB and slow movement {movement:+.1f} dB"

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        x = augment.warp_time(prepared, stretch=0.08 * strength, shift=0.35 * strength)
        x = x + 0.25 * strength * augment.slow_curve(x, knots=8)
        x = augment.rescale(x, overall=0.25 * strength, per_channel=0.1 * strength)
        return augment.offset(x, overall=0.05 * strength, per_channel=0.1 * strength)
