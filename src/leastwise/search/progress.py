"""How a comparison tells its caller what it is doing."""


class Progress:
    """This one ignores what it is told. Its methods may be called from any thread."""

    def advance(self, share: float, doing: str) -> None:
        """A further `share` of the work is done."""

    def note(self, text: str) -> None:
        """Something was done to the table that the user should know."""
