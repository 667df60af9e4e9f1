import math

import numpy as np
import pytest
import torch

from apitest.paddle2torch import convert


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ("bartlett", np.bartlett(7)),
        ("blackman", np.blackman(7)),
        ("hamming", np.hamming(7)),
        (("tukey", 1.0), np.hanning(7)),
        (("kaiser", 100.0), np.kaiser(7, 100)),
        ("triang", np.array([1, 2, 3, 4, 3, 2, 1]) / 4),
        (("general_gaussian", 1.3, 4.1), np.exp(-0.5 * np.abs(np.arange(-3, 4) / 4.1) ** 2.6)),
    ],
)
def test_windows(window, expected):
    get_window = convert("paddle.audio.functional.get_window")
    np.testing.assert_allclose(get_window(window, 7, False), expected, rtol=1e-12, atol=1e-15)
    periodic = get_window(window, 6, dtype="float32")
    assert periodic.dtype == torch.float32
    np.testing.assert_allclose(periodic, expected[:-1], atol=1e-6)


def test_frequencies_of_an_odd_transform_stop_short_of_half_the_rate():
    result = convert("paddle.audio.functional.fft_frequencies")(16000, 9, "float64")
    np.testing.assert_allclose(result, np.fft.rfftfreq(9, 1 / 16000))


@pytest.mark.parametrize(("hz", "mel"), [(200.0, 3.0), (1000.0, 15.0), (6400.0, 42.0), (math.inf, math.inf)])
def test_mel_scale(hz, mel):
    assert convert("paddle.audio.functional.hz_to_mel")(hz) == pytest.approx(mel, rel=1e-14)
    assert convert("paddle.audio.functional.mel_to_hz")(mel) == pytest.approx(hz, rel=1e-14)


def test_dct_is_orthonormal():
    basis = convert("paddle.audio.functional.create_dct")(4, 9, dtype="float64")
    np.testing.assert_allclose(basis.T @ basis, np.eye(4), atol=1e-14)


def test_slaney_filters_have_unit_area():
    filters = convert("paddle.audio.functional.compute_fbank_matrix")(8000, 4000, 6)
    np.testing.assert_allclose(filters.sum(1) * 2, 1, rtol=1e-3)
