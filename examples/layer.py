"""A layer as a plug-in.

apitest run --plugin examples/layer.py --case 'example.Centre(4, momentum=0.7, )(Tensor([5, 4],"float32"), )'
"""

import paddle
import torch

import apitest


class Centre(paddle.nn.Layer):
    """Subtracts a running mean, and scales each feature."""

    def __init__(self, features, momentum=0.9):
        super().__init__()
        self.momentum = momentum
        self.scale = self.create_parameter([features])
        self.register_buffer("mean", paddle.zeros([features]))

    def forward(self, x):
        if self.training:
            paddle.assign(self.momentum * self.mean + (1 - self.momentum) * x.detach().mean(0), self.mean)
        return (x - self.mean) * self.scale


class TorchCentre(torch.nn.Module):
    def __init__(self, features, momentum=0.9):
        super().__init__()
        self.momentum = momentum
        self.scale = torch.nn.Parameter(torch.empty(features))
        self.register_buffer("mean", torch.empty(features))

    def forward(self, x):
        if self.training:
            self.mean.copy_(self.momentum * self.mean + (1 - self.momentum) * x.detach().mean(0))
        return (x - self.mean) * self.scale


apitest.register_layer(
    "example.Centre",
    Centre,
    parameters=lambda features: {"scale": [features]},
    buffers=lambda features: {"mean": [features]},
    reference=TorchCentre,
)
