"""The base classes of the four kinds of plugin."""
