"""An LSTM that classifies token sequences, with AdamW and clipping."""

import paddle
from paddle import nn
from timing import train

paddle.seed(0)
model = nn.LayerDict({"embedding": nn.Embedding(100, 16), "lstm": nn.LSTM(16, 32, 2), "classes": nn.Linear(32, 4)})
optimizer = paddle.optimizer.AdamW(0.001, parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0))


def step() -> None:
    tokens, labels = paddle.randint(0, 100, [8, 12]), paddle.randint(0, 4, [8])
    states, _ = model["lstm"](model["embedding"](tokens))
    nn.functional.cross_entropy(model["classes"](states[:, -1]), labels).backward()
    optimizer.step()
    optimizer.clear_grad()


train(step)
