"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, flag or argument that cannot be used, worded as `file:line: cause. Remedy.`

    The command line prints it without a traceback and exits with 2.
    """

    def __init__(self, message: str, where: object = None) -> None:
        super().__init__(f"{where}: {message}" if where else message)
