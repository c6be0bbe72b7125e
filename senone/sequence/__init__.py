"""Discriminative training from lattices: boosted MMI and sMBR."""
