"""A diff as Markdown, short enough for a comment."""

import re
from pathlib import Path

from apitest.report.text import shortened
from apitest.results.changes import MEANINGS, Change
from apitest.results.diff import Diff

_MOST_APIS = 15


def write_diff(diff: Diff, path: Path) -> None:
    base, head = _code(diff.base.provenance.paddle), _code(diff.head.provenance.paddle)
    lines = [f"## {diff.headline}", "", f"From Paddle {base} to {head}, over {diff.compared:,} results."]
    lines += [f"\nIncomplete: {reason}." for reason in diff.reasons_incomplete]
    for change in Change:
        groups = diff.groups(change)
        if groups:
            lines += ["", f"### {diff.counts[change]:,} {change}: {MEANINGS[change]}", ""]
        for group in groups[:_MOST_APIS]:
            example = group.examples[0]
            lines.append(
                f"- {_code(group.api)} ({group.count:,}): {_code(example.either.case)}, {_code(example.explanation)}"
            )
        if len(groups) > _MOST_APIS:
            lines.append(f"- and {len(groups) - _MOST_APIS:,} more APIs")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _code(text: str) -> str:
    """Inside a fence longer than any that it holds, text stays text."""
    text = " ".join(shortened(text, 200).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
