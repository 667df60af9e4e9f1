"""`paddle.audio.functional`, and the window functions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from apitest.ops.rule_arguments import DtypeLike, Tensor, require, to_dtype
from apitest.ops.rules import rule

# Slaney's mel scale is linear up to the knee and logarithmic above it.
_HZ_PER_MEL, _KNEE_HZ, _KNEE_MEL, _LOG_STEP = 200 / 3, 1000.0, 15.0, math.log(6.4) / 27


@rule("audio.functional.hz_to_mel")
def hz_to_mel(freq: Tensor | float, htk: bool = False) -> Any:
    if not isinstance(freq, Tensor):
        return hz_to_mel(torch.tensor(freq, dtype=torch.float64), htk).item()
    require(not freq.is_complex(), "a frequency is real")
    if htk:
        return 2595 * torch.log10(1 + freq / 700)
    above = _KNEE_MEL + torch.log(freq.clamp(min=_KNEE_HZ) / _KNEE_HZ) / _LOG_STEP
    return torch.where(freq > _KNEE_HZ, above, freq / _HZ_PER_MEL)


@rule("audio.functional.mel_to_hz")
def mel_to_hz(mel: Tensor | float, htk: bool = False) -> Any:
    if not isinstance(mel, Tensor):
        return mel_to_hz(torch.tensor(mel, dtype=torch.float64), htk).item()
    require(not mel.is_complex(), "a frequency is real")
    if htk:
        return 700 * (10 ** (mel / 2595) - 1)
    return torch.where(mel > _KNEE_MEL, _KNEE_HZ * torch.exp(_LOG_STEP * (mel - _KNEE_MEL)), mel * _HZ_PER_MEL)


@rule("audio.functional.mel_frequencies")
def mel_frequencies(
    n_mels: int = 64, f_min: float = 0.0, f_max: float = 11025.0, htk: bool = False, dtype: DtypeLike = "float32"
) -> Tensor:
    return mel_to_hz(torch.linspace(hz_to_mel(f_min, htk), hz_to_mel(f_max, htk), n_mels, dtype=to_dtype(dtype)), htk)


@rule("audio.functional.fft_frequencies")
def fft_frequencies(sr: int, n_fft: int, dtype: DtypeLike = "float32") -> Tensor:
    require(n_fft > 0, "n_fft must be positive")
    return torch.arange(n_fft // 2 + 1, dtype=to_dtype(dtype)) * (sr / n_fft)


@rule("audio.functional.compute_fbank_matrix")
def compute_fbank_matrix(
    sr: int,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: str | float | None = "slaney",
    dtype: DtypeLike = "float32",
) -> Tensor:
    corners = mel_frequencies(n_mels + 2, f_min, sr / 2 if f_max is None else f_max, htk, dtype)[:, None]
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = fft_frequencies(sr, n_fft, dtype)
    triangles = torch.minimum((bins - left) / (peak - left), (right - bins) / (right - peak)).clamp(min=0)
    if norm == "slaney":
        return triangles * 2 / (right - left)
    return torch.nn.functional.normalize(triangles, norm, -1) if isinstance(norm, (int, float)) else triangles


@rule("audio.functional.create_dct")
def create_dct(n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: DtypeLike = "float32") -> Tensor:
    require(norm in (None, "ortho") and n_mfcc > 0 and n_mels > 0, "the sizes are positive and norm 'ortho' or None")
    mel, order = (torch.arange(count, dtype=to_dtype(dtype)) for count in (n_mels, n_mfcc))
    basis = torch.cos(torch.outer(mel + 0.5, order) * (math.pi / n_mels))
    return 2 * basis if norm is None else basis * ((1 + order.sign()) / n_mels).sqrt()


@rule("audio.functional.power_to_db")
def power_to_db(spect: Tensor, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0) -> Tensor:
    require(amin > 0 and ref_value > 0 and (top_db or 0) >= 0, "amin, ref_value or top_db is out of range")
    decibels = 10 * (spect.clamp(min=amin).log10() - math.log10(max(ref_value, amin)))
    if top_db is None:
        return decibels
    require(spect.numel(), "an empty spectrogram has no peak")
    return torch.maximum(decibels, decibels.max() - top_db)


# Each shape takes `t`, the positions of its samples from -1 to 1, and then its own parameters.


def _cosine_sum(t: Tensor, coefficients: tuple[float, ...]) -> Tensor:
    return torch.stack([size * torch.cos(order * math.pi * t) for order, size in enumerate(coefficients)]).sum(0)


def _from_centre(t: Tensor) -> Tensor:
    """Positions counted in samples."""
    return t * ((len(t) - 1) / 2)


def _general_gaussian(t: Tensor, p: float, sig: float) -> Tensor:
    return torch.exp(-0.5 * (_from_centre(t) / sig).abs() ** (2 * p))


def _exponential(t: Tensor, center: float | None = None, tau: float = 1.0) -> Tensor:
    distance = _from_centre(t) if center is None else torch.arange(len(t), dtype=t.dtype) - center
    return torch.exp(-distance.abs() / tau)


def _tukey(t: Tensor, alpha: float = 0.5) -> Tensor:
    if alpha <= 0:
        return torch.ones_like(t)
    return _cosine_sum((1 - (1 - t.abs()) / min(alpha, 1)).clamp(min=0), (0.5, 0.5))


def _taylor(t: Tensor, nbar: int = 4, sll: float = 30, norm: bool = True) -> Tensor:
    level = (math.acosh(10 ** (sll / 20)) / math.pi) ** 2
    orders = range(1, nbar)
    squared_nulls = [nbar**2 * (level + (n - 0.5) ** 2) / (level + (nbar - 0.5) ** 2) for n in orders]
    coefficients = [
        (-1) ** (m + 1)
        * math.prod(1 - m**2 / null for null in squared_nulls)
        / math.prod(1 - m**2 / n**2 for n in orders if n != m)
        for m in orders
    ]
    return _cosine_sum(t * (1 - 1 / len(t)), (1, *coefficients)) / (1 + sum(coefficients) if norm else 1)


def _kaiser(t: Tensor, beta: float) -> Tensor:
    # Scaled, since I0 itself overflows long before the ratio does.
    peak = t.new_tensor(abs(beta))
    argument = peak * (1 - t.square()).sqrt()
    return torch.special.i0e(argument) / torch.special.i0e(peak) * torch.exp(argument - peak)


_SHAPES: dict[str, Callable[..., Tensor]] = {
    "bartlett": lambda t: 1 - t.abs(),
    "blackman": partial(_cosine_sum, coefficients=(0.42, 0.5, 0.08)),
    "bohman": lambda t: (1 - t.abs()) * torch.cos(math.pi * t) + torch.sin(math.pi * (1 - t.abs())) / math.pi,
    "cosine": lambda t: torch.cos(math.pi * _from_centre(t) / len(t)),
    "exponential": _exponential,
    "gaussian": lambda t, std: _general_gaussian(t, 1, std),
    "general_cosine": _cosine_sum,
    "general_gaussian": _general_gaussian,
    "general_hamming": lambda t, alpha: _cosine_sum(t, (alpha, 1 - alpha)),
    "hamming": partial(_cosine_sum, coefficients=(0.54, 0.46)),
    "hann": partial(_cosine_sum, coefficients=(0.5, 0.5)),
    "kaiser": _kaiser,
    "nuttall": partial(_cosine_sum, coefficients=(0.3635819, 0.4891775, 0.1365995, 0.0106411)),
    "taylor": _taylor,
    "triang": lambda t: 1 - 2 * _from_centre(t).abs() / (len(t) + len(t) % 2),
    "tukey": _tukey,
}


@rule("audio.functional.get_window")
def get_window(
    window: str | tuple[Any, ...], win_length: int, fftbins: bool = True, dtype: DtypeLike = "float64"
) -> Tensor:
    require(isinstance(window, (str, tuple)), "a window is a name, or a tuple of a name and parameters")
    name, *parameters = window if isinstance(window, tuple) else (window,)
    require(name in _SHAPES, f"there is no window {name!r}")
    require(window not in ("exponential", "gaussian", "kaiser"), "this window needs parameters")
    if name == "exponential" and not fftbins:
        require(parameters[:1] in ([], [None]), "a symmetric window has no other centre")
    require(win_length >= 0, "the length is negative")
    if win_length <= 1:
        return torch.ones(win_length, dtype=to_dtype(dtype))
    # A periodic window is a symmetric one of one more sample, less its last.
    intervals = win_length if fftbins else win_length - 1
    t = (2 * torch.arange(intervals + 1, dtype=to_dtype(dtype)) - intervals) / intervals
    return _SHAPES[name](t, *parameters)[:win_length]


@rule("bartlett_window", variant="bartlett")
@rule("blackman_window", variant="blackman")
@rule("hann_window", variant="hann")
def plain_window(
    window: str,
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DtypeLike = "float32",
    layout: Any = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    return get_window(window, window_length, periodic, dtype)


@rule("hamming_window")
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DtypeLike = "float32",
    layout: Any = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    return alpha + beta * get_window(("general_cosine", (0, 1)), window_length, periodic, dtype)


@rule("kaiser_window")
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DtypeLike = "float32",
    layout: Any = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    return get_window(("kaiser", beta), window_length, periodic, dtype)
