import copy

import torch
import torch.nn.functional as F
from torch import nn

from edgeda.data.layout import Layout
from edgeda.methods import AADA, Task
from edgeda.methods.recipe import Recipe
from edgeda.nets.front_ends import FrontEnd
from edgeda.nets.interpreter import Interpreter
from edgeda.nets.network import build_network
from edgeda.training.domain import Domain
from edgeda.training.loop import Trainer


def test_steps_equal_the_papers_equations_in_plain_torch():
    torch.manual_seed(0)
    recipe = Recipe(
        front_ends=("standard",),
        network="",
        steps=3,
        batch=8,
        optimiser="sgd",
        schedule="constant",
        learning_rate=0.1,
        weight_decay=0,
        label_smoothing=0,
        augmentation=0,
        gamma=0.7,
        margin=5,
    )
    body, head = nn.Sequential(nn.Flatten(), nn.Linear(10, 16), nn.Tanh()), nn.Linear(16, 3)
    xs, ys, xt = torch.randn(20, 2, 5), torch.randint(3, (20,)), torch.randn(30, 2, 5) + 1
    network = Interpreter(build_network(nn.Sequential(body, head), (2, 5), 3))
    method, front_end = AADA(Task(network, recipe, 20, 30)), FrontEnd(Layout("generic", (2, 5)))
    autoencoder = copy.deepcopy(method.autoencoder.layers)
    trainer = Trainer(method, Domain(front_end, xs, ys), Domain(front_end, xt), 3)
    trainer.bf16 = False
    torch.manual_seed(1)
    trainer.run()

    def energy(z):
        z = z / z.square().mean(1, keepdim=True).sqrt()
        return F.mse_loss(autoencoder(z), z)

    model = [*body.parameters(), *head.parameters()]
    optimisers = [torch.optim.SGD(group, 0.1, 0.9) for group in (model, autoencoder.parameters())]
    torch.manual_seed(1)
    for _ in range(3):
        i, j = torch.randint(20, (8,)), torch.randint(30, (8,))
        zs, zt = body(xs[i]), body(xt[j])
        optimisers[0].zero_grad()
        (F.cross_entropy(head(zs), ys[i]) + 0.7 * energy(zt)).backward()
        optimisers[0].step()
        optimisers[1].zero_grad()
        (energy(zs.detach()) + F.relu(5 - energy(zt.detach()))).backward()
        optimisers[1].step()
    torch.testing.assert_close([*network.parameters(), *method.parameters()], [*model, *autoencoder.parameters()])
