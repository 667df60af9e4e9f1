"""A backend as a plug-in: apitest run --plugin examples/recompute.py --mode recompute CASES"""

import functools

from paddle.distributed.fleet.utils import recompute

import apitest


def recomputed(api):
    if api.__name__.endswith("_"):
        raise apitest.Unsupported("an in-place call cannot be recomputed")
    return functools.partial(recompute, api, preserve_rng_state=False, use_reentrant=False)


apitest.register_backend("recompute", recomputed)
