"""A small network that doubles the size of an image. With an argument, it is exported there for Paddle Inference."""

import sys

import paddle
from paddle import nn


class Upsample(nn.Layer):
    def forward(self, x):
        return nn.functional.interpolate(x, scale_factor=2, mode="nearest")


class Network(nn.Layer):
    def __init__(self):
        super().__init__()
        self.features = nn.Conv2D(3, 8, 3, padding=1)
        self.up = Upsample()
        self.image = nn.Conv2D(8, 3, 3, padding=1)

    def forward(self, x):
        x = nn.functional.relu(self.features(x))
        return self.image(self.up(x))


paddle.seed(0)
network = Network()
network.eval()
if len(sys.argv) > 1:
    images = paddle.static.InputSpec([None, 3, None, None], "float32", "images")
    paddle.jit.save(network, sys.argv[1], input_spec=[images])
else:
    with paddle.no_grad():
        print(network(paddle.rand([1, 3, 16, 16])).shape)
