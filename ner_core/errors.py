"""The errors that a user can correct. The command line prints them without a traceback."""

from os import PathLike


class InputError(ValueError):
    """Invalid input: its `cause`, and the `file` and `line` if there are any."""

    def __init__(self, cause: str, file: str | PathLike[str] | None = None, line: int | None = None) -> None:
        super().__init__(cause, file, line)
        self.cause, self.file, self.line = cause, file, line

    def __str__(self) -> str:
        location = []
        if self.file:
            location.append(str(self.file))
        if self.line:
            location.append(f"line {self.line}")
        return f"{', '.join(location)}: {self.cause}" if location else self.cause


class MissingResource(InputError):
    """A corpus, vector table, name list or encoder is not available. The cause says how to get it."""
