"""Running cases in worker processes that may crash or hang. Only `preload` and `worker` run inside those."""
