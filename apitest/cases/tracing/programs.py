"""A trace of programs: it follows the flow of data from call to call, in each thread."""

import re
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from apitest.cases.printer import format_case
from apitest.cases.tracing import cuts
from apitest.cases.tracing.describing import Indescribable, why_skipped
from apitest.cases.tracing.flow import Flow, Site, Traced
from apitest.cases.tracing.frames import caller
from apitest.cases.tracing.operators import (
    FILLING,
    OPTIMIZER_OPERATORS,
    RNN,
    Translated,
    hides_dropout,
    layer_convolution,
    operator_name,
    translated,
)
from apitest.cases.tracing.output import Output
from apitest.cases.tracing.patching import Function, Tracer, static_function_class
from apitest.cases.tracing.program_writer import ProgramWriter
from apitest.cases.tracing.roles import READING, Role, may_return_argument, role_of
from apitest.core.program import find_all, is_in_place, map_leaves

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# They work on gradients that no argument shows, so the calls that they make are the steps.
_TAKE_KEPT_GRADIENTS = "paddle.nn.utils.clip_grad_"
_POSITIONS = re.compile(r"(?<![\w.])-?\d+")


class _Thread:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.layers: tuple[Any, ...] = ()
        # How many layers and to_static functions are being called, and whether the outermost has made a step.
        self.scopes, self.is_under_way = 0, False


class ProgramTracer(Tracer):
    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._writer = ProgramWriter(output, self.describer)
        self._threads: dict[threading.Thread, _Thread] = {}
        self._lock = threading.RLock()
        self._tracks: Function = self.paddle.is_grad_enabled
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

    def finish(self) -> None:
        self.depth.is_inside = True
        try:
            for thread in list(self._threads.values()):
                self._cut(thread)
            super().finish()
        finally:
            self.depth.is_inside = False

    def after_fork(self) -> None:
        super().after_fork()
        self._threads, self._lock = {}, threading.RLock()

    def on_api(self, api: str, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        if api.startswith(_TAKE_KEPT_GRADIENTS):
            self.depth.is_inside = False
            return function(*args, **kwargs)
        return self._call((api, args, kwargs), function, args, kwargs)

    def on_convolution(self, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        return self._call(layer_convolution(*args, **kwargs), function, args, kwargs)

    def on_operator(self, module: str, name: str, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        call = None
        with suppress(Exception):
            call = translated(module, name, args, kwargs)
            if call and call[0] == RNN and hides_dropout(args):
                self.output.skip("the dropout inside rnn", "its result does not show what it drew")
        if call is None:
            self.output.skip(operator_name(module, name, args), "there is no reference for it")
            self._note_untraced(name, args)
        elif name in FILLING:
            self._note_untraced(name, args)
            self._keep_apart(call)
        else:
            return self._call(call, function, args, kwargs)
        return function(*args, **kwargs)

    def _call(self, call: Translated, function: Function, args: Arguments, kwargs: Keywords) -> Any:
        api, thread, traced = call[0], self._thread(), None
        # Whatever the arguments are, the program must go on as it would have.
        try:
            role = role_of(*call, self.paddle)
            if role is Role.APART:
                self._note_untraced(api, args)
                self._keep_apart(call)
            elif role is Role.STEP:
                traced, key = self._begin(thread, call)
        except Exception as error:
            self.output.skip(api, why_skipped(error))
            self._note_untraced(api, args)
        result = function(*args, **kwargs)
        if traced is not None:
            try:
                self._end(thread, traced, key, call[1], result)
            except Exception as error:
                self.output.skip(api, why_skipped(error))
        return result

    def _begin(self, thread: _Thread, call: Translated) -> tuple[Traced, int]:
        (frame, is_update), flow, tracks = caller(), thread.flow, self._tracks()
        is_operator = call[0] in OPTIMIZER_OPERATORS
        if (is_update or is_operator) != flow.is_update:
            flow = self._cut(thread, not flow.is_update)
        site = Site(frame.f_code.co_filename, frame.f_lineno, thread.layers)
        traced = flow.describe(*call, site, tracks)
        may_begin_turn = not (flow.is_update or thread.is_under_way or call[0] == "paddle.grad")
        if (
            (may_begin_turn and cuts.begins_next_turn(flow, traced, frame))
            or (is_operator and traced.taken[0].is_output)
            or (flow.open_lengths and cuts.relies_on_open_length(flow, traced))
            or not flow.has_room_for(traced)
        ):
            flow = self._cut(thread, flow.is_update)
            traced = flow.describe(*call, site, tracks)
            if may_begin_turn:
                cuts.begins_next_turn(flow, traced, frame)
            if not flow.has_room_for(traced):
                raise Indescribable("sequence that is too long for a case")
        # A loop takes another batch of its data at each turn.
        is_index = call[0].endswith("etitem__")
        key = hash((flow.key, call[0], (_POSITIONS.sub("", traced.form), site.line) if is_index else traced.form))
        self._writer.before_step(flow, key)
        return traced, key

    def _end(self, thread: _Thread, call: Traced, key: int, args: Arguments, result: Any) -> None:
        flow, api = thread.flow, call.api
        results = self._tensors_in(result)
        if api in OPTIMIZER_OPERATORS:
            # It returns what it has written to, as further objects.
            results, call.taken[0].is_output = self._tensors_in(args[0]), True
        elif api == RNN:
            results = [item for item in results if item[0] != ".1"]
        elif api.endswith(".batch_norm"):
            results = [("", results[0][1])]
        elif is_in_place(api) or api.endswith(".set_value"):
            results += self._tensors_in(args[:1]) if not results else []
        elif not results or (flow.value_of(result) and may_return_argument(api)):
            return
        if api.endswith("__getitem__"):
            key = hash((key, tuple(result.shape)))
        flow.add(call, key, results, self._tracks())
        cuts.note_open_lengths(flow, call, args, results)
        thread.is_under_way = thread.scopes > 0
        if not (call.results or flow.is_update or thread.scopes) and call.taken[0].name[0] == "w":
            # An update by hand. The next forward pass takes the weight as it finds it.
            self._cut(thread)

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

    def _in_scope(self, thread: _Thread, function: Function, args: Arguments, kwargs: Keywords, is_model: bool) -> Any:
        thread.scopes += 1
        try:
            result = function(*args, **kwargs)
        finally:
            thread.scopes -= 1
            thread.is_under_way &= thread.scopes > 0
        if is_model:
            self._mark_outputs(list(result.values()) if isinstance(result, dict) else result)
        return result

    def _mark_outputs(self, value: Any) -> None:
        flow = self._thread().flow
        for tensor in find_all(value, self.paddle.Tensor):
            if (known := flow.value_of(tensor)) and not known.is_input:
                known.is_output = True

    def _note_untraced(self, api: str, args: Arguments) -> None:
        """A call that is no step reads its arguments, and may write to the first."""
        self._mark_outputs(args)
        flow = self._thread().flow
        if (is_in_place(api) or api.endswith(".set_value")) and args and flow.value_of(args[0]):
            with self._reporting(flow):
                self._writer.read_inputs(flow)
            flow.forget(args[0])

    def _keep_apart(self, call: Translated) -> None:
        try:
            case = self.describer.case(*call)
            self.output.other_cases.add(case)
            self.output.count(format_case(case))
        except Exception as error:
            self.output.skip(call[0], why_skipped(error))

    def _tensors_in(self, value: Any, path: str = "") -> list[tuple[str, Any]]:
        if isinstance(value, self.describer.tensor_type):
            return [(path, value)]
        if not isinstance(value, (list, tuple)):
            return []
        return [found for at, item in enumerate(value) for found in self._tensors_in(item, f"{path}.{at}")]

    def _thread(self) -> _Thread:
        if (own := self._threads.get(threading.current_thread())) is None:
            with self._lock, self._untraced():
                for ended in [thread for thread in self._threads if not thread.is_alive()]:
                    self._cut(self._threads.pop(ended))
                own = self._threads[threading.current_thread()] = _Thread(Flow(self.describer))
        return own

    def _cut(self, thread: _Thread, is_update: bool = False) -> Flow:
        ended, thread.flow = thread.flow, Flow(self.describer, is_update)
        self._write(ended)
        return thread.flow

    def _write(self, flow: Flow) -> None:
        with self._lock, self._reporting(flow):
            self._writer.write(flow)

    @contextmanager
    def _reporting(self, flow: Flow) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.output.skip(f"a program of {len(flow.steps):,} steps", why_skipped(error))

    @contextmanager
    def _untraced(self) -> Iterator[None]:
        was_inside, self.depth.is_inside = self.depth.is_inside, True
        try:
            yield
        finally:
            self.depth.is_inside = was_inside
