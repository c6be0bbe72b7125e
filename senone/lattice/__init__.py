"""Word lattices and everything computed from them."""
