"""Finding words and phrases in lattices."""
