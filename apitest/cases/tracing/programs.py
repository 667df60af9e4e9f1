"""A trace of programs: what it follows beside the APIs, such as layers, backward passes and reads."""

import weakref
from typing import Any

from apitest.cases.tracing import cuts
from apitest.cases.tracing.following import Arguments, Follower, Keywords, ThreadState
from apitest.cases.tracing.output import Output
from apitest.cases.tracing.patching import Function, static_function_class
from apitest.cases.tracing.roles import READING
from apitest.core.program import find_all, map_leaves


class ProgramTracer(Follower):
    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._layers_met: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        # For each to_static function, the arguments of its last call.
        self._last_calls: weakref.WeakKeyDictionary[Any, tuple[Arguments, Keywords]] = weakref.WeakKeyDictionary()

    def add_hooks(self) -> None:
        tensor = self.paddle.Tensor
        self.hook_api("paddle.grad", self._on_grad)
        self.hook_api("paddle.autograd.backward", self._on_backward, is_whole=False)
        self.hook(tensor, "backward", self._on_backward, is_whole=False)
        self.hook(self.paddle.optimizer.Optimizer, "clear_grad", self._on_backward, is_whole=False)
        self.hook(self.paddle.nn.Layer, "__call__", self._on_layer, is_whole=False)
        self.hook(static_function_class(), "__call__", self._on_static_function, is_whole=False)
        self.hook(static_function_class("ASTStaticFunction"), "concrete_program_specify_input_spec", self._on_export)
        self.hook(self.paddle.jit.TranslatedLayer, "__call__", self._on_loaded_model)
        for name in READING:
            self.hook(tensor, name, self._on_read)
        for name in ("cpu", "cuda", "pin_memory"):
            self.hook(tensor, name, self._on_move)

    def _on_grad(self, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        thread = self._thread()
        given = dict(zip(("outputs", "inputs"), args, strict=False)) | kwargs
        outputs, inputs = (find_all(given.get(name), self.paddle.Tensor) for name in ("outputs", "inputs"))
        if not cuts.connects(thread.flow, inputs, outputs):
            self.output.skip("paddle.grad", "the steps that it differentiates are not all in one program")
            return function(*args, **kwargs)
        if not thread.flow.has_gradient_step:
            # No graph takes this step, so those before it are a case of their own too.
            self._write(thread.flow)
            thread.flow.has_gradient_step = True
        return self._call(("paddle.grad", args, kwargs), function, args, kwargs)

    def _on_backward(self, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        """It is no step: the gradient of a program's last value is checked anyway."""
        with self._untraced():
            self._cut(self._thread())
        return function(*args, **kwargs)

    def _on_layer(self, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        thread, layer = self._thread(), args[0]
        if self._layers_met.get(id(layer)) is not layer:
            self._layers_met[id(layer)] = layer
            self.wrap_attributes(layer)
        outer, thread.layers = thread.layers, (*thread.layers, layer)
        try:
            # What one of Paddle's own small layers returns is only a value between two steps.
            is_model = not thread.scopes and (layer._sub_layers or not type(layer).__module__.startswith("paddle.nn."))
            return self._in_scope(thread, function, args, kwargs, bool(is_model))
        finally:
            thread.layers = outer

    def _on_static_function(self, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        """It runs eagerly, so that its calls can be seen."""
        if not self.paddle.in_dynamic_mode():
            return function(*args, **kwargs)
        thread, self._last_calls[args[0]] = self._thread(), (self._as_specs(args[1:]), self._as_specs(kwargs))
        return self._in_scope(thread, args[0]._call_dygraph_function, args[1:], kwargs, not thread.scopes)

    def _on_export(self, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        """Without a specification, `jit.save` takes the graph of the last call, which has not been built."""
        if (last := self._last_calls.pop(args[0], None)) and not any(args[1:2] or [kwargs.get("input_spec")]):
            args[0].get_concrete_program(*last[0], **last[1], is_train=args[0]._is_train_mode())
        return function(*args, **kwargs)

    def _as_specs(self, value: Any) -> Any:
        """A tensor that was kept here would count as an output."""
        tensor, spec = self.paddle.Tensor, self.paddle.static.InputSpec
        return map_leaves(value, lambda leaf: spec(leaf.shape, leaf.dtype) if isinstance(leaf, tensor) else leaf)

    def _on_loaded_model(self, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        self.output.skip("a model from paddle.jit.load", "it is a saved graph, for `apitest model --saved`")
        return function(*args, **kwargs)

    def _on_read(self, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        self._mark_outputs(args[0])
        return function(*args, **kwargs)

    def _on_move(self, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        result = function(*args, **kwargs)
        self._thread().flow.rename(args[0], result)
        return result

    def _in_scope(
        self, thread: ThreadState, function: Function, args: Arguments, kwargs: Keywords, is_model: bool
    ) -> Any:
        thread.scopes += 1
        try:
            result = function(*args, **kwargs)
        finally:
            thread.scopes -= 1
            thread.is_under_way &= thread.scopes > 0
        if is_model:
            self._mark_outputs(list(result.values()) if isinstance(result, dict) else result)
        return result
