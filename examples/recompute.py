"""A backend as a plug-in: apitest run --plugin examples/recompute.py --mode recompute CASES"""

from paddle.distributed.fleet.utils import recompute

import apitest


def recomputed(api):
    def call(*args, **kwargs):
        if api.__name__.endswith("_") or kwargs.get("inplace"):
            raise apitest.Unsupported("an in-place call cannot be recomputed")
        return recompute(api, *args, use_reentrant=False, **kwargs)

    return call


apitest.register_backend("recompute", recomputed)
