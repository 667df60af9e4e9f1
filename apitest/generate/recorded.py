"""The values that a trace recorded, as a case's inputs."""

from collections.abc import Iterator

import numpy as np

from apitest.cases.recorded_values import load_value
from apitest.cases.recordings import Recording, input_keys
from apitest.core.dtypes import NUMPY_DTYPES, Array
from apitest.core.program import INEXACT_DTYPES, Program


def traced_inputs(
    case: Program, recording: Recording, salt: str, rng: np.random.Generator
) -> Iterator[tuple[Array | None, bool]]:
    """For each of the case's tensors, its values unless they are to be drawn, and whether it had a gradient.

    Raises `DamagedTrace`. The draws from which the oracle takes an output's usual size get the floats in another order.
    """
    is_other = salt.startswith("other ")
    for key, spec in zip(input_keys(case), case.tensors, strict=True):
        values = None
        if key in recording.values and (is_other or not salt):
            values = load_value(recording.values[key], spec).view(NUMPY_DTYPES[spec.dtype])
            if is_other and spec.dtype in INEXACT_DTYPES:
                values = rng.permutation(values.reshape(-1)).reshape(spec.shape)
        yield values, key not in recording.stopped
