"""From a result to its step in the user's script."""

from functools import cache

from apitest.cases.parser import parse_case
from apitest.cases.recordings import Origin
from apitest.core.program import Call, find_all
from apitest.core.result import Result
from apitest.core.status import Stage
from apitest.core.wording import counted
from apitest.workflows.model.answer import Place
from apitest.workflows.model.folder import ModelFolder, cases_in


def place_in_exported_model(result: Result) -> Place:
    if found := result.reduction:
        return Place((), f"{found.api} (operator {found.step + 1})", found.source, found.layer)
    return Place((), result.case, is_whole=True)


class Places:
    def __init__(self, folder: ModelFolder) -> None:
        self._trace, replays = folder.trace, folder.replays()
        self._programs = cases_in(folder.programs)
        # For each case: the number of its program, and the position of its step unless it is the whole.
        self._positions: dict[str, tuple[int, int | None]] = {text: (n, None) for n, text in enumerate(self._programs)}
        for number, program in enumerate(self._programs):
            self._positions |= {text: (number, position) for position, text in replays[program].steps}
            self._positions[replays[program].with_backward] = number, None
        self._parsed, self._origins = cache(parse_case), cache(self._read_origins)

    def __call__(self, result: Result) -> Place:
        # The calls that belong to no program mostly set the model up.
        number, position = self._positions.get(result.case, (-1, None))
        text = self._programs[number] if position is not None else result.case
        case, found = self._parsed(text), result.reduction
        is_alone = position is not None
        if position is None and found:
            position = found.step
        calls = [step for step, (_, value) in enumerate(case.steps) if find_all(value, Call)]
        if position is None and len(calls) > 1:
            start = self._origin(text, calls[0])
            what = f"the program of {counted(len(calls), 'step')} that starts"
            return Place((number, 2), what, start.source if start else "", is_whole=True)
        position = calls[0] if position is None else position
        what = find_all(case.steps[position].value, Call)[-1].api
        if found and not found.is_one_step:
            what += f" after {', '.join(found.apis[-4:-1])}"
        # A backward pass comes after the forward one, and takes the steps in reverse.
        is_backward = (found.stage if found else result.stage) is Stage.BACKWARD
        order = (number, is_backward, -position if is_backward else position, not is_alone, result.mode != "accuracy")
        origin = self._origin(text, position)
        return Place(order, what, origin.source if origin else "", origin.layer if origin else "")

    def _origin(self, text: str, position: int) -> Origin | None:
        return self._origins(text).get(self._parsed(text).steps[position].name or str(position))

    def _read_origins(self, text: str) -> dict[str, Origin]:
        recording = self._trace.recording(text)
        return dict(recording.origins) if recording else {}
