"""How kernel launches are named in counts."""

# Follows the name of a kernel that a backward pass launched.
BACKWARD = " in backward"
