"""The package that `benchbed new-plugin` writes."""
