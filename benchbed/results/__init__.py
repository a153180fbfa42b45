"""Records, and all that is derived from them."""
