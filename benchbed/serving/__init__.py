"""Saving a fitted model, opening it again, and recommending from it."""
