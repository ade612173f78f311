"""Training settings: one default per kind of sensor, and a user's changes to it."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgeda.errors import InputError

_SUPERVISED = {
    *("front_ends", "network", "steps", "batch", "optimiser", "schedule", "learning_rate", "convolution_rate"),
    *("weight_decay", "label_smoothing", "augmentation"),
}


class Recipe(BaseModel):
    """The settings of training and adaptation. A user changes them with `--recipe FILE.toml`.

    The defaults, here and in `DEFAULTS`, were chosen by looking at scores on the data sets in docs/results.md.
    `gamma` is what the AADA paper uses for photos, and `margin` what it uses for digits.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    front_ends: tuple[str, ...] = Field(min_length=1)
    """The front ends to try, in order of preference."""
    network: str
    """The name of a built-in network, or `file.py:Class`."""
    steps: int = Field(ge=1)
    """Training steps in all: first on the source alone, then adapting."""
    source_share: float = Field(default=0.5, gt=0, lt=1)
    """The share of the steps that is spent on the source alone."""
    passes: int = Field(default=400, ge=1)
    """`auto` takes fewer steps than are left where it would otherwise go over the target more often than this."""
    batch: int = Field(default=48, ge=2)
    """Windows from each domain in a step."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """`adam` is AdamW. `sgd` has a momentum of 0.9."""
    schedule: Literal["triangle", "constant", "inverse"] = "triangle"
    """The learning rate rises quickly and falls slowly, stays as it is, or falls as (1 + 10 · progress)^−0.75."""
    learning_rate: float = Field(default=6e-3, gt=0)
    """The peak learning rate on the source alone."""
    adaptation_rate: float = Field(default=3e-3, gt=0)
    """The peak learning rate while adapting."""
    convolution_rate: float = Field(default=1.0, gt=0)
    """The share of the learning rate that the layers before pooling get, to spare pretrained ones."""
    cached: bool = False
    """Whether a network's frozen first layers run only once per window, and so without augmentation."""
    weight_decay: float = Field(default=0.3, ge=0)
    """How strongly weights are pulled towards zero: decoupled under `adam`, and an L2 penalty under `sgd`."""
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    """The share of each label that is spread evenly over all classes."""
    augmentation: float = Field(default=1.0, ge=0)
    """The strength of the front end's random changes: 0 is none, and 1 the usual."""
    statistics: Literal["joint", "target", "fixed"] = "joint"
    """Batch norm sees both domains as one batch, or each alone and keeps the target's statistics, or never changes."""
    gamma: float = Field(default=0.1, ge=0)
    """AADA's γ: the weight of the target's energy in the network's loss."""
    margin: float = Field(default=0.5, ge=0)
    """AADA's m: the energy up to which the autoencoder pushes the target."""
    transfer: float = Field(default=1.0, ge=0)
    """The weight of the adapting term in the methods other than AADA, such as `dann` and `mmd`."""
    regularisation: float = Field(default=0.003, gt=0)
    """The penalty λ on the critic of `dual-linear` and `dual-kernel`, per window in a step."""
    rounds: int = Field(default=16, ge=1)
    """The most times that `auto` makes its pseudo-labels."""
    sharpening: float = Field(default=1.0, gt=0)
    """The power to which predictions are raised for pseudo-labels. Over 1 makes them surer."""
    self_training: float = Field(default=1.0, ge=0)
    """The weight of the cross-entropy against the pseudo-labels."""
    information: float = Field(default=0.3, ge=0)
    """The weight of the term that asks for sure predictions with the expected share of each class."""
    balance: float = Field(default=0.97, ge=0, le=1)
    """How far pseudo-labels are moved to the source's class shares: 0 not at all, and 1 fully."""
    any_shares: bool = False
    """Whether `auto` also learns from a target whose class shares are not the source's, or only calibrates to it."""
    check_shares: bool = True
    """Whether a named method is skipped when the target's class shares are plainly not the source's."""

    def supervised(self) -> Self:
        """Without what only adaptation reads, so that recipes which differ in that share a source checkpoint."""
        return type(self)(**self.model_dump(include=_SUPERVISED))

    def changed(self, changes: Mapping[str, Any], origin: str) -> Self:
        """A checked copy with these changes. `origin` says where they came from, for the error if one is wrong."""
        try:
            return self.model_validate({**self.model_dump(), **changes})
        except ValidationError as error:
            problem = error.errors()[0]
            unknown = problem["type"] == "extra_forbidden"
            advice = f"The settings are {', '.join(type(self).model_fields)}." if unknown else ""
            raise InputError(f"{origin}: `{problem['loc'][0]}`: {problem['msg']}. {advice}".strip()) from error


DEFAULTS = {
    "csi": Recipe(
        front_ends=("spectrogram", "profile", "standard"),
        network="cnn1d",
        steps=2600,
        source_share=0.42,
        any_shares=True,
    ),
    "imu": Recipe(front_ends=("motion", "inertial"), network="cnn1d", steps=1400),
    "generic": Recipe(front_ends=("standard",), network="cnn1d", steps=1400),
    "image": Recipe(
        front_ends=("contrast", "pixels"),
        network="cnn2d",
        steps=7000,
        source_share=0.3,
        passes=60,
        batch=64,
        adaptation_rate=6e-3,
        weight_decay=0.05,
        rounds=24,
        sharpening=2,
        balance=0.4,
    ),
}
"""The recipe for each kind of sensor."""

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.toml"))}
"""Changes to the defaults that have a name. Those of `resnet` and `resnet-frozen` come with their networks."""


def network_recipe(network: str) -> dict[str, Any]:
    """The changes that come with a network: `resnet50-frozen` brings `resnet-frozen`, and most bring none."""
    family = re.sub(r"\d+", "", network)
    return read_recipe(family) if family in BUILT_IN else {}


def read_recipe(name: str | os.PathLike[str]) -> dict[str, Any]:
    """The changes in a TOML file, or in the built-in recipe of that name. They are not checked yet."""
    path = BUILT_IN.get(str(name), Path(name))
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Give a file, or one of {', '.join(BUILT_IN)}."
        ) from error
    except ValueError as error:
        raise InputError(f"{path}: is not TOML in UTF-8 ({error}). Write lines such as `steps = 2000`.") from error
