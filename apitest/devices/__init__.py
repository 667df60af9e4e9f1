"""Finding cards and sharing them out. No framework is imported here: only `probe` loads Paddle, in its own process."""

from apitest.devices.inventory import container_access, require_device

__all__ = ["container_access", "require_device"]
