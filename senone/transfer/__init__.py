"""Adapting a finished model to a little new speech."""
