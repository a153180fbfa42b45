"""A board in each format. Names from outside stay text in all of them."""
