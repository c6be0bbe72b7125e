"""The error that users can fix."""


class InputError(Exception):
    """Bad data or settings. The message names the cause, with file and line where there is one; retrying cannot help."""
