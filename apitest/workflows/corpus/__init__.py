"""Making cases: from Paddle's own examples and models, and from other cases. `tasks/` runs inside workers."""
