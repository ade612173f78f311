"""ESP32 CSI that a logger spread over columns named sub_0, sub_1 and so on, beside the host's time."""

import re

import numpy as np

from edgeda.devices.decoder import Form, Frame
from edgeda.devices.esp32_layouts import plain_name
from edgeda.devices.esp32_tones import classic_form, looks_centred
from edgeda.devices.text import LineDecoder, as_text, cells_of, clock_us, number

VALUES = 128
"""They are 64 pairs, not 128 tones."""


class Esp32WideDecoder(LineDecoder):
    format = "esp32-wide"

    def __init__(self) -> None:
        super().__init__()
        self._columns: list[int] = []
        self._time: int | None = None
        self._form: Form | None = None

    @classmethod
    def recognises(cls, start: bytes, complete: bool) -> bool:
        return bool(re.search(r"(?i)sub[_ ]?127\b", as_text(start)))

    def decode(self, lines: list[str]) -> list[Frame]:
        frames = []
        for cells in map(cells_of, lines):
            if sum("sub" in cell.lower() for cell in cells) >= VALUES:
                self._read_header(list(map(plain_name, cells)))
            elif self._columns and sum(number(cell) is not None for cell in cells) > 8:
                values = [number(cells[k]) if k < len(cells) else None for k in self._columns]
                if None in values or (self._time or 0) >= len(cells):
                    self.damaged["numbers missing or extra"] += 1
                else:
                    frames.append(self._frame(np.array(values, np.float32), cells))
        return frames

    def header(self, first: Frame) -> bytes:
        return ",".join(["time", *(f"sub_{k}" for k in range(VALUES))]).encode() + b"\n"

    def encode(self, frame: Frame) -> bytes:
        return ",".join([f"{(frame.time_us or 0) / 1e6:.6f}", *(f"{x:g}" for x in frame.values)]).encode() + b"\n"

    def _read_header(self, names: list[str]) -> None:
        wanted = [f"sub{k}" for k in range(VALUES)]
        self._columns = [names.index(name) for name in wanted] if set(wanted) <= set(names) else []
        self._time = next((k for k, name in enumerate(names) if "time" in name), None)

    def _frame(self, values: np.ndarray, cells: list[str]) -> Frame:
        self._form = self._form or classic_form(VALUES // 2, looks_centred(values))
        assert self._form
        time = None
        if self._time is not None:
            seconds = number(cells[self._time])
            # Unix time in seconds stays under 10^11, and in milliseconds above it.
            time = clock_us(cells[self._time]) if seconds is None else round(seconds * (1e6 if seconds < 1e11 else 1e3))
        return Frame(values, self._form, time, "", True, None)
