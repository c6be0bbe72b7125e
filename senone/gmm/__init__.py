"""Gaussian mixtures and the transforms estimated with them."""
