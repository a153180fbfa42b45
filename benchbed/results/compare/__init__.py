"""Two rows of a board against each other, overall and in groups of users."""
