"""The plugins that ship with benchbed."""
