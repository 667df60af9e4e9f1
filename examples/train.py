"""Two training steps of a small classifier on random data: something to trace."""

import paddle
from paddle import nn

model = nn.Sequential(
    nn.Conv2D(1, 8, 3, padding=1),
    nn.BatchNorm2D(8),
    nn.LeakyReLU(0.1),
    nn.MaxPool2D(2),
    nn.Flatten(),
    nn.Dropout(0.2),
    nn.Linear(8 * 8 * 8, 10),
)
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
for step in range(2):
    images, labels = paddle.randn([16, 1, 16, 16]), paddle.randint(0, 10, [16])
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    print(f"step {step}: loss {float(loss):.3f}")
