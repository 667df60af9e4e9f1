import numpy as np
import pytest
import torch

from apitest.paddle2torch import InvalidCall, convert

VALUES = np.arange(24).reshape(1, 3, 4, 2)
NONE = (0, 0)


@pytest.mark.parametrize(
    ("api", "args", "keywords", "widths", "mode"),
    [
        ("pad", ([1, 0, 0, 2, 3, 0, 0, 1],), {}, [(1, 0), (0, 2), (3, 0), (0, 1)], "constant"),
        (
            "pad",
            ([1, 0, 0, 2, 3, 0, 0, 1],),
            {"pad_from_left_axis": False},
            [(0, 1), (3, 0), (0, 2), (1, 0)],
            "constant",
        ),
        ("pad", ([1, 2],), {"data_format": "NHWC"}, [NONE, NONE, NONE, (1, 2)], "constant"),
        ("pad", ([3, 1, 0, 2], "reflect"), {"data_format": "NHWC"}, [NONE, (0, 2), (3, 1), NONE], "reflect"),
        ("pad", (torch.tensor([3, 1, 0, 2]), "replicate"), {}, [NONE, NONE, (0, 2), (3, 1)], "edge"),
        ("pad", ([5, 3, 0, 9], "circular"), {}, [NONE, NONE, (0, 9), (5, 3)], "wrap"),
        ("zeropad2d", (1,), {}, [NONE, NONE, (1, 1), (1, 1)], "constant"),
    ],
)
def test_padding_is_numpys(api, args, keywords, widths, mode):
    result = convert(f"nn.functional.{api}")(torch.from_numpy(VALUES), *args, **keywords)
    assert result.tolist() == np.pad(VALUES, widths, mode).tolist()


def test_compat_pad_always_starts_from_the_last_axis():
    assert convert("compat.nn.functional.pad")(torch.ones(1, 1), [1, 0, 0, 1]).tolist() == [[0, 1], [0, 0]]


def test_an_empty_axis_can_be_padded_only_with_a_constant():
    assert convert("nn.functional.pad")(torch.zeros(1, 1, 0), [1, 1], value=2).tolist() == [[[2, 2]]]
    with pytest.raises(InvalidCall):
        convert("nn.functional.pad")(torch.zeros(1, 1, 0), [1, 1], "replicate")
