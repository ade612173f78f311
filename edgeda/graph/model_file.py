"""A trained model as plain data, and its file: a zip of .npy arrays and one JSON header, with no pickle."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from edgeda.errors import InputError
from edgeda.graph import Graph, Node
from edgeda.graph.folding import fold
from edgeda.graph.json_types import check_fields
from edgeda.graph.metadata import ModelMetadata
from edgeda.graph.validation import validate
from edgeda.io import atomic, backups, outputs
from edgeda.io.containers.arrays import Archive

HEADER = "edgeda"
CHECKSUM = "checksum"
"""A key of the header. Files of releases 0.1 and 0.2 lack it."""
LARGEST_BYTES = 2**31
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Summary:
    """What training found. Shares are from 0 to 1."""

    method: str
    front_end: str
    seed: int
    source_accuracy: float | None
    """Accuracy on source groups that training had not seen. None if no group could be spared."""
    adapted: bool = False
    """Whether the target changed the model."""
    decision: str = ""
    advice: str = ""
    estimated_accuracy: float | None = None
    estimated_range: list[float] | None = None
    support: float | None = None
    """The main thing that the estimate was made from: see `calibration.estimate.Estimate`."""
    agreement: float = 1.0
    """The share of int8 predictions that equal the float ones, on the target if there was one."""


@dataclass(frozen=True)
class TrainedModel:
    """All that an .edgeda file holds: enough to predict, to export and to adapt again."""

    metadata: ModelMetadata
    summary: Summary
    recipe: Mapping[str, Any]
    front_end: Graph
    network: Graph
    """Outputs the logits, the features, and the descriptor that `novelty` reads."""
    novelty: Graph
    front_end_constants: Arrays
    autoencoder: Arrays
    class_prior: list[float]
    """Each class's share of the source."""
    source_confidence: float
    """The source model's mean top score on the source."""
    ranges: Mapping[str, list[float]]
    """The lowest and highest value of each of the network's tensors."""
    input_level: list[float]
    """The mean and standard deviation of raw values, from which seeded test windows are made."""
    curves: Arrays
    """Each loss over the training, by stage."""
    unadapted: Arrays
    """The network's constants that adaptation changed, as they were before. Empty in files of release 0.1."""
    correction: Arrays
    """What calibration changed in `front_end`: see `calibration.correction`."""
    reference: Arrays
    """The source's statistics for each class: see `calibration.source`. Empty before format 3."""
    source_novelty: Graph
    source_thresholds: list[float]
    """The novelty score of the unadapted network, and its thresholds for `unknown` and drift."""

    @property
    def holds_adaptation(self) -> bool:
        """Whether it differs from the source model that it began as, and can be taken back to that."""
        return bool(self.unadapted or self.correction)


_GRAPHS = ("front_end", "network", "novelty", "source_novelty")
_ARRAYS = ("front_end_constants", "autoencoder", "curves", "unadapted", "correction", "reference")
_KEYS = {"metadata": "card", "class_prior": "source_shares"}
"""The header's keys, where they are not the fields' names."""
_HEADER_TYPES = {
    _KEYS.get(name, name): dict if name in ("metadata", "summary", *_GRAPHS) else hint
    for name, hint in get_type_hints(TrainedModel).items()
    if name not in _ARRAYS
}
_GRAPH_TYPES = {"input_shape": list[int], "nodes": list[dict], "outputs": list[str], "trainable": list[str]}
_NODE_TYPES = {"op": str, "inputs": list[str], "name": str, "shape": list[int], "attrs": dict}


def save(trained: TrainedModel, path: Path) -> None:
    """Write an .edgeda file. It replaces only an empty file or another model, of which it keeps a copy."""
    content = _packed(trained)
    outputs.check(path, outputs.MODEL)
    with atomic.locked(path.parent), atomic.replacing(path, content):
        if outputs.holds(path, outputs.MODEL) and path.read_bytes() != content:
            backups.keep(path, _is_adapted(path))


def _is_adapted(path: Path) -> bool:
    try:
        return read(path).summary.adapted
    except InputError:  # damaged, or from a later release
        return False


def _packed(trained: TrainedModel) -> bytes:
    header = {_KEYS.get(field.name, field.name): getattr(trained, field.name) for field in fields(trained)}
    header |= {"card": json.loads(trained.metadata.to_json()), "summary": asdict(trained.summary)}
    tables = {name: header.pop(name) for name in _ARRAYS} | {name: header[name].constants for name in _GRAPHS}
    for name in _GRAPHS:
        graph = header[name]
        header[name] = {
            "input_shape": graph.input_shape,
            "nodes": [asdict(node) for node in graph.nodes],
            "outputs": graph.outputs,
            "trainable": graph.trainable,
        }
    header[CHECKSUM] = _checksum(header)
    arrays = {HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)}
    arrays |= {f"{name}/{key}": value for name, table in tables.items() for key, value in table.items()}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for key, value in arrays.items():
            # ZipInfo's fixed date makes equal models equal files.
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w") as member:
                np.save(member, value, allow_pickle=False)
    return content.getvalue()


def read(path: Path) -> TrainedModel:
    """Read and check an .edgeda file of any release."""
    archive = Archive(path)
    if HEADER not in archive:
        raise InputError(f"{path}: is not an edgeda model. Give the file that `edgeda adapt` or `edgeda train` wrote.")
    if archive.unpacked_bytes > LARGEST_BYTES:
        raise InputError(f"{path}: unpacks to over {LARGEST_BYTES // 2**30} GB, the limit for a model. Check the file.")

    def table(name: str) -> dict[str, np.ndarray]:
        return {key.partition("/")[2]: archive[key] for key in archive if key.startswith(f"{name}/")}

    try:
        header = json.loads(archive[HEADER].tobytes())
        # The metadata first: it says whether the file is from a later release, whose keys may differ.
        metadata = ModelMetadata.from_json(json.dumps(header["card"]), str(path)) if "card" in header else None
        checksum = header.pop(CHECKSUM, None) if metadata else None
        expected_checksum, tables = _checksum(header) if metadata else None, {name: name for name in _GRAPHS}
        if metadata and header["card"]["format"] < 3:  # its one novelty score has to serve for its source too
            thresholds = [metadata.unknown_above, metadata.drift_above]
            header |= {"source_novelty": header.get("novelty"), "source_thresholds": thresholds}
            tables["source_novelty"] = "novelty"
        check_fields(header, _HEADER_TYPES, "its header")
        check_fields(header["summary"], get_type_hints(Summary), "`summary`")
        parts: dict[str, Any] = {f.name: header.get(_KEYS.get(f.name, f.name)) for f in fields(TrainedModel)}
        parts |= {"metadata": metadata, "summary": Summary(**header["summary"])}
        parts |= {name: _graph(header[name], table(tables[name]), f"`{name}`") for name in _GRAPHS}
        parts |= {name: table(name) for name in _ARRAYS}
        trained = TrainedModel(**parts)
        _check_parts_agree(trained)
        if checksum not in (None, expected_checksum):
            raise ValueError("its header was changed after it was written")
    except InputError:
        raise
    except (ValueError, TypeError, RecursionError) as error:
        raise damaged(str(path), str(error)) from error
    return trained


def damaged(name: str, fault: str) -> InputError:
    """The error for a model file with this fault."""
    return InputError(f"{name}: the model is damaged ({fault}). Copy it again, or train it anew.")


def _checksum(header: Mapping[str, Any]) -> int:
    """Of what decides the model's results: there, an edit can be well formed and still give wrong answers."""
    covered = {key: value for key, value in header.items() if key not in ("card", "summary")}
    return zlib.crc32(json.dumps(covered, sort_keys=True).encode())


def _graph(header: Mapping[str, Any], constants: Arrays, title: str) -> Graph:
    check_fields(header, _GRAPH_TYPES, title)
    for node in header["nodes"]:
        check_fields(node, _NODE_TYPES, f"a node of {title}")
    nodes = [Node(n["op"], tuple(n["inputs"]), n["name"], tuple(n["shape"]), n["attrs"]) for n in header["nodes"]]
    graph = Graph(
        tuple(header["input_shape"]), tuple(nodes), tuple(header["outputs"]), constants, tuple(header["trainable"])
    )
    validate(graph, title)
    return graph


def _output_shapes(graph: Graph) -> list[tuple[int, ...]]:
    return [graph.shapes[name] for name in graph.outputs]


def _check_parts_agree(trained: TrainedModel) -> None:
    network, summary, shares = trained.network, trained.summary, trained.class_prior
    prepared, results = (_output_shapes(graph) for graph in (trained.front_end, network))
    scores = trained.novelty, trained.source_novelty
    if prepared != [network.input_shape] or any(
        results[2:] != [score.input_shape] or _output_shapes(score) != [(1,)] for score in scores
    ):
        raise ValueError("its graphs do not fit one another")
    if fault := trained.metadata.mismatch(trained.front_end.input_shape, results[0]):
        raise ValueError(fault)
    estimate = summary.estimated_range or []
    reported = [summary.source_accuracy, summary.estimated_accuracy, summary.agreement, *estimate]
    sound = {
        "source_shares": len(shares) == len(trained.metadata.classes)
        and min(shares) >= 0
        and abs(sum(shares) - 1) < 1e-3,
        "source_confidence": 0 < trained.source_confidence <= 1,
        "source_thresholds": len(trained.source_thresholds) == 2,
        "input_level": len(trained.input_level) == 2 and trained.input_level[1] >= 0,
        "ranges": trained.ranges.keys() >= fold(network.only(0, 2)).shapes.keys()
        and all(len(bounds) == 2 and bounds[0] <= bounds[1] for bounds in trained.ranges.values()),
        "summary": all(share is None or 0 <= share <= 1 for share in reported)
        and len(estimate) == (0 if summary.estimated_accuracy is None else 2),
        "unadapted": all(
            name in network.constants and (value.shape, value.dtype) == (network.constants[name].shape, np.float32)
            for name, value in trained.unadapted.items()
        ),
        "curves": all(curve.ndim == 1 and curve.dtype.kind == "f" for curve in trained.curves.values()),
    }
    if unsound := [key for key, holds in sound.items() if not holds]:
        raise ValueError(f"`{unsound[0]}` has values that this model cannot have")
