"""A trace of single calls."""

from contextlib import suppress
from typing import Any

from apitest.cases.recordings import Origin, Recording
from apitest.cases.tracing.describing import why_skipped
from apitest.cases.tracing.frames import caller, full_name
from apitest.cases.tracing.operators import layer_convolution, operator_name
from apitest.cases.tracing.patching import Function, Tracer, static_function_class
from apitest.core.program import Call, find_all

_NEEDS_PROGRAMS = "only --programs follows private operators, paddle.grad and to_static"


class CallTracer(Tracer):
    def add_hooks(self) -> None:
        self.hook_api("paddle.grad", self._on_grad, is_whole=False)
        self.hook(static_function_class(), "__call__", self._on_static_function, is_whole=False)

    def on_api(self, api: str, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        case = self._recorded_before(api, args, kwargs)
        result = function(*args, **kwargs)
        if case is not None and find_all(result, self.describer.tensor_type):
            self.output.cases.add(case)
        return result

    def on_convolution(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with suppress(Exception):
            self._recorded_before(*layer_convolution(*args, **kwargs))
        return function(*args, **kwargs)

    def on_operator(
        self, module: str, name: str, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        self.output.skip(operator_name(module, name, args), _NEEDS_PROGRAMS)
        return function(*args, **kwargs)

    def _on_grad(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.output.skip("paddle.grad", _NEEDS_PROGRAMS)
        return function(*args, **kwargs)

    def _on_static_function(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = getattr(args[0].dygraph_function, "__qualname__", "")
        self.output.skip(f"the to_static function {name}".strip(), _NEEDS_PROGRAMS)
        return function(*args, **kwargs)

    def _recorded_before(self, api: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        """So a call that kills the process is in the file. Gives one without tensors, which counts if it makes any."""
        live: list[Any] = []
        # Whatever the arguments are, the program must go on as it would have.
        try:
            case = self.describer.case(api, args, kwargs, live)
            if not live:
                return case
            if (text := self.output.cases.add(case)) and self.output.options.values:
                self._keep_values(text, live)
        except Exception as error:
            self.output.skip(api, why_skipped(error))
        return None

    def _keep_values(self, text: str, live: list[Any]) -> None:
        paths = [self.output.keep_value(self.describer.array_of(value)) for value in live]
        frame, _ = caller()
        origin = Origin(full_name(frame.f_code.co_filename), frame.f_lineno)
        values = {str(position): path for position, path in enumerate(paths) if path}
        self.output.keep_recording(text, Recording({"0": origin}, values))
