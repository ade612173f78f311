"""The front ends by name. Adding one is a new class and a line in this table.

A front end is the fixed signal processing between a raw window and the network, with the augmentation that suits it.
Their constants, such as the strengths of that augmentation, are defaults like the recipe's: set by judgement while
watching the scores on the data sets in docs/results.md. No record shows what any one of them is worth on its own.
"""

from collections.abc import Mapping

import numpy as np

from edgeda.data.layout import Layout
from edgeda.nn.front_ends.base import FrontEnd
from edgeda.nn.front_ends.images import Contrast, Pixels
from edgeda.nn.front_ends.motion import Motion
from edgeda.nn.front_ends.photos import Photo
from edgeda.nn.front_ends.signals import DopplerProfile, Inertial, Standard
from edgeda.nn.front_ends.spectrogram import Spectrogram

FRONT_ENDS: dict[str, type[FrontEnd]] = {
    "spectrogram": Spectrogram,
    "profile": DopplerProfile,
    "motion": Motion,
    "inertial": Inertial,
    "standard": Standard,
    "contrast": Contrast,
    "pixels": Pixels,
    "photo": Photo,
}

__all__ = ["FRONT_ENDS", "FrontEnd", "restored_front_end"]


def restored_front_end(name: str, layout: Layout, constants: Mapping[str, np.ndarray]) -> FrontEnd:
    """A fitted front end again, from the constants that a model stores."""
    front_end = FRONT_ENDS[name](layout)
    front_end.restore(dict(constants))
    return front_end
