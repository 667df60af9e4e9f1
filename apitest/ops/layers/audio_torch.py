"""`paddle.audio.features`. Each builds on the one before.

Where a docstring names another default than the signature beside it, the signature counts.
"""

from typing import Any

from apitest.ops.objects_torch import Layer
from apitest.ops.rule_arguments import DtypeLike, Tensor, require
from apitest.ops.rules import rule
from apitest.ops.spectral.audio_torch import compute_fbank_matrix, create_dct, get_window, power_to_db
from apitest.ops.spectral.spectral_torch import stft


@rule("audio.features.Spectrogram")
class Spectrogram(Layer):
    def __init__(
        self,
        n_fft: int = 512,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 1.0,
        center: bool = True,
        pad_mode: str = "reflect",
        dtype: DtypeLike = "float32",
    ) -> None:
        require(power > 0, "the power must be positive")
        self.n_fft, self.win_length = n_fft, n_fft if win_length is None else win_length
        self.hop_length = self.win_length // 4 if hop_length is None else hop_length
        self.window, self.power, self.center, self.pad_mode = window, power, center, pad_mode

    def forward(self, x: Tensor) -> Tensor:
        window = get_window(self.window, self.win_length, dtype=x.dtype)
        spectrum = stft(x, self.n_fft, self.hop_length, self.win_length, window, self.center, self.pad_mode)
        return spectrum.abs() ** self.power


@rule("audio.features.MelSpectrogram")
class MelSpectrogram(Layer):
    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        dtype: DtypeLike = "float32",
    ) -> None:
        self.spectrogram = Spectrogram(n_fft, hop_length, win_length, window, power, center, pad_mode)
        self.filters = (sr, n_fft, n_mels, f_min, sr // 2 if f_max is None else f_max, htk, norm)

    def forward(self, x: Tensor) -> Tensor:
        return compute_fbank_matrix(*self.filters, x.dtype) @ self.spectrogram.forward(x)


@rule("audio.features.LogMelSpectrogram")
class LogMelSpectrogram(Layer):
    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: DtypeLike = "float32",
    ) -> None:
        frames = (n_fft, hop_length, win_length, window, power, center, pad_mode)
        self.mel = MelSpectrogram(sr, *frames, n_mels, f_min, f_max, htk, norm)
        self.scale = (ref_value, amin, top_db)

    def forward(self, x: Tensor) -> Tensor:
        return power_to_db(self.mel.forward(x), *self.scale)


@rule("audio.features.MFCC")
class MFCC(Layer):
    def __init__(self, sr: int = 22050, n_mfcc: int = 40, *args: Any, **kwargs: Any) -> None:
        """The other arguments are those of `LogMelSpectrogram`."""
        self.log_mel, self.n_mfcc = LogMelSpectrogram(sr, *args, **kwargs), n_mfcc

    def forward(self, x: Tensor) -> Tensor:
        require(x.ndim == 2, "x is not a batch of signals")
        bands = self.log_mel.forward(x)
        require(self.n_mfcc <= bands.shape[1], "there are more coefficients than mel bands")
        return create_dct(self.n_mfcc, bands.shape[1], dtype=x.dtype).T @ bands
