"""Giving a container this machine's cards."""

import os
from typing import Any

from apitest.core.settings import Capacity
from apitest.devices import custom, nvml, xpu
from apitest.devices.inventory import cards_for


def container_access(device: str) -> dict[str, Any]:
    """Keywords for the Docker SDK's `containers.create`. Inside, the visible cards count from 0."""
    if device == "cpu":
        return {}
    if device == "gpu":
        names = [card.pinning[nvml.VISIBLE] for card in cards_for(device, Capacity())]
        return {"device_requests": [{"Driver": "nvidia", "DeviceIDs": names, "Capabilities": [["gpu"]]}]}
    if device == "xpu":
        nodes = [*(f"/dev/xpu{card.id}" for card in cards_for(device, Capacity())), "/dev/xpuctrl"]
        return {"devices": nodes, "volumes": [f"{xpu.find_tool()}:/usr/local/bin/xpu-smi:ro"]}
    variable = custom.visibility_variable(device)
    access: dict[str, Any] = {"environment": {variable: os.environ[variable]}} if variable in os.environ else {}
    if device == "npu":
        access["devices"] = custom.device_nodes(r"davinci\d+|davinci_manager|devmm_svm|hisi_hdc")
    return access
