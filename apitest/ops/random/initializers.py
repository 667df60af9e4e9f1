"""`paddle.nn.init`, whose functions overwrite their tensor without reading it."""

from apitest.ops.registry import op

_FIXED = [f"nn.init.{name}_" for name in ("constant", "zeros", "ones", "eye", "dirac")]
_RANDOM = [
    *(f"nn.init.{name}_" for name in ("uniform", "normal", "trunc_normal", "orthogonal", "sparse")),
    *(f"nn.init.{scaling}_{shape}_" for scaling in ("kaiming", "xavier") for shape in ("uniform", "normal")),
]

# Paddle 3.3 returns None, and later builds the tensor.
op(*_FIXED, *_RANDOM, returns="either", no_backward="an initializer works outside autograd")
op(*_RANDOM, output="random")
