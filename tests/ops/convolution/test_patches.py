import torch

from apitest.paddle2torch import convert


def test_four_paddings_are_top_left_bottom_right():
    patches = convert("paddle.nn.functional.unfold")(torch.tensor([[[[7.0]]]]), 1, paddings=[1, 0, 0, 2])
    assert patches.flatten().tolist() == [0, 0, 0, 7, 0, 0]


def test_fold_adds_the_patches_that_cover_each_pixel():
    image = convert("paddle.nn.functional.fold")(torch.ones(1, 4, 12), 3, 2, 1, [1, 0, 1, 1])
    assert image[0, 0].tolist() == [[2, 4, 4]] * 3


def test_fold_without_channels():
    assert convert("paddle.nn.functional.fold")(torch.ones(1, 0, 4), 3, 2).shape == (1, 0, 3, 3)


def test_temporal_shift_delays_one_part_and_advances_the_next():
    frames = torch.tensor([[1.0, 2, 3, 4], [5, 6, 7, 8]]).reshape(2, 4, 1, 1)
    assert convert("paddle.nn.functional.temporal_shift")(frames, 2).flatten(1).tolist() == [[0, 6, 3, 4], [1, 0, 7, 8]]
