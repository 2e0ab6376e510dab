"""The errors that a user can put right."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy."""


class DivergenceError(InputError):
    """Gradient steps grew without bound."""


class ModelFileError(InputError):
    """A model file is damaged, or is not one that this release can read."""


def require_level(level: float, usual: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, such as {usual}, not {level}.")
