"""Phones, their hidden Markov models, and alignments."""
