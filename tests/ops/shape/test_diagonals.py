import numpy as np
import torch

from apitest.paddle2torch import convert


def test_diag_pads_in_the_precision_of_its_input():
    assert convert("diag")(torch.tensor([5.0], dtype=torch.float64), 1, 0.1).tolist() == [[0.1, 5.0], [0.1, 0.1]]
    assert convert("diag")(torch.tensor([5]), -1, 2**24 + 1)[0, 0] == 2**24 + 1


def test_vander_keeps_its_dtype_and_has_a_gradient():
    values = np.array([2, -3, 0], "int32")
    matrix = convert("vander")(torch.from_numpy(values), 4)
    assert (matrix.tolist(), matrix.dtype) == (np.vander(values, 4).tolist(), torch.int32)
    x = torch.tensor([2.0, 0.0], requires_grad=True)
    convert("vander")(x, 4).sum().backward()
    assert x.grad.tolist() == [1 + 2 * 2 + 3 * 4, 1]
