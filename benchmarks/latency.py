"""Raw window to label: the int8 exports against SciPy's spectrogram and the same network in float ONNX Runtime.

python benchmarks/latency.py lab.edgeda
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import signal

import edgeda
from edgeda.export.deployed import deployed
from edgeda.export.onnx_writer import write_onnx
from edgeda.graph import INPUT, Graph
from edgeda.nets.front_ends.spectrogram import Spectrogram
from edgeda.runtime.exported import OnnxModel
from edgeda.runtime.timing import seeded_windows, time_calls


class WithScipy:
    """The same front end, as someone would write it with NumPy and SciPy."""

    def __init__(self, model: edgeda.Model) -> None:
        module = Spectrogram(model.card.layout)
        module.restore(dict(model.trained.front_end_constants))
        self.hop, self.bands = module.hop, module.bands[:, :, 0].numpy()
        self.gain, self.shift = module.standardise.gain.numpy(), module.standardise.shift.numpy()
        self.spectra = [
            (
                np.sin(np.pi * (np.arange(s.length) + 0.5) / s.length).astype(np.float32) ** 2,
                s.hop,
                s.bins,
                s.stretch.numpy().T,
            )
            for s in module.spectra
        ]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = x[0] / x[0].mean(0)
        motion = self.bands @ x
        motion -= motion.mean(1, keepdims=True)
        rows = []
        for (window, hop, bins, stretch), view in zip(
            self.spectra, [motion] * 3 + [np.diff(motion, axis=0)], strict=True
        ):
            reach = len(window) - hop
            padded = np.pad(view, [(0, 0), (reach // 2, reach - reach // 2)], "reflect")
            power = signal.spectrogram(padded, window=window, noverlap=reach, detrend=False)[2][:, :bins].mean(0)
            power[1 : len(window) // 2] /= 2  # SciPy doubles the bins that have a mirror image
            rows.append(power if len(stretch) == stretch.shape[1] else power @ stretch)
        change = np.pad(np.square(np.diff(x)).mean(0), (1, 0), "reflect")
        z = np.log(np.vstack([*rows, change.reshape(-1, self.hop).mean(1)]) + 1e-6)
        return ((z - 0.5 * z.mean()) * self.gain + self.shift)[None]


def main() -> None:
    model = edgeda.load(sys.argv[1])
    windows, front_end = seeded_windows(model.card, 5, *model.trained.input_level).clip(1), WithScipy(model)
    with tempfile.TemporaryDirectory() as folder:
        export = model.export(folder, int8=True)
        bare = replace(model.trained, front_end=Graph(model.trained.network.input_shape, (), (INPUT,), {}))
        Path(folder, "bare").write_bytes(write_onnx(deployed(bare, int8=False), model.card))
        network = OnnxModel(Path(folder, "bare"))
        np.testing.assert_allclose(network.infer(front_end(windows[:1]))[0], model.scores(windows[:1]), atol=5e-3)
        calls = {"SciPy + float ONNX Runtime": lambda x: network.infer(front_end(x))[0].argmax()}
        for each, size in zip(map(edgeda.load, export.files), export.sizes, strict=True):
            calls[f"int8 {each.runtime}, {size / 1000:.0f} KB"] = lambda x, each=each: each.infer(x)[0].argmax()
    # In turns, so that a change in the machine's load falls on all alike.
    turns = [[np.median(time_calls(call, windows, 0.3)) for call in calls.values()] for _ in range(7)]
    medians = np.median(turns, 0)
    for name, median in zip(calls, medians, strict=True):
        print(f"| {name} | {median:.0f} µs | {medians[0] / median:.1f}× |")


if __name__ == "__main__":
    main()
