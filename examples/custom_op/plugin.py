"""apitest run --plugin examples/custom_op/plugin.py examples/custom_op/cases.txt"""

import torch

import apitest

operators = apitest.load_operators("scaled_log.cc")

apitest.register_api(
    "example.scaled_log",
    operators.scaled_log,
    reference=lambda x, scale: scale * torch.log(x),
    inputs=lambda x: x.positive(),
)
