import numpy as np
import pytest
import torch

from apitest.paddle2torch import InvalidCall, convert

conv1d = convert("paddle.nn.functional.conv1d")
conv1d_transpose = convert("paddle.nn.functional.conv1d_transpose")
RAMP = torch.arange(5.0).reshape(1, 1, 5)


def test_same_padding_keeps_the_dilation():
    out = conv1d(RAMP, torch.ones(1, 1, 3), padding="SAME", dilation=2)
    assert out.flatten().tolist() == np.convolve(range(5), [1, 0, 1, 0, 1], "same").tolist()


@pytest.mark.parametrize("padding", ["same", [0, 1], [[0, 0], [0, 0], [0, 1]]])
def test_uneven_padding_goes_after(padding):
    assert conv1d(RAMP, torch.ones(1, 1, 2), stride=2, padding=padding).flatten().tolist() == [1, 5, 4]


@pytest.mark.parametrize("size", [{"output_padding": 1}, {"output_size": 5}])
def test_transpose_crops_the_padding_and_extends_the_end(size):
    out = conv1d_transpose(
        torch.tensor([[[1.0, 10.0]]]), torch.tensor([[[1.0, 2, 3]]]), stride=2, padding=[1, 0], **size
    )
    assert out.flatten().tolist() == [2, 13, 20, 30, 0]


def test_without_input_channels_the_output_is_the_bias():
    assert conv1d(torch.ones(1, 0, 3), torch.ones(2, 0, 2), torch.tensor([1.0, 2.0])).tolist() == [[[1, 1], [2, 2]]]


def test_channels_must_fit_the_weight():
    with pytest.raises(InvalidCall, match="channels"):
        conv1d(torch.ones(1, 0, 3), torch.ones(2, 3, 2))
