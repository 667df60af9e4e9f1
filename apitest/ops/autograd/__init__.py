"""Taking gradients, and what a tensor keeps for that."""
