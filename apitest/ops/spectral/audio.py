"""Inputs for `paddle.audio.functional`."""

from typing import Any

from apitest.ops.operand import Operand
from apitest.ops.registry import constraint

# The HTK formulas add and subtract 1, which rounds smaller values away.
_HTK_LEAST = 100


@constraint("audio.functional.hz_to_mel")
def hz_to_mel(freq: Any, htk: Any = False) -> None:
    if isinstance(freq, Operand):
        # On both sides of 1,000 Hz, where the scale turns logarithmic.
        freq.uniform(100, 3000).within(low=_HTK_LEAST if htk else 0)


@constraint("audio.functional.mel_to_hz")
def mel_to_hz(mel: Any, htk: Any = False) -> None:
    if isinstance(mel, Operand):
        mel.uniform(*((100, 3000) if htk else (1, 40))).within(low=_HTK_LEAST if htk else 0)


@constraint("audio.functional.power_to_db")
def power_to_db(spect: Operand) -> None:
    # Wide enough for the default floor, 80 dB below the peak, to cut some off.
    spect.replace(10 ** spect.rng.uniform(-8 if spect.dtype != "float16" else -4, 2, spect.shape)).within(low=0)
