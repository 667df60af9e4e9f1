"""The environment in which workers start."""

from apitest.core.modes import mode_of
from apitest.core.settings import Settings
from apitest.devices.numerics import numeric_switches

SETTINGS_VARIABLE = "APITEST_PRELOAD_SETTINGS"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def can_fork(settings: Settings) -> bool:
    """A device's runtime starts when Paddle is imported, and does not survive a fork."""
    return settings.device == settings.reference_device == "cpu"


def worker_environment(settings: Settings) -> dict[str, str]:
    """What is added to the coordinator's own, but for the card."""
    # With more threads, the order of a sum, and so its bits, would depend on the machine.
    environment = dict.fromkeys(_THREAD_VARIABLES, str(settings.threads))
    if can_fork(settings):
        # Otherwise a wheel that was built for cards opens them.
        environment |= {"CUDA_VISIBLE_DEVICES": "", "XPU_VISIBLE_DEVICES": ""}
    return environment | recorded_flags(settings) | mode_of(settings.mode).environment


def recorded_flags(settings: Settings) -> dict[str, str]:
    """The variables that change results. Those of a mode are left out, so that modes can share a run folder."""
    flags = numeric_switches(settings.device)
    if settings.reference_device != "cpu":
        flags |= numeric_switches(settings.reference_device)
    if settings.sanitizer in ("memcheck", "initcheck"):
        # Within Paddle's pooled memory, an access past a tensor's end looks valid.
        flags["FLAGS_use_system_allocator"] = "1"
    return dict(sorted((flags | settings.flags).items()))
