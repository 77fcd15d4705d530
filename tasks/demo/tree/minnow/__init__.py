"""A toy inference engine: one attention layer, in integers and plain Python."""
