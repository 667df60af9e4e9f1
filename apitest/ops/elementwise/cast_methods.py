"""The methods of Tensor that cast it, and the dtype that each gives. Both the Ops and the rules read this."""

CAST_METHODS = {
    **{name: name for name in ("bool", "uint8", "int8", "int16", "int32", "int64", "complex64", "complex128")},
    **{name: name for name in ("bfloat16", "float16", "float32", "float64")},
    "byte": "uint8", "char": "int8", "short": "int16", "int": "int32", "long": "int64",
    "half": "float16", "float": "float32", "double": "float64", "cfloat": "complex64", "cdouble": "complex128",
}  # fmt: skip
