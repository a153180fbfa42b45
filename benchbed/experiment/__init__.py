"""The run loop, and the searches built on it."""
