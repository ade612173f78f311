"""Which cell of an ESP32 line holds what. The count of cells and the place of the MAC tell the layouts apart."""

import re
from typing import NamedTuple

MARKER = "CSI_DATA"
MAC = re.compile(r"[0-9A-Fa-f]{2}(?::[0-9A-Fa-f]{2}){5}")


class Columns(NamedTuple):
    format: str
    array: int
    """The array's cell, which is also the count of cells before it."""
    mac: int
    time: int
    length: int
    secondary: int | None
    state: int | None


def _radio(format: str, array: int, mac: int, length: int) -> Columns:
    """Most firmware prints the same 19 radio fields after the MAC."""
    return Columns(format, array, mac, mac + 16, length, mac + 15, mac + 19)


TOOL = "esp32-tool"
FIRMWARE = {
    columns.array: columns
    for columns in (
        _radio("esp32-recv", 24, 2, 22),
        # Some C5 and C6 builds print the packet format where the others print the receive state.
        Columns("esp32-recv-c5c6", 14, 2, 9, 12, None, None),
        _radio(TOOL, 25, 2, 24),
        _radio("esp32-console", 29, 5, 27),
        _radio("esp32-console", 27, 5, 25),
        _radio("esp32-console", 26, 4, 24),
    )
}
_NAMES = {
    "array": ("data", "csidata", "csi"),
    "mac": ("mac",),
    "time": ("localtimestamp",),
    "length": ("len",),
    "secondary": ("secondarychannel", "channelsecondary"),
    "state": ("rxstate",),
}


def plain_name(cell: str) -> str:
    return re.sub("[^a-z0-9]", "", cell.lower())


def from_header(cells: list[str]) -> Columns | None:
    """The columns that a header names, or None if the line is no header."""
    names = list(map(plain_name, cells))
    found = {key: next((names.index(name) for name in known if name in names), None) for key, known in _NAMES.items()}
    array, mac, time, length, secondary, state = found.values()
    if array is None or mac is None or time is None or length is None:
        return None
    columns = Columns("esp32-resaved", array, mac, time, length, secondary, None if secondary is None else state)
    firmware = FIRMWARE.get(array)
    return firmware if firmware and firmware[1:] == columns[1:] else columns
