"""Writing steps."""

from typing import Any, Literal

from apitest.core.program import Call, Name, Step, TensorSpec, map_leaves

# What will run the steps: eager Paddle, a graph, or a saved model, which has no training mode.
Target = Literal["eager", "graph", "saved model"]


class Script:
    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._observed: list[Name] = []

    def add(self, value: Any) -> None:
        self._steps.append(Step(None, value))

    def define(self, name: str, value: Any) -> Name:
        self._steps.append(Step(name, value))
        return Name(name)

    def observe(self, name: str, value: Any) -> Name:
        """A value to check. Messages call it by this name."""
        self._observed.append(self.define(name, value))
        return self._observed[-1]

    def with_named_tensors(self, value: Any, stem: str) -> Any:
        """Makes each tensor in `value` an input of its own, which messages call `stem`, `stem_2` and so on."""
        count = 0

        def named(leaf: Any) -> Any:
            nonlocal count
            if type(leaf) is not TensorSpec:
                return leaf
            count += 1
            return self.define(stem if count == 1 else f"{stem}_{count}", leaf)

        return map_leaves(value, named)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self._steps, Step(None, tuple(self._observed)))


def method(owner_class: str, name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Call:
    return Call(f"{owner_class}.{name}", (owner, *args), kwargs, is_method=True)
