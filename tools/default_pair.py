"""Prints the base and the head of the first pair that matrix.yaml compares."""

import sys

from apitest.errors import ApitestError
from apitest.matrix.schema import load_matrix

try:
    pairs = load_matrix().compare
except ApitestError as error:
    sys.exit(str(error))
if not pairs:
    sys.exit("matrix.yaml has no pair under `compare`; name two builds after --")
print(pairs[0].base, pairs[0].head)
