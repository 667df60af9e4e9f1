"""ResNet-18 with Momentum."""

import os

import paddle
from timing import train

BATCH, SIDE = map(int, os.environ.get("IMAGES", "4,32").split(","))

paddle.seed(0)
model = paddle.vision.models.resnet18(num_classes=10)
optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters(), weight_decay=1e-4)


def step() -> None:
    images, labels = paddle.randn([BATCH, 3, SIDE, SIDE]), paddle.randint(0, 10, [BATCH])
    paddle.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    optimizer.clear_grad()


train(step)
