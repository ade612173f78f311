"""Going on from a stored model: checking the parts that only training uses, and restoring its source model."""

import logging
from dataclasses import replace

import numpy as np
import torch
from pydantic import ValidationError

from edgeda.calibration.correction import Correction
from edgeda.calibration.source import Reference, SourceStatistics
from edgeda.graph.execution import Executor
from edgeda.graph.model_file import TrainedModel, damaged
from edgeda.methods.recipe import Recipe
from edgeda.nn.autoencoder import Autoencoder
from edgeda.nn.front_ends import FRONT_ENDS, restored_front_end
from edgeda.nn.graph_network import GraphNetwork
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.reference import source_reference
from edgeda.pipeline.source_data import SourceData
from edgeda.pipeline.source_model import Preprocessor, SourceModel
from edgeda.pipeline.source_training import SOURCE_STAGES
from edgeda.runtime.timing import seeded_windows
from edgeda.training import frozen

notes = logging.getLogger("edgeda")


def restore_source_model(stored: TrainedModel, data: SourceData, context: RunContext) -> SourceModel:
    """The network that `stored` began as. Going on from an adapted one would only confirm its own pseudo-labels."""
    given, source, summary = stored.network.only(0, 1), data.source, stored.summary
    trunk, given = frozen.split(given) if context.recipe.cached else (None, given)
    original = {name: stored.unadapted.get(name, value) for name, value in given.constants.items()}
    if stored.holds_adaptation:
        notes.info("The model is already adapted, so this starts again from the source model inside it.")
    elif summary.adapted:
        notes.warning(
            "The model is already adapted, and release 0.1 did not store its source model, so the estimate will "
            "be too high. Give the model from `edgeda train` instead."
        )
    context.curves.update({name: curve for name, curve in stored.curves.items() if name.startswith(SOURCE_STAGES)})
    preprocessor = Preprocessor(summary.front_end, stored.front_end_constants, stored.metadata.layout, trunk)
    network = GraphNetwork(replace(given, constants=original), context.device)
    domain = preprocessor.domain(source.windows, source.y, context) if source else None
    if stored.reference:
        reference: Reference | None = Reference.of(stored.reference)
    else:
        reference = source_reference(network, domain) if domain else None
    prior, confidence = np.array(stored.class_prior), stored.source_confidence
    return SourceModel(
        preprocessor=preprocessor,
        network=network,
        classes=data.classes,
        source=domain,
        statistics=SourceStatistics(prior, confidence, summary.source_accuracy, reference),
        autoencoder=stored.autoencoder,
        earlier=GraphNetwork(given, context.device) if stored.holds_adaptation else None,
        earlier_correction=Correction.of(stored.correction),
    )


def check_trainable(trained: TrainedModel, name: str) -> None:
    """Raise InputError unless the recipe, the front end and the autoencoder can be rebuilt from the file."""
    try:
        Recipe.model_validate(trained.recipe)
    except ValidationError as error:
        problem = error.errors()[0]
        raise damaged(name, f"`{problem['loc'][0]}` in its recipe: {problem['msg']}") from error
    if trained.summary.front_end not in FRONT_ENDS:
        raise damaged(name, f"`{trained.summary.front_end:.40}` is not a front end")
    if not _front_end_matches(trained):
        raise damaged(name, "its front end is not the one that its description gives")
    if trained.reference and not _reference_fits(trained):
        raise damaged(name, "its statistics of the source do not fit its network")
    network = trained.network
    with torch.device("meta"):  # only the shapes are wanted, and the caller's random state must not move
        expected = Autoencoder(network.shapes[network.outputs[1]][0]).state_dict()
    if {k: v.shape for k, v in expected.items()} != {k: v.shape for k, v in trained.autoencoder.items()}:
        raise damaged(name, "its autoencoder does not fit its features")


def _reference_fits(trained: TrainedModel) -> bool:
    network = trained.network.only(0, 1)
    network = frozen.split(network)[1] if trained.recipe.get("cached") else network
    widths = [node.shape[0] for node in network.nodes if node.op == "batch_norm"]
    point = widths[0] if widths and len(network.input_shape) == 2 else network.shapes[network.outputs[1]][0]
    channels = trained.metadata.layout.canonical[0], network.input_shape[0], sum(widths)
    return Reference.fits(trained.reference, len(trained.class_prior), *channels, point)


@torch.no_grad()
def _front_end_matches(trained: TrainedModel) -> bool:
    """Predictions use the stored graph, and adaptation a module that is rebuilt from the metadata."""
    x = torch.from_numpy(seeded_windows(trained.metadata, 2, *trained.input_level)[1:])
    try:
        front_end = restored_front_end(trained.summary.front_end, trained.metadata.layout, trained.front_end_constants)
        rebuilt = front_end.corrected(Correction.of(trained.correction))(x)
        stored = torch.tensor(Executor(trained.front_end)(x.numpy())[0])
    except (RuntimeError, ValueError, TypeError, LookupError, ArithmeticError):
        return False
    return rebuilt.shape == stored.shape and bool((rebuilt - stored).norm() <= 0.01 * stored.norm())
