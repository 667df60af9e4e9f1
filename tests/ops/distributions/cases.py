"""Short forms for the cases of these tests."""

import re

_DTYPES = {"f": "float32", "d": "float64", "c": "complex64", "l": "int64"}


def case(text):
    """`Beta(f[3], 2.0).mean` stands for Paddle's Beta of a float32 tensor of shape [3], and so on."""
    text = re.sub(r"(?<![\w.])(?=[A-Z]\w*\(|kl_divergence\()", "paddle.distribution.", text)
    return re.sub(r"\b([fdcl])(\[[\d, ]*\])", lambda found: f'Tensor({found[2]},"{_DTYPES[found[1]]}")', text)
