"""Custom devices. Only their plug-in knows the cards, and only Paddle can load it."""

import os
import re
from pathlib import Path

from apitest.devices.card import Card, NoDevice, visible_names
from apitest.devices.probe import BuildFacts, probe_build

# Where the variable that hides cards is not named after the type.
_VISIBLE = {"npu": "ASCEND_RT_VISIBLE_DEVICES"}
_NODE_FOLDER = Path("/dev")


def visibility_variable(device: str) -> str:
    return _VISIBLE.get(device, f"{device.upper()}_VISIBLE_DEVICES")


def device_nodes(pattern: str) -> list[str]:
    return sorted(str(path) for path in _NODE_FOLDER.iterdir() if re.fullmatch(pattern, path.name))


def require_driver(device: str) -> None:
    """What can be told without Paddle."""
    if device == "npu" and not device_nodes(r"davinci\d+"):
        raise NoDevice("there is no /dev/davinci0 or the like, which the Ascend driver makes for each card")


def find_cards(device: str, facts: BuildFacts | None = None) -> list[Card]:
    known = (facts or probe_build()).custom_cards
    if device not in known:
        root = os.environ.get("CUSTOM_DEVICE_ROOT")
        advice = f"it has {', '.join(known)}" if known else "install one, or point CUSTOM_DEVICE_ROOT at its folder"
        raise NoDevice(f"this Paddle finds no plug-in for it{f' in {root}' if root else ''}; {advice}")
    if not known[device]:
        raise NoDevice("its plug-in is loaded, but finds no card")

    variable, selection = visibility_variable(device), f"FLAGS_selected_{device}s"
    visible = visible_names(variable)
    names = visible[1] if visible else []
    # A runtime that shows as many cards as the variable names obeys it, and counts within them.
    is_obeyed = len(names) == len(known[device]) and all(name.isdecimal() for name in names)
    cards = []
    for index, (model, memory) in enumerate(known[device]):
        number = int(names[index]) if is_obeyed else index
        pinning = {variable: str(number), selection: "0"} if device in _VISIBLE else {selection: str(index)}
        cards.append(Card(number, model or device, memory, memory, pinning))
    return cards
