"""Activation layers."""

from apitest.ops.layers.forwarding import passes_options

passes_options("nn.functional.elu", "nn.ELU", alpha=1.0)
passes_options("nn.functional.maxout", "nn.Maxout", groups=..., axis=1)
