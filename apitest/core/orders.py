"""How messages name derivatives of each order."""

from apitest.core.reason import GRADIENT_OF

ORDINALS = {2: "second", 3: "third"}
# By order, what starts the name of an observation that is a derivative.
DERIVATIVE_PREFIXES = {1: GRADIENT_OF} | {order: f"{word} derivative for " for order, word in ORDINALS.items()}
