"""The loss layers that do more than call a function."""

from apitest.ops.layers import losses
from apitest.ops.layers.forwarding_torch import ForwardingLayer, register_reference
from apitest.ops.loss.classification_losses_torch import adaptive_log_probabilities
from apitest.ops.rule_arguments import Tensor, require


class AdaptiveLogSoftmaxWithLoss(ForwardingLayer):
    def log_prob(self, input: Tensor) -> Tensor:
        require(input.ndim == 2, "the input must be a matrix")
        return adaptive_log_probabilities(input, *self.info.weights(self.state))

    def predict(self, input: Tensor) -> Tensor:
        return self.log_prob(input).argmax(1)


register_reference(
    losses.ADAPTIVE_LAYER, losses.ADAPTIVE_FUNCTION, losses.AdaptiveLogSoftmaxWithLoss, AdaptiveLogSoftmaxWithLoss
)
