"""Neural acoustic models."""
