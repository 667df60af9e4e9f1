"""Paddle's tensor APIs on torch tensors. It needs torch, and never imports Paddle.

>>> import torch
>>> from apitest.paddle2torch import convert
>>> convert("paddle.sum")(torch.ones(2, 3), axis=1)
tensor([3., 3.])
"""

from apitest.ops.rules import InvalidCall
from apitest.paddle2torch.converter import NoRule, convert, has_rule

__all__ = ["InvalidCall", "NoRule", "convert", "has_rule"]
