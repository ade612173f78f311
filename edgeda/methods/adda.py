"""Adversarial discriminative domain adaptation (Tzeng, Hoffman, Saenko and Darrell, CVPR 2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from edgeda.methods.base import Method, Step, Task, Update
from edgeda.methods.critic import critic, domain_loss

ENCODER_PACE = 0.1
"""Of the critic's learning rate. No label holds the encoder, and at the critic's own pace it collapses."""


class ADDA(Method):
    """The source's encoder and the classifier stay fixed. A copy of the encoder learns to pass the target as source."""

    encodes_source = False

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.critic = critic(task.features)
        self._source_encoder = task.network.copy().eval().forward  # not a submodule, so it never trains

    def updates(self) -> list[Update]:
        rate = ENCODER_PACE * self.recipe.transfer * self.recipe.learning_rate
        return [
            Update(self.critic.parameters(), self.critic_loss, decays=False),
            Update(self.task.extractor, self.model_loss, learning_rate=rate, decays=False),
        ]

    def critic_loss(self, step: Step) -> Tensor:
        with torch.no_grad():
            source = self._source_encoder(step.source_inputs)[1]
        return domain_loss(self.critic(torch.cat([source, step.target.features.detach()])))

    def model_loss(self, step: Step) -> Tensor:
        return F.softplus(-self.critic(step.target.features)).mean()
