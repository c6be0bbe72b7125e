"""State tying by decision tree."""
