"""Finding how a motion sensor is turned or mirrored, and its scale, against the source.

The network labels the target from the channels that do not depend on orientation. Each class then has a few moments
that turn with the sensor, such as where gravity points and along which axes it moves. The search is for the turn that
brings each class's moments nearest to the same class's in the source.
"""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeda.calibration.pseudo_labels import normalised
from edgeda.calibration.votes import Votes

# These were set by hand on the IMU field pairs, UCI-HAR and HHAR. A misfit is the log of a squared distance.
SMALL_TURN_GAIN, LARGE_TURN_GAIN = 0.1, 0.2
"""A tilt must lower the misfit by the first, and a turn to other axes must beat the best tilt by the second."""
FITS, FITS_ONE_CLASS = 0.3, 0.0
"""A turn that leaves a larger misfit is not believed: it may only be making one class look like another. That is
easiest where the target has one class."""
ONE_CLASS = 0.6
"""It is taken to have one class if that has this share of the weight."""
NEAR = 0.3
"""Added to each class's squared distance, so that one class that fits perfectly cannot outvote the others."""
BETWEEN_CLASSES = 0.05
"""This share of a moment's variance over the whole source is added to its variance within each class."""
STEPS, TRIES, STARTS = (0.3, 0.1, 0.04), 6, 4
"""The search goes on from the best few axis orders, in turns of so many radians, each tried so often."""

# These are set by judgement.
STEADY = 0.25
"""A sensor feels gravity if the length of its mean reading varies by less than this share from window to window."""
SCALE_ERROR = 0.15
"""A smaller error of scale is left alone: training covers it, and lively movement can feign it."""
NOISE_SHARE = 2e-3
"""Of the source's mean power of movement. Less is taken for sensor noise, and is not magnified."""
LARGEST_POWER = 9.0
"""Against the window's mean. It keeps one jolt from deciding the skew."""

_AXIS_ORDERS = np.array(
    [
        np.eye(3)[list(order)] * np.array(signs)[:, None]
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
    ]
)


def gravity_sensor(x: np.ndarray) -> int | None:
    """Which three channels of (windows, channels, time) are the first to feel gravity. None if it was taken out."""
    lengths = np.linalg.norm(_sensors(x).mean(3), axis=2)
    steady = np.flatnonzero(lengths.std(0) < STEADY * lengths.mean(0))
    return int(steady[0]) if len(steady) else None


@dataclass(frozen=True)
class Orientation:
    """What the source's windows say of how its sensor lay."""

    mean: np.ndarray
    variance: np.ndarray
    """Of the moments, (classes, moments). The variance is infinite for a class that has no windows."""
    rest: np.ndarray
    """Each sensor's power of movement when it lies still."""
    gravity: np.ndarray
    """For each sensor, the length of its reading at rest. Zero for all but the one that feels gravity."""
    unoriented: np.ndarray
    """For each of the front end's output channels: 1 if it is the same however the sensor is turned, or else 0."""
    confidence: np.ndarray
    """The network's mean top score on the source: with all channels, and with the unoriented ones alone."""

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, classes: int, unoriented: np.ndarray, confidence: np.ndarray) -> Self:
        """From raw source windows, (windows, channels, time), and their labels."""
        sensors, votes = _sensors(x), Votes.of_labels(y, classes)
        rest = NOISE_SHARE * sensors.var(3).mean((0, 2)) + 1e-20
        gravity = _still_lengths(x) * (np.arange(len(rest)) == gravity_sensor(x))
        means, variances = [], []
        for part in _moments(x, rest, int(gravity.argmax())):
            part = part.reshape(len(x), -1)
            means.append(votes.means(part))
            # One variance for all numbers of a kind, so that the distance does not itself depend on the axes.
            within = votes.means(np.square(part - means[-1][y])).sum(1) / max(1, part.shape[1])
            overall = part.var(0).sum() / max(1, part.shape[1])
            pooled = (within + within[votes.votes > 0].mean()) / 2 + BETWEEN_CLASSES * overall + 1e-12
            variances.append(np.where(votes.votes > 0, pooled, np.inf)[:, None].repeat(part.shape[1], 1))
        return cls(np.hstack(means), np.hstack(variances), rest, gravity, unoriented, confidence)

    def scales(self, x: np.ndarray) -> np.ndarray:
        """What to multiply each of the target's channels by, for gravity to be as strong as in the source."""
        lengths = _still_lengths(x)
        ratios = np.divide(self.gravity, lengths, out=np.ones_like(lengths), where=self.gravity * lengths > 0)
        steady = np.arange(len(lengths)) == gravity_sensor(x)
        return np.where(steady & (np.abs(ratios - 1) > SCALE_ERROR), ratios, 1).repeat(3)


@dataclass(frozen=True)
class Turn:
    """A turn of all sensors of a device together."""

    matrix: np.ndarray
    """3 × 3 and orthogonal, from the target's axes to the source's."""
    signs: np.ndarray
    """For each sensor, 1 or −1. A mirror image reverses a gyroscope's sense, and an exchange of columns does not."""
    misfit: float

    @property
    def of_channels(self) -> np.ndarray:
        """The matrix for a whole frame."""
        return np.kron(np.diag(self.signs), self.matrix)

    def describe(self) -> str:
        """As a clause, such as `the sensor is turned 180° about z`. Empty if it is not turned."""
        mirrored = np.linalg.det(self.matrix) < 0
        rotation = (-self.matrix if mirrored else self.matrix).T
        degrees = np.degrees(np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1, 1)))
        axis = np.linalg.eigh(rotation + rotation.T)[1][:, -1]
        axis *= np.sign(axis[np.abs(axis).argmax()])
        named = "xyz"[axis.argmax()] if axis.max() > 0.95 else "({:.1f}, {:.1f}, {:.1f})".format(*axis.round(1) + 0.0)
        if mirrored:
            further = f" and turned {180 - degrees:.0f}° about it" if degrees < 170 else ""
            return f"the sensor is mirrored along {named}{further}"
        return f"the sensor is turned {degrees:.0f}° about {named}" if degrees >= 1 else ""


def find_turn(x: np.ndarray, votes: Votes, source: Orientation) -> Turn:
    """The turn of the raw target windows `x`, or none where the evidence for it is weak."""
    down, count = int(source.gravity.argmax()), len(source.rest)
    moments = [votes.means(part) for part in _moments(x, source.rest, down)]
    shares = votes.among(np.isfinite(source.variance[:, 0])).shares

    def measured(matrix: np.ndarray, signs: np.ndarray) -> Turn:
        distances = (np.square(_turned(moments, matrix, signs, down) - source.mean) / source.variance).mean(1)
        return Turn(matrix, signs, float(shares @ np.log(distances + NEAR)))

    def refined(turn: Turn) -> Turn:
        for radians in STEPS:
            for _ in range(TRIES):
                nearby = (measured(step @ turn.matrix, turn.signs) for step in _small_turns(radians))
                if (better := min(nearby, key=_misfit)).misfit >= turn.misfit:
                    break
                turn = better
        return turn

    unchanged = np.ones(count)
    mirrored = [unchanged, *np.delete(1 - 2 * np.eye(count), down, 0)]
    starts = [
        measured(order, signs)
        for order in _AXIS_ORDERS
        for signs in (mirrored if np.linalg.det(order) < 0 else [unchanged])
    ]
    as_is, tilted = starts[0], refined(starts[0])
    turned = min(map(refined, sorted(starts, key=_misfit)[:STARTS]), key=_misfit)
    large = turned.misfit < tilted.misfit - LARGE_TURN_GAIN
    best = turned if large else tilted
    fits = FITS_ONE_CLASS if normalised(votes.counts).max() > ONE_CLASS else FITS
    return best if best.misfit < min(fits, as_is.misfit - SMALL_TURN_GAIN) else as_is


def _misfit(turn: Turn) -> float:
    return turn.misfit


def _sensors(x: np.ndarray) -> np.ndarray:
    """As (windows, sensors, axes, time)."""
    return x.reshape(len(x), -1, 3, x.shape[2])


def _still_lengths(x: np.ndarray) -> np.ndarray:
    """For each sensor, the median length of its readings in the quarter of the windows in which that varies least."""
    lengths = np.linalg.norm(_sensors(x), axis=2)
    stillest = lengths.std(2).argsort(0)[: 1 + len(x) // 4]
    return np.median(np.take_along_axis(np.median(lengths, 2), stillest, 0), 0)


def _moments(x: np.ndarray, rest: np.ndarray, down: int) -> list[np.ndarray]:
    """Of each window: the mean of sensor `down`, each sensor's skew and covariance, and theirs with `down`."""
    sensors = _sensors(x).astype(np.float64)
    mean = sensors.mean(3, keepdims=True)
    movement = (sensors - mean) / np.sqrt(sensors.var(3).mean(2) + rest)[:, :, None, None]
    skew = (movement * np.square(movement).mean(2, keepdims=True).clip(max=LARGEST_POWER)).mean(3)
    transposed = movement.swapaxes(2, 3) / (3 * x.shape[2])
    across = movement[:, down : down + 1] @ np.delete(transposed, down, 1)
    return [mean[:, down, :, 0], skew, movement @ transposed, across]


def _turned(moments: list[np.ndarray], matrix: np.ndarray, signs: np.ndarray, down: int) -> np.ndarray:
    """What the moments would be after this turn, with a row per class."""
    mean, skew, covariance, across = moments
    parts = [
        mean @ matrix.T,
        signs[:, None] * skew @ matrix.T,
        matrix @ covariance @ matrix.T,
        np.delete(signs, down)[:, None, None] * (matrix @ across @ matrix.T),
    ]
    return np.hstack([part.reshape(len(mean), -1) for part in parts])


def _small_turns(radians: float) -> list[np.ndarray]:
    """Either way about each axis, by Rodrigues' formula."""
    twists = [np.cross(np.eye(3), axis) for axis in (*np.eye(3), *-np.eye(3))]
    return [np.eye(3) + np.sin(radians) * twist + (1 - np.cos(radians)) * twist @ twist for twist in twists]
