"""The host's side of the protocol, against the firmware built for this machine, on a line that can be damaged."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import edgeda
import qemu
from boards import posix, serial_board
from edgeda import InputError
from edgeda.runtime import board
from needs import need

pytestmark = posix


@pytest.fixture(scope="module")
def firmware(home_model, tmp_path_factory):
    need(shutil.which("cc"), "needs a C compiler")
    home_model.export(folder := tmp_path_factory.mktemp("firmware"), int8=True, formats=["c"])
    sources = ["model.c", qemu.SOURCES / "serve.c", Path(__file__).with_name("host_port.c")]
    subprocess.run(["cc", "-O1", "-I.", "-I", qemu.SOURCES, *sources, "-lm", "-o", "firmware"], cwd=folder, check=True)
    return folder / "firmware"


@contextmanager
def running(firmware):
    import tty

    ours, theirs = os.openpty()
    tty.setraw(theirs)
    with subprocess.Popen([firmware], stdin=ours, stdout=ours) as process:
        try:
            yield os.ttyname(theirs), theirs
        finally:
            process.kill()
    os.close(ours)
    os.close(theirs)


def test_a_real_clock_gives_times_even_after_a_half_sent_message(firmware, home_model):
    with running(firmware) as (port, line):
        os.write(line, board.START + b"L\x00\x04half")
        with edgeda.Board(home_model.quantised(), port) as connected:
            report = connected.bench(0.05)
    timing = report.results[0]
    assert not report.emulated and timing.instructions is None and timing.p99_us > 0
    assert timing.runs * timing.median_us == pytest.approx(5 * 50_000, rel=0.6)


@pytest.mark.parametrize("damaged", [1, 3])
def test_a_damaged_message_is_sent_again_and_then_reported(firmware, home_model, home, damaged):
    with running(firmware) as (port, _), edgeda.Board(home_model.quantised(), port) as connected:
        write, flips = connected._port.write, iter([1] * damaged)
        connected._port.write = lambda data: write(data[:-1] + bytes([data[-1] ^ next(flips, 0)]))
        if damaged == 1:
            assert connected.predict(home["x"][:1]) == ["idle"]
        else:
            with pytest.raises(InputError, match="bad checksum, three times"):
                connected.predict(home["x"][:1])


def test_a_silent_board_is_reported(home_model, monkeypatch):
    monkeypatch.setattr(board, "REPLY_SECONDS", 0.2)
    with serial_board([b"some other firmware\n"]) as port, pytest.raises(InputError, match="does not answer"):
        edgeda.Board(home_model, port)
