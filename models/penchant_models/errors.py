"""The two ways a fit can be refused. Their messages are written for the person who gave the data."""


class PenchantError(Exception):
    """A failure that a user can act on. `field` names the option or request field at fault, if one is."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class BadInput(PenchantError, ValueError):
    """The data or an option is wrong, ambiguous or past a stated limit."""


class NoSignal(PenchantError):
    """The data is well formed, but gives no model or audience worth using."""
