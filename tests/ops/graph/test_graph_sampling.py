import numpy as np
import paddle
import pytest
from torch import tensor

from apitest.paddle2torch import convert
from tests.support import assert_status

# No node has more edges than the sample size, so only their order is free.
SAMPLE = 'paddle.geometric.sample_neighbors(Tensor([30],"int64"), Tensor([7],"int64"), Tensor([3],"int64"), 30, Tensor([30],"int64"), True, )'
KHOP = 'paddle.incubate.graph_khop_sampler(Tensor([30],"int64"), Tensor([13],"int64"), Tensor([3],"int64"), list[30,], Tensor([30],"int64"), True, )'


def edited(edit):
    def faulty(real, *args):
        outputs = [output.numpy() for output in real(*args)]
        edit(*outputs)
        return [paddle.to_tensor(output) for output in outputs]

    return faulty


def swap_first_two(*arrays):
    for array in arrays:
        array[[0, 1]] = array[[1, 0]]


def repeat_first(*arrays):
    for array in arrays:
        array[1] = array[0]


def test_reindex_numbers_nodes_by_first_appearance():
    counts = [tensor([2, 1]).int(), tensor([0, 2]).int()]
    outputs = convert("paddle.geometric.reindex_heter_graph")(
        tensor([5, 3]), [tensor([9, 3, 1]), tensor([1, 7])], counts
    )
    assert [output.tolist() for output in outputs] == [[2, 1, 3, 3, 4], [0, 0, 1, 1, 1], [5, 3, 9, 1, 7]]


def test_the_default_sample_is_every_neighbor():
    neighbors, counts = convert("paddle.geometric.sample_neighbors")(
        tensor([2, 1, 0]), tensor([0, 2, 2, 3]), tensor([2, 1, 0])
    )
    assert (neighbors.tolist(), counts.tolist()) == ([0, 2, 1], [1, 0, 2])


def test_each_hop_starts_from_the_nodes_just_reached():
    outputs = convert("paddle.incubate.graph_khop_sampler")(
        tensor([2, 0, 1]), tensor([0, 1, 2, 3]), tensor([0]), [1, 1]
    )
    assert [output.tolist() for output in outputs] == [[[1], [2]], [[0], [1]], [0, 2, 1], [0]]


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        (lambda neighbors, counts, eids: swap_first_two(neighbors, eids), "pass"),
        (lambda neighbors, counts, eids: repeat_first(neighbors, eids), "mismatch"),
        (lambda neighbors, counts, eids: np.put(neighbors, 0, neighbors[0] + 1), "mismatch"),
        (lambda neighbors, counts, eids: swap_first_two(counts), "mismatch"),
    ],
)
def test_a_sample_is_judged_by_its_edges(plant, edit, status):
    plant("paddle.geometric.sample_neighbors", edited(edit))
    assert_status(SAMPLE, status)


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        (lambda src, dst, index, seeds, eids: swap_first_two(src, dst, eids), "pass"),
        (lambda src, dst, index, seeds, eids: repeat_first(src, dst, eids), "mismatch"),
        (lambda src, dst, index, seeds, eids: np.put(dst, 0, 1), "mismatch"),
        (lambda src, dst, index, seeds, eids: swap_first_two(seeds), "mismatch"),
    ],
)
def test_a_subgraph_is_judged_by_its_edges(plant, edit, status):
    plant("paddle.incubate.graph_khop_sampler", edited(edit))
    assert_status(KHOP, status)
