"""Building complex tensors and taking them apart."""

from apitest.ops.registry import op

op("real", "imag", "as_real", "view_as_real", "as_complex", "view_as_complex", is_view=True)
op("as_complex", "view_as_complex", no_strided="as a view, it refuses a last axis whose stride is not 1")
