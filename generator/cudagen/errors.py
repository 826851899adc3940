"""The one exception that the command line reports without a traceback."""


class CudagenError(Exception):
    """A failure that the user can act on. The message gives the cause, then the remedy."""
