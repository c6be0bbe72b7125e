"""I-vectors: a few numbers that describe a speaker."""
