from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from edgeda.calibration.source import SourceStatistics
from edgeda.data.layout import Layout
from edgeda.data.windows import Windows
from edgeda.nn.building import build_network
from edgeda.nn.front_ends import FrontEnd
from edgeda.nn.graph_network import GraphNetwork
from edgeda.pipeline.calibrating import CalibrationData, calibrate
from edgeda.training.domain import Domain


@pytest.mark.parametrize(("distinct", "repeats"), [(500, 1), (500, 3), (2600, 1)])
def test_windows_with_one_sum_are_counted_once_each_however_many_there_are(distinct, repeats):
    counts = torch.arange(float(distinct))
    x = torch.stack([counts, 4096 - counts], 1)[:, None].repeat(repeats, 1, 1) / 4096
    network = GraphNetwork(build_network(nn.Sequential(nn.Flatten(), nn.Linear(2, 100)), (1, 2), 100))
    model = SimpleNamespace(network=network, statistics=SourceStatistics(np.full(100, 0.01), 0.02, 0.5))
    target = CalibrationData(Windows(x.numpy(), "t"), Domain(FrontEnd(Layout("generic", (1, 2))), x))
    assert calibrate(model, target).diagnostics.windows == distinct
