"""A recurrent neural language model, and rescoring with it."""
