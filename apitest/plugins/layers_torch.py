"""A `torch.nn.Module` as the reference of a plug-in's layer."""

from collections.abc import Callable
from typing import Any

import torch

from apitest.ops.objects_torch import Layer
from apitest.ops.rules import rule


class ModuleLayer(Layer):
    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if (own := sorted(self.module.state_dict())) != sorted(self.state):
            raise LookupError(f"the reference's state is {own}, but the layer's is {sorted(self.state)}")
        self.module.train(self.training)
        return torch.func.functional_call(self.module, self.state, args, kwargs)

    def parameters(self) -> list[torch.Tensor]:
        return [self.state[name] for name, _ in self.module.named_parameters()]


def register_reference(name: str, module_class: Callable[..., torch.nn.Module]) -> None:
    rule(name)(lambda *args, **kwargs: ModuleLayer(module_class(*args, **kwargs)))
