"""The errors that users can fix."""


class InputError(Exception):
    """Bad data or settings. The message names the cause, with file and line if any. Retrying cannot help."""


class StoreError(Exception):
    """An object store refuses or does not answer. It is no OSError, so that nothing takes it for a missing file."""
