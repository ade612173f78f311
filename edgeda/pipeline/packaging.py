"""The last step: from a trained network to a whole model, with its front end, int8 ranges and novelty score."""

import zlib
from dataclasses import replace

import numpy as np

from edgeda.calibration.correction import Correction
from edgeda.calibration.density import resampled
from edgeda.calibration.thresholds import Thresholds
from edgeda.data.conform import window_spec_for
from edgeda.data.layout import layout_like
from edgeda.data.windows import Windows
from edgeda.graph import Graph
from edgeda.graph.metadata import ModelMetadata
from edgeda.graph.model_file import Summary, TrainedModel
from edgeda.graph.quantise import Ranges
from edgeda.nn.graph_network import GraphNetwork
from edgeda.nn.network import Network
from edgeda.nn.novelty import with_descriptor
from edgeda.nn.tracing import trace
from edgeda.pipeline.calibrating import CalibrationData
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.int8 import calibrate_int8
from edgeda.pipeline.novelty import Detector, shows_every_class
from edgeda.pipeline.source_model import Outcome, SourceModel

FEWEST_WINDOWS, MOST_WINDOWS, MOST_MACS = 256, 1024, 10**11
"""How many windows of each domain set the ranges and the novelty score. A large network gets fewer, to save time."""
LEVEL_WINDOWS = 64


def package(
    model: SourceModel,
    outcome: Outcome,
    target: CalibrationData,
    summary: Summary,
    context: RunContext,
    earlier: TrainedModel | None = None,
    weights: np.ndarray | None = None,
) -> TrainedModel:
    """Everything that the model file holds.

    `target` has the outcome's correction. `earlier` is the model that the user gave, if any. With `weights`, the target
    is evened out first, so that its rare classes also set the ranges and thresholds.
    """
    unadapted = with_descriptor(_graph_of(model.network))
    trained, trunk = with_descriptor(_graph_of(outcome.network)), model.preprocessor.trunk
    network = trunk.then(trained, "") if trunk else trained
    # Exports are float32 on a CPU, and so is their calibration.
    count = max(FEWEST_WINDOWS, min(MOST_WINDOWS, MOST_MACS // trained.macs))
    source = model.source.subsample(count).on_cpu() if model.source else None
    here = target.domain.subsample(count) if weights is None else target.domain.subset(resampled(weights, count))
    samples = [source] if source and model.source is target.domain else [*filter(None, [source]), here.on_cpu()]

    kept = earlier if outcome.network is model.earlier else None
    learnt = not kept and outcome.network is not model.network
    # Unless these windows show every class, what the given model knew of the others has to stay.
    complete = source is not None or (learnt and shows_every_class(trained, samples[-1]))
    known = earlier if kept or not complete else None
    int8 = calibrate_int8(network, trained if trunk else None, samples, known.ranges if known else None)
    with context.seeded():
        if source:
            of_source = Detector.fitted(unadapted, [source])
        else:
            assert earlier is not None
            of_source = Detector(earlier.source_novelty, Thresholds(*earlier.source_thresholds))
        if kept:
            detector = Detector(kept.novelty, Thresholds(kept.metadata.unknown_above, kept.metadata.drift_above))
        elif learnt and complete:
            detector = Detector.fitted(trained, samples)
        elif source and outcome.familiar and len(samples) > 1:
            # Fitted to the source alone, the score would find the whole new place novel, and no class in it more so.
            detector = Detector.fitted(trained, samples).passing(trained, source, int8.descriptors)
        else:
            detector = of_source
        if outcome.familiar:
            detector = detector.passing(trained, samples[-1], int8.descriptors)

    layout, windows = target.domain.front_end.layout, target.windows
    window_spec = window_spec_for(layout, windows.rate_hz, windows.window_spec)
    raw = next(windows.subsample(LEVEL_WINDOWS).blocks())
    fingerprint, reference = _fingerprint(network, int8.ranges, outcome.correction), model.statistics.reference
    return TrainedModel(
        metadata=ModelMetadata(model.classes, layout, window_spec, *detector.thresholds, fingerprint),
        summary=replace(summary, agreement=int8.agreement),
        recipe=context.recipe.model_dump(),
        front_end=trace(samples[-1].before_trunk.front_end, layout.shape),
        network=network,
        novelty=detector.score,
        front_end_constants=model.preprocessor.constants,
        autoencoder=model.autoencoder,
        class_prior=model.statistics.class_prior.tolist(),
        source_confidence=model.statistics.confidence,
        ranges={name: list(bounds) for name, bounds in int8.ranges.items()},
        input_level=[float(raw.mean()), float(raw.std())],
        curves=kept.curves if kept else context.curves,
        unadapted=_changed_constants(unadapted, network),
        correction=outcome.correction.arrays(),
        reference=reference.arrays() if reference else {},
        source_novelty=of_source.score,
        source_thresholds=list(of_source.thresholds),
    )


def package_unadapted(model: SourceModel, windows: Windows, context: RunContext) -> TrainedModel:
    """The source model alone, for inputs like `windows`: the source itself, or pictures of another size."""
    assert model.source is not None
    alike = layout_like(windows, model.preprocessor.layout) == model.source.front_end.layout
    data = CalibrationData(windows, model.source) if alike else CalibrationData.of(windows, None, model, context)
    outcome = model.unadapted()
    return package(model, outcome, data, model.summary("source", context.seed, outcome), context)


def _graph_of(network: Network) -> Graph:
    assert isinstance(network, GraphNetwork), "only a run whose context is exportable is packaged"
    return network.snapshot()


def _fingerprint(network: Graph, ranges: Ranges, correction: Correction) -> int:
    constants = *network.constants.values(), *correction.arrays().values()
    return zlib.crc32(b"".join(value.tobytes() for value in constants) + repr(ranges).encode())


def _changed_constants(before: Graph, after: Graph) -> dict[str, np.ndarray]:
    return {name: old for name, old in before.constants.items() if not np.array_equal(old, after.constants[name])}
