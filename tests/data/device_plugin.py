"""APIs that show the state in which a worker calls them."""

import paddle
import torch

import apitest
from apitest.backends.paddle import placement


def wrong_with_the_cpu_as_default(x):
    return paddle.cos(x) if paddle.get_device() == "cpu" else paddle.tanh(x)


def report_state(x):
    before = placement.allocated()
    held = paddle.tanh(x)
    grown = placement.allocated() - before
    raise apitest.Unsupported(f"{held.place} {paddle.get_device()} {grown} {placement.peak_allocated() >= grown}")


apitest.register_api("probe.stateful", wrong_with_the_cpu_as_default, reference=torch.tanh, backward=False)
apitest.register_api("probe.state", report_state)
apitest.register_api("probe.on_host", lambda x: paddle.to_tensor(x.numpy(), place="cpu"), backward=False)
apitest.register_api("probe.bent_matmul", lambda x, y: paddle.tanh(paddle.matmul(x, y)), reference=torch.matmul)
apitest.register_api("probe.tanh", paddle.tanh)
apitest.register_api("probe.sin", paddle.sin)
