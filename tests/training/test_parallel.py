"""Two processes under torchrun against one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edgeda
from boards import free_port
from edgeda.training.hardware import CPU, has_bf16

RECIPE = 'steps = 16\noptimiser = "sgd"\nlearning_rate = 0.02\nadaptation_rate = 0.005\nnetwork = "smooth.py:net"'
# At the kinks of ReLU and max pooling, a difference in rounding would grow into one in the gradient.
NETWORK = """
from torch import nn

def net(channels, classes):
    layers = nn.Conv1d(channels, 8, 3, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.AdaptiveAvgPool1d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, classes))
"""
EACH_METHOD = """
import os, sys, edgeda

for method in sys.argv[3:]:
    model = edgeda.adapt(*sys.argv[1:3], method=method, recipe="sgd.toml", device="cpu")
    model.save(f"{method}-{os.environ['RANK']}")
"""


def torchrun(*arguments):
    meeting = ["--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", str(free_port(kind=1))]
    command = [sys.executable, "-m", "torch.distributed.run", *meeting, *map(str, arguments)]
    finished = subprocess.run(
        command, capture_output=True, text=True, timeout=200, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def assert_as_alone(path, data, method, **more):
    alone = edgeda.adapt(*data, method=method, recipe="sgd.toml", device="cpu", **more).trained
    assert alone.unadapted
    for name, value in edgeda.load(path).trained.network.constants.items():
        np.testing.assert_allclose(
            value, alone.network.constants[name], atol=0.05 if has_bf16(CPU) else 2e-5, rtol=1e-3
        )


@pytest.fixture
def data(files, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("sgd.toml").write_text(RECIPE)
    Path("smooth.py").write_text(NETWORK)
    return files / "lab.npz", files / "home.npz"


def test_two_processes_reach_the_weights_of_one(data):
    Path("each.py").write_text(EACH_METHOD)
    methods = ["mmd", "mcd", "adda", "wgan"]
    torchrun("each.py", *data, *methods)
    for method in methods:
        assert Path(f"{method}-0").read_bytes() == Path(f"{method}-1").read_bytes()
        assert_as_alone(f"{method}-0", data, method)


def test_the_command_speaks_and_saves_once(data):
    inputs = ["--source", data[0], "--target", data[1], "--labelled", data[0], "--recipe", "sgd.toml"]
    assert json.loads(torchrun("-m", "edgeda", "adapt", *inputs, "--device", "cpu", "--json"))["method"] == "auto"
    assert_as_alone("model.edgeda", data, "auto", labelled=data[0])
    assert sorted(path.name for path in Path().iterdir()) == ["model.edgeda", "sgd.toml", "smooth.py"]
