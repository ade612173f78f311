"""Where each ESP32 chip stores its subcarriers.

Every layout is brought to the same 52 tones, −26 to 26 without 0, so that a model trained on one runs on any.
The orders are those of ESP-IDF's Wi-Fi guide, and of real captures where it is silent or disagrees.
"""

from functools import cache

import numpy as np

from edgeda.devices.decoder import Form

TONES = np.r_[-26:0, 1:27]
_LOWER_HALF = TONES - 32
"""Those tones in the lower 20 MHz of a 40 MHz channel."""
_CLASSIC_COUNTS = (64, 128, 188, 190, 192, 306)


def _form(field: str, positions: np.ndarray, pairs: bool = True) -> Form:
    # The first two values of a buffer are often junk, and not every firmware says so. A neighbour stands in.
    return Form(field, np.maximum(positions, 2), pairs=pairs)


@cache
def classic_form(count: int, has_secondary: bool, pairs: bool = True) -> Form | None:
    """ESP32, S2, S3 and C3. Each of their frames begins with the legacy training field."""
    if count == 52:  # the console leaves the nulls out
        return Form("LLTF", np.arange(52) if has_secondary else np.r_[26:52, 0:26], pairs=pairs)
    if count in _CLASSIC_COUNTS:
        return _form("LLTF", TONES + 32 if has_secondary else TONES % 64, pairs)
    return None


@cache
def c5c6_form(count: int, centred: bool) -> Form | None:
    """C5 and C6, whose frames hold one training field. `centred` says that the lowest tone is stored first."""
    match count:
        case 64:
            return classic_form(64, centred)
        case 128:
            return _form("HT40", _LOWER_HALF + 64 if centred else _LOWER_HALF % 128)
        case 117 | 234:
            return _form("HT40", _LOWER_HALF + 58)
        case 53 | 57 | 114:
            span = min(count, 57)
            return _form("LLTF" if count == 53 else "HT20", TONES + span // 2 if centred else TONES % span)
        case 245 | 256:  # 802.11ax has four tones for each of the older ones
            return _form("HE20", 4 * TONES + count // 2 if centred else 4 * TONES % count)
    return None


def looks_centred(pairs: np.ndarray) -> bool:
    """For frames that do not state their order: are the nulls where the lowest-tone-first order puts them?"""
    size = np.abs(pairs.astype(np.int32)).reshape(-1, 2).sum(1)
    count, middle = len(size), len(size) // 2
    if count in (64, 128, 256):  # guard bands are at both ends if centred, else in the middle
        return bool(size[[2, 3, -3, -2]].sum() <= size[[middle - 3, middle - 2, middle + 2, middle + 3]].sum())
    return bool(size[min(count, 57) // 2 if count == 114 else middle] <= size[0])  # only tone 0 is null
