"""Which of the predictor's passes to delete first, in the search for the one that a finding needs."""

from collections.abc import Iterable

# It only hands operators to the library, so the library is what to name.
_PLACEMENT = "onednn_placement_pass"
# It runs last, and does not always log what it changed.
_IN_PLACE = "inplace_pass"
# These tidy up for the others, so that deleting one may merely keep another pass from matching.
_TIDYING = ("constant_folding", "dead_code", "common_subexpression", "shadow")


def in_order_of_suspicion(matched: Iterable[str]) -> list[str]:
    """Several may cure one finding. The later comes first, since an earlier pass only has to set the scene."""
    suspects = [name for name in reversed(dict.fromkeys([*matched, _IN_PLACE])) if name != _PLACEMENT]
    return sorted(suspects, key=lambda name: any(word in name for word in _TIDYING))
