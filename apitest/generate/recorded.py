"""The values that a trace recorded, as a case's inputs."""

from collections.abc import Iterator

import numpy as np

from apitest.cases.recorded_values import load_value
from apitest.cases.recordings import Recording, input_keys
from apitest.core.dtypes import NUMPY_DTYPES, Array
from apitest.core.program import INEXACT_DTYPES, Program


def recorded_inputs(case: Program, recording: Recording, salt: str, rng: np.random.Generator) -> Iterator[Array | None]:
    """For each of the case's tensors, None if it is to be drawn. Raises `DamagedTrace`.

    The oracle takes the usual size of an output from other draws. Those get the same floats in another order.
    """
    is_other = salt.startswith("other ")
    for key, spec in zip(input_keys(case), case.tensors, strict=True):
        if key not in recording.values or (salt and not is_other):
            yield None
            continue
        values = load_value(recording.values[key], spec).view(NUMPY_DTYPES[spec.dtype])
        is_shuffled = is_other and spec.dtype in INEXACT_DTYPES
        yield rng.permutation(values.reshape(-1)).reshape(spec.shape) if is_shuffled else values
