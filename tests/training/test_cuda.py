"""These need an NVIDIA GPU, and are the only tests that may skip in CI."""

import numpy as np
import pytest
import torch

import edgeda
from edgeda.methods import METHODS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


@pytest.mark.parametrize("method", ["auto", "aada"])
def test_adapting_on_cuda_is_repeatable_and_helps(lab, home, lab_model, method):
    first, second = (edgeda.adapt(lab, home, method=method, steps=600, device="cuda") for _ in range(2))
    np.testing.assert_array_equal(first.scores(home), second.scores(home))
    assert first.summary.adapted and first.evaluate(lab).accuracy > 0.9
    assert method != "auto" or first.evaluate(home).accuracy > lab_model.evaluate(home).accuracy


@pytest.mark.parametrize("method", [name for name in METHODS if name != "source"])
def test_every_method_trains_on_cuda(lab, home, lab_model, method):
    recipe = {"adaptation_rate": 1e-4}
    assert edgeda.adapt(
        lab, home, model=lab_model, method=method, steps=40, recipe=recipe, device="cuda"
    ).summary.adapted


def test_a_job_resumes_on_cuda(lab, home, tmp_path):
    def stop(stage, done, total):
        if stage == "Adapting":
            raise KeyboardInterrupt

    settings = {"method": "aada", "steps": 200, "device": "cuda"}
    with pytest.raises(KeyboardInterrupt):
        edgeda.adapt(lab, home, checkpoints=tmp_path, progress=stop, **settings)
    resumed, straight = (edgeda.adapt(lab, home, checkpoints=folder, **settings) for folder in (tmp_path, None))
    np.testing.assert_array_equal(resumed.scores(home), straight.scores(home))


def test_pictures_and_labelled_windows_train_on_cuda():
    y = np.arange(120) % 2
    x = np.random.default_rng(0).integers(0, 60, (120, 16, 16), np.uint8)
    x[y == 0, 6:10], x[y == 1, :, 6:10] = 255, 255
    colour = np.stack([x, x // 2, x], -1)
    model = edgeda.adapt((x, y), colour, labelled=(colour[:4], y[:4]), steps=300, device="cuda")
    assert model.evaluate((colour, y)).accuracy > 0.95
