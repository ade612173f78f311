"""Simulated WiFi CSI for the demo and the tests: a room's static multipath, plus one moving reflector per gesture."""

import numpy as np

GESTURES = ("idle", "push", "wave", "circle", "knock")
RATE_HZ = 50.0
WAVELENGTH_M = 0.125
"""At 2.4 GHz."""
TONES = np.r_[-26:0, 1:27]
"""The 52 subcarriers that 802.11g uses of a 20 MHz channel's 64."""
TONE_SPACING_HZ = 312.5e3
LIGHT_M_PER_S = 3e8


class Room:
    """A simulated room with one WiFi link. Its figures are invented, to give a shift that adaptation can undo."""

    def __init__(self, seed: int, echo: float, reach: float, noise: float) -> None:
        """`echo` is the hand's reflection against the direct path, `reach` how much its travel changes the path."""
        self._random, self.echo, self.reach, self.noise = np.random.default_rng(seed), echo, reach, noise
        self._clock_us = 0
        lengths = self._random.uniform(5, 90, 8)
        self._static = (np.r_[1, self._random.uniform(0.1, 0.35, 7)] @ _path(lengths))[:, None]

    def gesture(self, name: str, steps: int = 100) -> np.ndarray:
        """Complex CSI, (subcarriers, time), in the units of an 8-bit radio."""
        uniform, metres = self._random.uniform, self._travel(name, steps)
        return self._received(uniform(0.7, 1.3), uniform(15, 45) + self.reach * uniform(0.8, 1.2) * metres)

    def capture(self, name: str, steps: int = 100) -> bytes:
        """A take as Espressif's receiver example prints it, with a little jitter in time."""
        return self._printed(self.gesture(name, steps))

    def everyday_capture(self, gestures: int, idle_share: float = 0.8, steps: int = 100) -> bytes:
        """One uncut take, in which each gesture comes so many times, in random order, between stretches of rest."""
        uniform, path = self._random.uniform, [np.array([30.0])]
        for name in self._random.permutation(np.repeat(GESTURES[1:], gestures)):
            rest = round(steps * idle_share / (1 - idle_share) * uniform(0.5, 1.5))
            for metres in self._travel("idle", rest), self._travel(name, steps):
                path.append(path[-1][-1] + self.reach * uniform(0.8, 1.2) * metres)
        return self._printed(self._received(1.0, np.concatenate(path)))

    def _travel(self, name: str, steps: int) -> np.ndarray:
        """How far the hand is from where it began, in metres."""
        uniform = self._random.uniform
        phase = np.clip((np.linspace(0, 1, steps) - uniform(0.05, 0.3)) / uniform(0.5, 0.7), 0, 1)
        return {
            "idle": 0.002 * np.sin(2 * np.pi * phase),
            "push": 0.5 * (1 - np.cos(np.pi * phase)) / 2,
            "wave": 0.06 * np.sin(6 * np.pi * phase),
            "circle": 0.2 * (1 - np.cos(2 * np.pi * phase)),
            "knock": 0.05 * np.maximum(0, np.sin(4 * np.pi * phase)) ** 2,
        }[name]

    def _received(self, strength: float, path_metres: np.ndarray) -> np.ndarray:
        normal, moving = self._random.standard_normal, self.echo * strength * _path(path_metres).T
        noise = self.noise * (normal(moving.shape) + 1j * normal(moving.shape))
        gain = 25 * np.exp(0.1 * normal(len(path_metres)))  # the radio rescales every packet
        return gain * (self._static + moving + noise)

    def _printed(self, received: np.ndarray) -> bytes:
        csi, lines = np.zeros((received.shape[1], 64), complex), []
        csi[:, TONES] = received.T
        pairs = np.clip(np.rint(np.stack([csi.imag, csi.real], 2)), -128, 127).astype(int).reshape(len(csi), -1)
        for count, values in enumerate(pairs.tolist()):
            self._clock_us = (self._clock_us + round(1e6 / RATE_HZ) + int(self._random.integers(-300, 301))) % 2**32
            radio = f"-50,11,1,0,0,0,1,0,0,0,0,-96,0,11,0,{self._clock_us},0,44,0"
            lines.append(f'CSI_DATA,{count},1a:00:00:00:00:00,{radio},128,0,"[{",".join(map(str, values))}]"\n')
        return "".join(lines).encode()

    def recordings(self, repeats: int) -> dict[str, np.ndarray]:
        """Amplitudes and labels under the keys of an .npz."""
        y = np.repeat(np.arange(len(GESTURES)), repeats)
        x = np.abs([self.gesture(GESTURES[label]) for label in y]).astype(np.float32)
        return {"x": x, "y": y, "classes": np.array(GESTURES), "rate_hz": np.array(RATE_HZ)}


def lab() -> Room:
    """The room that the demo trains in: a strong echo and little noise."""
    return Room(seed=1, echo=0.25, reach=1.6, noise=0.01)


def home() -> Room:
    """Other walls, a noisier link, and a hand that is further from it and moves across it."""
    return Room(seed=2, echo=0.12, reach=1.1, noise=0.04)


def _path(metres: np.ndarray) -> np.ndarray:
    """The response of each tone to paths of these lengths: (paths, subcarriers)."""
    return np.exp(-2j * np.pi * metres[:, None] * (1 / WAVELENGTH_M + TONES * TONE_SPACING_HZ / LIGHT_M_PER_S))
