"""Kunlun cards, from the table that `xpu-smi` prints."""

import re
import shutil
import subprocess

from apitest.devices.card import Card, NoDevice, all_hidden, visible_names

# The runtime reads either.
VISIBLE = ("XPU_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_SECONDS = 60
_BUS = r"[\da-fA-F]+:[\da-fA-F]{2}:[\da-fA-F]{2}\.\d"
# A P800's row has the model before the bus address, and a second-generation card's has it after.
_ROW = re.compile(
    rf"^\| *(?P<id>\d+) +(?:(?P<before>[^|\s][^|]*?) +\S+ *\| *{_BUS}|\| *{_BUS} *\| *(?P<after>[^|]*?) *\|)",
    re.MULTILINE,
)
_USAGE = re.compile(r"(\d+) *(?:Mi?B)? */ *(\d+) *Mi?B")


def find_tool() -> str | None:
    return shutil.which("xpu-smi") or shutil.which("xpu_smi")


def find_cards() -> list[Card]:
    if (tool := find_tool()) is None:
        raise NoDevice("xpu-smi, which comes with the Kunlun driver, is not on PATH")
    try:
        answer = subprocess.run([tool], stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoDevice(f"{tool} does not answer: {error}") from None
    # Its exit status is not asked: one bad card must not hide the others.
    cards = parse_table(answer.stdout.decode(errors="replace"))
    if not cards:
        said = " ".join((answer.stderr or answer.stdout).decode(errors="replace").split())[:200]
        raise NoDevice(f"{tool} lists no card: {said}" if said else f"{tool} lists no card")
    if visible := visible_names(*VISIBLE):
        cards = [card for card in cards if str(card.id) in visible[1]]
        if not cards:
            raise all_hidden(visible[0])
    return cards


def parse_table(text: str) -> list[Card]:
    rows = list(_ROW.finditer(text))
    cards = []
    for row, end in zip(rows, [*(row.start() for row in rows[1:]), len(text)], strict=False):
        # The smaller figure in a row is the L3 cache. A failed card shows none.
        if usages := [(int(total), int(used)) for used, total in _USAGE.findall(text[row.start() : end])]:
            total, used = max(usages)
            pinning = {**dict.fromkeys(VISIBLE, row["id"]), "FLAGS_selected_xpus": "0"}
            cards.append(
                Card(int(row["id"]), row["before"] or row["after"], total << 20, (total - used) << 20, pinning)
            )
    return cards
