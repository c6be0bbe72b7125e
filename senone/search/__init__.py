"""Graphs and the two engines that search them."""
