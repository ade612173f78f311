"""CSI lines from ESP32 firmware: Espressif's examples and console, ESP32-CSI-Tool, and tables made from them."""

import binascii
import re
from functools import lru_cache
from itertools import pairwise

import numpy as np

from edgeda.devices.decoder import Form, Frame
from edgeda.devices.esp32_layouts import FIRMWARE, MAC, MARKER, TOOL, Columns, from_header
from edgeda.devices.esp32_tones import c5c6_form, classic_form, looks_centred
from edgeda.devices.text import LineDecoder, as_text, cells_of, number

_MARKED = re.compile(MARKER + r'"? ?[,;\t|]')

_Line = tuple[Columns, list[str], str]
"""The layout, the cells, and the text of the array."""


class Esp32Decoder(LineDecoder):
    format = "esp32"
    clock_period_us = 2**32

    def __init__(self) -> None:
        super().__init__()
        self._header: Columns | None = None
        self._resaved = False
        self._centred: dict[int, bool] = {}

    @classmethod
    def recognises(cls, start: bytes, complete: bool) -> bool:
        return bool(_MARKED.search(text := as_text(start)) or re.search("(?i)local.?timestamp", text))

    def whole(self, text: str) -> int:
        whole = super().whole(text)
        # Datagrams often carry a frame with no line end.
        return whole if self._resaved or text.count(MARKER, whole) < 2 else text.rfind(MARKER)

    def decode(self, lines: list[str]) -> list[Frame]:
        found: list[_Line] = []
        for line in lines:
            parts = line.split(MARKER)
            if len(parts) == 2 and not self._resaved and (printed := _as_printed(parts[1])):
                found.append(printed)
            else:
                found += self._unusual(line, parts)
        arrays = _integers([line[2] for line in found])
        return [frame for line, values in zip(found, arrays, strict=True) if (frame := self._frame(line, values))]

    def encode(self, frame: Frame) -> bytes:
        """As its firmware prints it, with any text that a user or a logger added left out."""
        columns, cells, _ = frame.record
        if columns is not FIRMWARE.get(columns.array):
            original, columns = columns, FIRMWARE[14 if columns.secondary is None else 24]
            moved = dict(zip(columns[2:], original[2:], strict=True))
            cells = [cells[at] if (at := moved.get(k)) is not None else "0" for k in range(columns.array)]
            cells[columns.length] = str(len(frame.values))
        kept = [
            cell if re.fullmatch(r"[-+.:0-9A-Fa-f ]+|AP|STA|PASSIVE", cell) else "0"
            for cell in cells[1 : columns.array]
        ]
        numbers = map(str, frame.values.astype(int).tolist())
        array = f"[{' '.join(numbers)} ]" if columns.format == TOOL else f'"[{",".join(numbers)}]"'
        return ",".join([MARKER, *kept, array + "\n"]).encode()

    def _unusual(self, line: str, parts: list[str]) -> list[_Line]:
        """A header, a line that a spreadsheet or a terminal changed, or no frame at all."""
        if "mac" in line.lower() and (header := from_header(cells_of(line))):
            self._header, self._resaved = header, header.format == "esp32-resaved"
            return []
        if self._header and len(parts) <= 2 and (whole := _as_table(cells_of(line), self._header)):
            return [whole]
        found = []
        for part in parts[1:]:
            if _MARKED.match(MARKER + part):
                cells = cells_of(MARKER + part.removeprefix('"'))
                tables = (_as_table(cells, columns) for columns in FIRMWARE.values())
                if frame := _as_printed(part) or next(filter(None, tables), None):
                    found.append(frame)
                else:
                    self.damaged["line cut or garbled"] += 1
        return found

    def _frame(self, line: _Line, values: np.ndarray | None) -> Frame | None:
        columns, cells, _ = line
        format, _, mac, clock, length, channel, state = columns
        try:
            sender = _sender(cells[mac])
            time, stated = _integer(cells[clock]), _usual_integer(cells[length])
            secondary = None if channel is None else _usual_integer(cells[channel])
            sound = state is None or _usual_integer(cells[state]) == 0
        except ValueError:
            values = None
        if values is None:
            self.damaged["line cut or garbled"] += 1
            return None
        count, form = len(values), None
        # ESP32-CSI-Tool prints only the first 128 values of a longer buffer, or one amplitude for each pair.
        shortens = format in (TOOL, "esp32-resaved")
        if count == stated or (shortens and count == 128 < stated):
            form = self._form(values, secondary) if count % 2 == 0 else None
        elif shortens and count in (64, stated // 2) and values.min() >= 0:
            form = classic_form(count, bool(secondary), pairs=False)
        if form is None:
            self.damaged["unknown length" if count == stated else "numbers missing or extra"] += 1
            return None
        self.format = format
        return Frame._make((values, form, time, sender, sound, line, False))

    def _form(self, values: np.ndarray, secondary: int | None) -> Form | None:
        count = len(values) // 2
        if secondary is not None:
            return classic_form(count, secondary != 0)
        if count not in self._centred and c5c6_form(count, True):
            self._centred[count] = looks_centred(values)
        return c5c6_form(count, self._centred[count]) if count in self._centred else None


@lru_cache(256)
def _sender(cell: str) -> str:
    if not MAC.fullmatch(cell.strip()):
        raise ValueError(cell)
    return cell.strip().lower()


def _integer(cell: str) -> int:
    try:
        return int(cell)
    except ValueError:
        value = number(re.sub(r"[,.'\s](?=\d{3})", "", cell))  # as a spreadsheet formats it
        if value is None:
            raise
        return int(value)


_usual_integer = lru_cache(256)(_integer)


def _as_printed(after_marker: str) -> _Line | None:
    head, _, rest = after_marker.partition("[")
    array, closed, _ = rest.partition("]")
    cells = head.split(",")
    columns = FIRMWARE.get(len(cells) - 1) if '"' not in head[:-1] else None  # a quoted cell may hold commas
    return (columns, cells, array) if columns and closed and cells[0] == "" and cells[-1] in ("", '"') else None


def _as_table(cells: list[str], columns: Columns) -> _Line | None:
    if len(cells) <= max(k for k in columns[1:] if k is not None) or not MAC.fullmatch(cells[columns.mac]):
        return None
    array = cells[columns.array]
    if len(array) < 100 or array.startswith("[") != array.endswith("]"):
        return None
    if columns.format == "esp32-console" and not array.startswith("["):
        try:
            array = " ".join(map(str, np.frombuffer(binascii.a2b_base64(array, strict_mode=True), np.int8)))
        except ValueError:
            return None
    return columns, cells, array.strip("[]")


def _integers(arrays: list[str]) -> list[np.ndarray | None]:
    """Each array's numbers, of up to four digits, or None if it holds anything else.

    Sound text is checked and parsed all at once, on its bytes: numpy.fromstring alone takes twice as long.
    """
    if not arrays:
        return []
    code = np.frombuffer(",".join(["    ", *arrays, ""]).encode("ascii", "replace"), np.uint8)
    digit, minus, comma, space = code - 48 < 10, code == 45, code == 44, code == 32
    two_digits = digit[1:] & digit[:-1]
    flaws = (
        ~(digit | minus | comma | space),
        (minus[1:] & digit[:-1]) | (minus[:-1] & ~digit[1:]) | (comma[1:] & comma[:-1]),
        comma[2:] & space[1:-1] & comma[:-2],
        two_digits[3:] & two_digits[1:-2] & digit[:-4],
    )
    if any(flaw.any() for flaw in flaws):
        half = len(arrays) // 2
        return _integers(arrays[:half]) + _integers(arrays[half:]) if half else [None]
    # At each byte: the last two digits so far, and whether a minus stands before them.
    digits = (code - 48) * digit.view(np.uint8)
    low, negative = digits[2:] + 10 * digits[1:-1], minus[1:-1] | (minus[:-2] & digit[1:-1])
    ends = np.flatnonzero(digit[2:-1] & ~digit[3:])
    numbers = (low.view(np.int8) * (1 - 2 * negative.view(np.int8))).take(ends).astype(np.float32)
    long = np.flatnonzero((two_digits[:-1]).take(ends))
    before = ends[long] - 2
    numbers[long] = (numbers[long] + 100.0 * low[before]) * (1 - 2.0 * negative[before])
    edges = np.searchsorted(ends, np.cumsum([2, *(len(array) + 1 for array in arrays)])).tolist()
    return [numbers[start:end] for start, end in pairwise(edges)]
