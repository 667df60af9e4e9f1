import math

import pytest
import torch

from apitest.paddle2torch import convert

# Neighbours overlap by 1/3, and the ends not at all.
CHAIN = torch.tensor([[0.0, 0, 2, 1], [1, 0, 3, 1], [2, 0, 4, 1]])


def call(name, *args, **kwargs):
    return convert(f"paddle.vision.ops.{name}")(*args, **kwargs)


def test_a_suppressed_box_suppresses_nothing():
    assert call("nms", CHAIN).tolist() == [0, 2]


def test_top_k_needs_no_categories():
    assert call("nms", CHAIN, 0.3, torch.tensor([0.5, 0.1, 0.9]), top_k=1).tolist() == [2]


def test_matrix_nms_forgives_an_overlap_with_a_decayed_box():
    out, counts, index = call(
        "matrix_nms",
        CHAIN[None],
        torch.tensor([[[0.9, 0.6, 0.5]]]),
        0,
        0,
        -1,
        -1,
        background_label=-1,
        return_index=True,
    )
    assert out[:, 1].tolist() == pytest.approx([0.9, 0.5, 0.4])
    assert (counts.tolist(), index.flatten().tolist()) == ([3], [0, 2, 1])


@pytest.mark.parametrize("normalized", [False, True])
def test_decoding_undoes_encoding(normalized):
    priors = CHAIN * 3 + 1
    codes = call("box_coder", priors, None, CHAIN, box_normalized=normalized)
    decoded = call("box_coder", priors, None, codes, "decode_center_size", normalized)
    torch.testing.assert_close(decoded, CHAIN[:, None].expand(3, 3, 4))


def test_prior_box_takes_single_sizes():
    boxes, _ = call("prior_box", torch.ones(1, 1, 1, 1), torch.ones(1, 1, 8, 8), 2.0, 8.0)
    assert (boxes * 8).flatten(0, 2).tolist() == [[3, 3, 5, 5], [2, 2, 6, 6]]


def test_min_size_may_be_under_a_pixel():
    anchor = torch.tensor([[2, 2, 2.5, 2.5]])
    arguments = torch.ones(1, 1, 1, 1), torch.zeros(1, 4, 1, 1), torch.tensor([[9.0, 9]]), anchor, torch.ones(1, 4)
    assert call("generate_proposals", *arguments, return_rois_num=True)[0].tolist() == anchor.tolist()


def test_the_index_restores_the_order_of_distributed_boxes():
    boxes = torch.tensor([[0.0, 0, side, side] for side in (40, 5, 20, 70)])
    levels, restore, counts = call("distribute_fpn_proposals", boxes, 1, 3, 2, 16, rois_num=torch.tensor([1, 3]))
    assert torch.cat(levels)[restore.flatten().long()].tolist() == boxes.tolist()
    assert [count.tolist() for count in counts] == [[0, 1], [0, 1], [1, 1]]


def test_yolo_box_of_zero_logits_is_the_anchor_on_its_cell():
    boxes, scores = call("yolo_box", torch.zeros(1, 6, 1, 1), torch.tensor([[64, 32]]), [8, 16], 1, 0.1, 32)
    assert (boxes.flatten().tolist(), scores.item()) == ([12, 16, 20, 48], 0.25)


def yolo_loss(x, objects, smooth):
    boxes, labels = torch.full((1, objects, 4), 0.5), torch.zeros(1, objects, dtype=torch.int32)
    return call("yolo_loss", x, boxes, labels, [16, 16], [0], 4, 0.7, 32, use_label_smooth=smooth)


def test_labels_are_smoothed_by_the_number_of_classes():
    x = torch.zeros(1, 9, 1, 1)
    x[0, 5] = 1
    assert (yolo_loss(x, 1, True) - yolo_loss(x, 1, False)).item() == pytest.approx(0.25, abs=1e-5)


def test_objects_in_one_cell_all_count():
    x = torch.zeros(1, 9, 1, 1, requires_grad=True)
    loss = yolo_loss(x, 2, False)
    loss.backward()
    # Each object has two coordinates of weight 1.75 and four classes; the cell has one confidence.
    assert loss.item() == pytest.approx((2 * (2 * 1.75 + 4) + 1) * math.log(2))
    assert x.grad.flatten()[5:].tolist() == [-1, 1, 1, 1]
