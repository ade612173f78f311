"""The front ends by name. Adding one is a new class and a line in this table."""

from edgeda.nets.front_ends.base import FrontEnd
from edgeda.nets.front_ends.images import Contrast, Pixels
from edgeda.nets.front_ends.signals import Inertial, Profile, Standard
from edgeda.nets.front_ends.spectrogram import Spectrogram

FRONT_ENDS: dict[str, type[FrontEnd]] = {
    "spectrogram": Spectrogram,
    "profile": Profile,
    "inertial": Inertial,
    "standard": Standard,
    "contrast": Contrast,
    "pixels": Pixels,
}

__all__ = ["FRONT_ENDS", "FrontEnd"]
