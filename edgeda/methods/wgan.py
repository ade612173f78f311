"""A Wasserstein critic on the features (Shen et al., AAAI 2018), with the gradient penalty of Gulrajani et al."""

import torch
from torch import Tensor

from edgeda.methods.base import Method, Step, Task, Update
from edgeda.methods.critic import critic

CRITIC_STEPS, PENALTY, WEIGHT = 5, 10.0, 0.1


class WGAN(Method):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.critic = critic(task.features)

    def updates(self) -> list[Update]:
        training = Update(self.critic.parameters(), self.critic_loss, decays=False, repeats=CRITIC_STEPS)
        return [training, *super().updates()]

    def critic_loss(self, step: Step) -> Tensor:
        source, target = step.source.features.detach(), step.target.features.detach()
        between = torch.lerp(source, target, torch.rand_like(source[:, :1])).requires_grad_()
        (slope,) = torch.autograd.grad(self.critic(between).sum(), between, create_graph=True)
        return PENALTY * (slope.norm(dim=1) - 1).square().mean() - self.distance(source, target)

    def model_loss(self, step: Step) -> Tensor:
        distance = self.distance(step.source.features, step.target.features)
        return super().model_loss(step) + WEIGHT * self.recipe.transfer * distance

    def distance(self, source: Tensor, target: Tensor) -> Tensor:
        return self.critic(source).mean() - self.critic(target).mean()
