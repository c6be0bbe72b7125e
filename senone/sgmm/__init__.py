"""The subspace Gaussian mixture model (Povey and others, 2011)."""
