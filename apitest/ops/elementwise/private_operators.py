"""The operators of `paddle._C_ops` that take the arguments of the function of the same name, by position.

They share that function's Op and its rule. Both are looked up through this list, so it imports nothing.
"""

PLAIN_OPERATORS = frozenset({
    "abs", "acos", "acosh", "add", "allclose", "angle", "as_complex", "as_real", "asin", "asinh", "atan", "atanh",
    "bitwise_and", "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "cast",
    "ceil", "complex", "conj", "copysign", "cos", "cosh", "digamma", "divide", "equal", "equal_all", "erf", "erfinv",
    "exp", "expm1", "floor", "floor_divide", "fmax", "fmin", "gammaincc", "gammaln", "greater_equal", "greater_than",
    "heaviside", "i0", "i0e", "i1", "i1e", "imag", "isclose", "isfinite", "isinf", "isnan", "lerp", "less_equal",
    "less_than", "lgamma", "log", "log10", "log1p", "log2", "logical_and", "logical_not", "logical_or", "logical_xor",
    "logit", "maximum", "minimum", "multiply", "nextafter", "not_equal", "polygamma", "pow", "real", "reciprocal",
    "remainder", "round", "rsqrt", "scale", "sign", "sin", "sinh", "sqrt", "square", "stanh", "subtract", "tan",
    "tanh", "trunc",
})  # fmt: skip
