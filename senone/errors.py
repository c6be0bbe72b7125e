"""The error that users can fix."""


class InputError(Exception):
    """Bad data or settings. The message names the cause, with file and line if any. Retrying cannot help."""
