"""Flows, recipes, the command line and the report."""
