"""apitest: the correctness scanner for PaddlePaddle."""

__version__ = "0.1.0"
