"""From raw files to the arrays that protocols split and models learn from."""
