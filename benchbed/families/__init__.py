"""Base classes that give a kind of model its training loop and its scoring."""
