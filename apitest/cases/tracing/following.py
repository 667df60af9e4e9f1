"""Following the flow of data from call to call, in each thread."""

import re
import threading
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
from apitest.cases.tracing.patching import Function, Tracer
from apitest.cases.tracing.program_writer import ProgramWriter
from apitest.cases.tracing.roles import Role, may_return_argument, role_of
from apitest.core.program import find_all, is_in_place

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# They work on gradients that no argument shows, so the calls that they make are the steps.
_TAKE_KEPT_GRADIENTS = "paddle.nn.utils.clip_grad_"
_POSITIONS = re.compile(r"(?<![\w.])-?\d+")


class ThreadState:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.layers: tuple[Any, ...] = ()
        # How many layers and to_static functions are being called, and whether the outermost has made a step.
        self.scopes, self.is_under_way = 0, False


class Follower(Tracer):
    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._writer = ProgramWriter(output, self.describer)
        self._threads: dict[threading.Thread, ThreadState] = {}
        self._lock = threading.RLock()
        self._tracks: Function = self.paddle.is_grad_enabled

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

    def _begin(self, thread: ThreadState, call: Translated) -> tuple[Traced, int]:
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
        if self._writer.before_step(flow, key) and self.output.options.keeps_last_call:
            with suppress(Indescribable):
                self.output.note_last_call(format_case(self.describer.case(*call)))
        return traced, key

    def _end(self, thread: ThreadState, call: Traced, key: int, args: Arguments, result: Any) -> None:
        flow, api = thread.flow, call.api
        results = [] if api in OPTIMIZER_OPERATORS else self._tensors_in(result)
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
            self._writer.write_apart(self.describer.case(*call))
        except Exception as error:
            self.output.skip(call[0], why_skipped(error))

    def _tensors_in(self, value: Any, path: str = "") -> list[tuple[str, Any]]:
        if isinstance(value, self.describer.tensor_type):
            return [(path, value)]
        if not isinstance(value, (list, tuple)):
            return []
        return [found for at, item in enumerate(value) for found in self._tensors_in(item, f"{path}.{at}")]

    def _thread(self) -> ThreadState:
        if (own := self._threads.get(threading.current_thread())) is None:
            with self._lock, self._untraced():
                for ended in [thread for thread in self._threads if not thread.is_alive()]:
                    self._cut(self._threads.pop(ended))
                own = self._threads[threading.current_thread()] = ThreadState(Flow(self.describer))
        return own

    def _cut(self, thread: ThreadState, is_update: bool = False) -> Flow:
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
