"""Fast, model-free building blocks that run on every device."""
