"""Policies for building complex tensors."""

from apitest.ops.registry import policy

policy("as_complex", "view_as_complex", no_strided="as a view, it refuses a last axis whose stride is not 1")
