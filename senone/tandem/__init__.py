"""Tandem features: the outputs of networks, made fit for Gaussians."""
