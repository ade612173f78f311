"""Stand-ins for devices, on pseudo-terminals and loopback sockets of this process."""

import os
import socket
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from edgeda.devices.recognition import Recogniser

posix = pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs pseudo-terminals")


def decode(*pieces):
    recogniser = Recogniser()
    frames = [frame for piece in pieces for frame in recogniser.feed(piece)] + recogniser.feed(b"", complete=True)
    return frames, recogniser


def esp32_line(values, time_us=0, mac="02:00:00:00:00:01", secondary=0, state=0, length=None):
    radio = f"-50,11,1,0,0,0,1,0,0,0,0,-96,0,11,{secondary},{time_us},0,44,{state}"
    return f'CSI_DATA,1,{mac},{radio},{length or len(values)},0,"[{",".join(map(str, values))}]"\n'.encode()


def pieces_of(content, seed, longest=3000):
    cuts = np.random.default_rng(seed).integers(1, longest, len(content)).cumsum()
    cuts = [0, *cuts[cuts < len(content)], len(content)]
    return [content[cuts[k] : cuts[k + 1]] for k in range(len(cuts) - 1)]


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def in_background(work):
    """`work` is given an event that is set when the test is over."""
    over = threading.Event()
    thread = threading.Thread(target=work, args=(over,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join(5)


@contextmanager
def serial_board(pieces, pause=0.0):
    """A port that sends `pieces` once it has been opened. A number among them is a wait."""
    import select
    import tty

    ours, theirs = os.openpty()
    tty.setraw(theirs)
    name, poll = os.ttyname(theirs), select.poll()
    os.close(theirs)
    os.set_blocking(ours, False)
    poll.register(ours, select.POLLOUT)

    def send(over):
        while any(event & select.POLLHUP for _, event in poll.poll(50)) and not over.wait(0.01):
            pass
        over.wait(0.15)
        for piece in pieces:
            if over.wait(piece if isinstance(piece, float) else pause):
                return
            while isinstance(piece, bytes) and piece and not over.is_set():
                poll.poll(50)
                with suppress(OSError):
                    piece = piece[os.write(ours, piece) :]

    with in_background(send):
        yield name
    os.close(ours)


@contextmanager
def udp_board(pieces, pause=0.001):
    port = free_port()

    def send(over):
        over.wait(0.5)
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for piece in pieces:
                if over.is_set():
                    return
                sender.sendto(piece, ("127.0.0.1", port))
                time.sleep(pause)

    with in_background(send):
        yield f"udp://:{port}"
