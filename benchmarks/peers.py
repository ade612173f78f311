"""DANN in skada and pytorch-adapt, each used as its documentation shows. See speed.py for how to install them."""

import time

import numpy as np
import torch
from pytorch_adapt.hooks import DANNHook
from skada import deep
from torch import Tensor, nn

from edgeda.methods.critic import critic
from epochs import Epoch


class Named(nn.Module):
    """skada finds the features by a layer's name."""

    def __init__(self, layers: nn.Sequential) -> None:
        super().__init__()
        self.features, self.head = layers[:-1], layers[-1]

    def forward(self, x: Tensor, sample_weight: None = None) -> Tensor:
        return self.head(self.features(x))


def with_skada(layers: nn.Sequential, xs: Tensor, ys: Tensor, xt: Tensor, batch: int) -> Epoch:
    judge = nn.Sequential(critic(layers[-1].in_features), nn.Sigmoid(), nn.Flatten(0))
    model = deep.DANN(Named(layers), "features", domain_classifier=judge, **_settings(batch, 1), warm_start=True)
    data = _packed(xs, ys, xt)
    return lambda: model.fit(**data)


def with_pytorch_adapt(layers: nn.Sequential, xs: Tensor, ys: Tensor, xt: Tensor, batch: int) -> Epoch:
    models = {"G": layers[:-1], "C": layers[-1], "D": nn.Sequential(critic(layers[-1].in_features), nn.Flatten(0))}
    hook = DANNHook([torch.optim.Adam(model.parameters(), 1e-3) for model in models.values()])
    domains = {"src_domain": torch.zeros(batch), "target_domain": torch.ones(batch)}

    def epoch() -> None:  # without a DataLoader, which would only slow it
        for i, j in zip(torch.randperm(len(xs)).split(batch), torch.randperm(len(xt)).split(batch), strict=True):
            hook({**models, **domains, "src_imgs": xs[i], "src_labels": ys[i], "target_imgs": xt[j]})

    return epoch


def skada_runs(xs: Tensor, ys: Tensor, xt: Tensor, test: Tensor, truth: np.ndarray) -> dict[str, tuple[float, float]]:
    """The accuracy and the seconds of four of skada's methods, after 20 epochs on a network shaped like AdaTime's."""
    builders = {
        "SourceOnly": lambda net, **settings: deep.SourceOnly(net, **settings),
        "DANN": lambda net, **settings: deep.DANN(net, "features", num_features=128, **settings),
        "DeepCoral": lambda net, **settings: deep.DeepCoral(net, "features", **settings),
        "MCC": lambda net, **settings: deep.MCC(net, "features", **settings),
    }
    found = {}
    for name, build in builders.items():
        torch.manual_seed(0)
        layers = nn.Sequential()
        for before, after, kernel in ((xs.shape[1], 64, 5), (64, 128, 8), (128, 128, 8)):
            layers += nn.Sequential(
                nn.Conv1d(before, after, kernel, padding=kernel // 2, bias=False), nn.BatchNorm1d(after)
            )
            layers += nn.Sequential(nn.ReLU(), nn.MaxPool1d(2), nn.Dropout(0.5 * (after == 64)))
        layers += nn.Sequential(nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(128, int(ys.max()) + 1))
        model, start = build(Named(layers), **_settings(32, 20)), time.perf_counter()
        model.fit(**_packed(xs, ys, xt))
        seconds = time.perf_counter() - start
        found[name] = np.mean(model.predict(test.numpy(), sample_domain=np.full(len(test), -2)) == truth), seconds
    return found


def _settings(batch: int, epochs: int) -> dict[str, object]:
    return {
        "batch_size": batch,
        "max_epochs": epochs,
        "lr": 1e-3,
        "optimizer": torch.optim.Adam,
        "train_split": None,
        "verbose": 0,
    }


def _packed(xs: Tensor, ys: Tensor, xt: Tensor) -> dict[str, np.ndarray]:
    y, domain = np.r_[ys, np.full(len(xt), -1)], np.repeat([1, -2], [len(xs), len(xt)])
    return {"X": np.ascontiguousarray(torch.cat([xs, xt]).numpy()), "y": y, "sample_domain": domain}
