"""What compiling may raise, or warn of."""


class CompileError(Exception):
    """`log` is NVRTC's."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class CompileWarning(UserWarning):
    """The source has compiled, and NVRTC has something to say of it."""
