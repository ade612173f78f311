"""What a model keeps of its source's channels, and bringing other windows to them."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgeda.data.conform import channels_first, conform, in_layout, window_spec_for
from edgeda.data.layout import Layout
from edgeda.data.subcarriers import in_order, null_channels
from edgeda.data.units import JUDGED_WINDOWS, UnitConverter, describe_channels
from edgeda.data.window_spec import WindowSpec
from edgeda.data.window_stream import WindowStream
from edgeda.data.windows import BLOCK_VALUES, Windows
from edgeda.io import scratch

notes = logging.getLogger("edgeda")

_REORDERED = "%s: its subcarriers are in another order, and are brought to that of %s."


def window_spec_of(source: Windows, layout: Layout) -> WindowSpec:
    """The spec that a model keeps of its source: how the windows are cut, their null subcarriers and their units."""
    spec = replace(window_spec_for(layout, source.rate_hz, source.window_spec), nulls=null_channels(source, layout))
    if layout.kind != "imu" or spec.sensors:
        return spec
    return replace(
        spec, sensors=describe_channels(channels_first(source.subsample(JUDGED_WINDOWS).x, layout), (), source.units)
    )


def fit(windows: Windows, layout: Layout, spec: WindowSpec, owner: str) -> Windows:
    """Bring windows to a model's shape, rate, order of channels and units, or refuse them.

    `layout` and `spec` are the model's, or the source's, and `owner` is its name for messages.
    """
    in_model_units = windows.window_spec is not None  # recordings are converted as they are cut
    windows = conform(windows, layout, spec.rate_hz, owner)
    if layout.kind == "image":
        return windows
    if (ordered := in_order(windows, layout, spec.nulls, owner)) is not windows:
        notes.info(_REORDERED, windows.name, owner)
        windows = ordered
    if in_model_units or not spec.sensors:
        return windows
    converter = UnitConverter(spec.sensors, (), windows.units, windows.name)
    converter.learn(channels_first(windows.subsample(JUDGED_WINDOWS).x, layout))
    if converter.changes:
        blocks = (in_layout(converter(channels_first(block, layout)), layout) for block in windows.blocks())
        windows = replace(windows, x=scratch.stacked(blocks, len(windows)))
    return replace(windows, units=())


class FittedStream:
    """What `fit` would make of a stream's windows, made a block at a time. It is read as `Windows` are."""

    def __init__(self, stream: WindowStream, layout: Layout, spec: WindowSpec, owner: str) -> None:
        self._stream, self._layout, self._spec, self._owner = stream, layout, spec, owner
        self.shape = layout.shape
        self._noted = False

    def __len__(self) -> int:
        return len(self._stream)

    def blocks(self, values: int = BLOCK_VALUES, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """The windows in order, about `values` numbers at a time. `rows`, which must ascend, picks some of them."""
        for block in self._stream.blocks(values, rows):
            windows = conform(self._stream.as_windows(block.x), self._layout, self._spec.rate_hz, self._owner)
            ordered = in_order(windows, self._layout, self._spec.nulls, self._owner)
            if ordered is not windows and not self._noted:
                notes.info(_REORDERED, windows.name, self._owner)
                self._noted = True
            yield ordered.x

    def subset(self, rows: np.ndarray) -> Windows:
        """The windows at these distinct rows, in that order. No others are held."""
        x, places, done = scratch.empty((len(rows), *self.shape), np.float32), np.argsort(rows), 0
        for block in self.blocks(rows=rows[places]):
            x[places[done : done + len(block)]] = block
            done += len(block)
        return replace(self._stream.as_windows(x), times=self._stream.times()[rows])
