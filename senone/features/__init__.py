"""The front end: audio to frames."""
