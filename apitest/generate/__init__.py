"""Values for a case, which depend on the case, the seed and the variation alone; and smaller cases."""
