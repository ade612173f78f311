"""Every rule by which `auto` chooses, without labels, how far to adapt: not at all, by calibration, or by learning.

The thresholds of `EvenShares` were set by hand on the field pairs, UCI-HAR and HHAR. benchmarks/choice.py sets them
on all data sets but one, and tries them on that one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from edgeda.calibration.diagnostics import ShiftDiagnostics

# These are set by judgement.
FEWEST_TO_CALIBRATE, FEWEST_TO_LEARN, FEWEST_PER_CLASS = 20, 40, 4
"""Distinct windows."""
ONE_CLASS = 0.75
"""The evened target seems to be of one class if that is so far on the way from its share to being all of it."""
ABSENT, CLASSES_PER_HARD_ONE = 0.3, 20
"""A class with less support seems to be absent. One class in so many may look that way after any shift."""
LOST = 0.55
"""A network with less of its confidence on the source is too lost for its own predictions to show the shares."""
UNLIKE = 2.5
"""A target that is further from every class, in units of a class's spread, is unlike anything that the model knows."""
MOST_NAMED = 12

# These were set by hand on the pairs of docs/results.md.
CONFIDENCE_GAIN = 0.03
"""If AdaBN raises the confidence by this much, skewed predictions may be the place's doing."""
NOISY, FEWEST_PER_NOISY_CLASS = 0.7, 25
"""Below this source accuracy many pseudo-labels are wrong, and a smaller target would be memorised with them."""
CLEAN = 0.97
"""From this source accuracy on they can be trusted enough to learn faster."""

# For the papers' methods. These were set on 14 CSI and IMU pairs, each with a target in every shape.
CLEAR_SKEW, CLEAR_POOLED_SKEW, CLEAR_DOMINANCE, CLEAR_LOSS = 0.35, 0.3, 0.8, 0.1
CERTAIN, TRAINED = 0.5, 0.7


class Tier(Enum):
    """How much a target can support."""

    NOTHING = auto()
    CALIBRATION = auto()
    ANY_SHARES = auto()
    """Calibration, and then learning that does not count on the class shares."""
    EVEN_SHARES = auto()
    """Calibration, and then learning that takes the class shares to be about the source's."""


@dataclass(frozen=True)
class Objection:
    """Why adapting further could do harm, as a clause, and what to do about it, as a sentence."""

    reason: str
    advice: str


@dataclass(frozen=True)
class EvenShares:
    """The test of whether a target may be treated as having the source's class shares. Passing does not prove it."""

    skew: float = 0.38
    """Of the calibrated network's predictions, unless it is lost or AdaBN makes it more confident."""
    crowded_skew: float = 0.65
    """That skew times the crowding: a class that really is common also fills the target with like windows."""
    pooled_skew: float = 0.24
    confidence_loss: float = 0.05
    """What AdaBN may leave: in skew, and in confidence against class-matched statistics."""
    idle_surplus: float = 0.15
    """Set by judgement. Windows that reach into a gesture make an idle stream look more even than it is."""

    def passes(self, found: ShiftDiagnostics) -> bool:
        """Whether nothing speaks against it."""
        confused = is_lost(found) or found.pooled.confidence > found.calibrated.confidence + CONFIDENCE_GAIN
        return (
            (found.calibrated.skew <= self.skew or confused)
            and found.calibrated.skew * found.crowding <= self.crowded_skew
            and found.pooled.skew <= self.pooled_skew
            and found.matched.confidence - found.pooled.confidence <= self.confidence_loss
            and found.idle_surplus <= self.idle_surplus
        )


@dataclass(frozen=True)
class Choice:
    """The tier for a target, and why it is not a higher one."""

    tier: Tier
    objection: Objection | None = None
    familiar: bool = True
    """Whether the target shows enough for windows like its own to pass as known from now on."""


def choose(found: ShiftDiagnostics, classes: Sequence[str], can_learn_any_shares: bool) -> Choice:
    """The highest tier that the target supports."""
    needed = max(FEWEST_TO_LEARN, FEWEST_PER_CLASS * int((found.source.class_prior > 0).sum()))
    if found.windows < needed:
        few = Objection(
            f"{found.windows} distinct windows say too little about the target",
            f"Record at least {needed} windows, with several classes among them.",
        )
        return Choice(Tier.NOTHING if found.windows < FEWEST_TO_CALIBRATE else Tier.CALIBRATION, few, familiar=False)

    absent = _absent(found, classes)
    if not absent and EvenShares().passes(found):
        noisy = (found.source.accuracy or 1) < NOISY and not is_lost(found)
        if not noisy or found.windows >= (needed := FEWEST_PER_NOISY_CLASS * len(classes)):
            return Choice(Tier.EVEN_SHARES)
        small = Objection(
            f"{found.windows} distinct windows are few for a model that errs as often as this one",
            f"To gain more, record at least {needed} windows.",
        )
        return Choice(Tier.ANY_SHARES if can_learn_any_shares else Tier.CALIBRATION, small)

    if found.evened.dominance > ONE_CLASS:
        commonest = classes[int(found.evened.shares.argmax())]
        alone = Objection(
            f"the target seems to hold little but {commonest}", "To gain more, record the other classes there too."
        )
        return Choice(Tier.CALIBRATION, alone, familiar=False)

    uneven = Objection(
        f"the target seems to hold no {absent}"
        if absent
        else "the target's class shares do not seem to be the source's",
        "To gain more, record each class there about as often as in the source, or give a few --labelled windows.",
    )
    if can_learn_any_shares:
        return Choice(Tier.ANY_SHARES, uneven)
    return Choice(Tier.CALIBRATION, uneven, familiar=found.distance <= UNLIKE)


def is_lost(found: ShiftDiagnostics) -> bool:
    """Whether the calibrated network makes so little of the target that there is nothing to protect."""
    return found.calibrated.confidence < LOST


def _absent(found: ShiftDiagnostics, classes: Sequence[str]) -> str:
    """The names of the classes whose share no windows of the target would fill, or nothing."""
    unsupported = (found.pooled.support < ABSENT) & (found.calibrated.support < ABSENT)
    if unsupported.sum() <= len(classes) // CLASSES_PER_HARD_ONE or is_lost(found):
        return ""
    names = [name for name, lacking in zip(classes, unsupported, strict=True) if lacking]
    return ", ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else "")


def objection_to_alignment(found: ShiftDiagnostics, classes: Sequence[str]) -> Objection | None:
    """The papers' methods align the target with the whole source, and so deal a dominant class out among the others.

    The user asked for the method by name, so only clear label shift counts.
    """
    as_is, pooled = found.calibrated, found.pooled
    # Where one class fills most of the source, even a target of that class alone has little skew.
    skewed = as_is.skew > CLEAR_SKEW or as_is.dominance > CLEAR_DOMINANCE
    # A network that only guesses has little confidence to lose, so it must lose a clear amount.
    harmed = as_is.confidence - pooled.confidence > (0 if as_is.certainty > CERTAIN else CLEAR_LOSS)
    # However unsure, a trained network does not keep such a skew through the statistics of a balanced target.
    stubborn = (found.source.accuracy or 0) >= TRAINED and pooled.skew > CLEAR_POOLED_SKEW
    if not (skewed and (harmed or stubborn)):
        return None
    swollen = classes[int((as_is.shares - found.source.class_prior).argmax())]
    return Objection(
        f"the target seems to hold too much of {swollen}, and this method needs about the source's shares",
        "Use --method auto, or record the classes in more even shares. If they are even, put `check_shares = false` "
        "in a --recipe.",
    )
