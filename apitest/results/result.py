from dataclasses import dataclass

import xxhash

from apitest.status import Stage, Status


def result_id(case: str, mode: str, variation: str) -> str:
    """The same in every run and build, so that results can be matched up by it."""
    return xxhash.xxh3_64_hexdigest(f"{mode}|{variation}|{case}".encode(errors="replace"))


@dataclass(slots=True)
class Result:
    case: str
    api: str
    mode: str
    variation: str
    status: Status
    stage: Stage = Stage.NONE
    message: str = ""
    seconds: float = 0.0
    # Expected against actual, or the stack of a crash.
    detail: str = ""
    # The largest difference from the reference, relative to the size of the values.
    error: float | None = None
    # Digests of the input and output bits, and a few numbers from the outputs; see `fingerprint.py`.
    inputs: str | None = None
    outputs: str | None = None
    sketch: bytes | None = None
    # What an in-place API returned: "argument", "none" or "other".
    returned: str | None = None
    # Whether the status came up again in a fresh process.
    confirmed: bool = False
    # What the mode measured, by name: times, bytes, spreads.
    measures: dict[str, float] | None = None

    @property
    def id(self) -> str:
        return result_id(self.case, self.mode, self.variation)
