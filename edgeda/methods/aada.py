"""Asymmetric adversarial domain adaptation (Yang, Zou, Zhou, Zeng and Xie, ECCV 2020)."""

from torch import Tensor, relu

from edgeda.methods.base import Method, Step, Task, Update
from edgeda.nets.autoencoder import Autoencoder


class AADA(Method):
    """The autoencoder gives the source low energy; the network moves the target there, and never the source (Eq. 8)."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.autoencoder = Autoencoder(task.features)

    def updates(self) -> list[Update]:
        return [*super().updates(), Update(self.autoencoder.parameters(), self.critic_loss, decays=False)]

    def model_loss(self, step: Step) -> Tensor:
        return super().model_loss(step) + self.recipe.gamma * self.energy(step.target.features)

    def critic_loss(self, step: Step) -> Tensor:
        source, target = step.source.features.detach(), step.target.features.detach()
        return self.energy(source) + relu(self.recipe.margin - self.energy(target))

    def energy(self, features: Tensor) -> Tensor:
        return self.autoencoder(features).mean()
