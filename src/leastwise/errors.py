"""The errors that a user can put right."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import leastwise as lw
    >>> try:
    ...     lw.Ridge(alpha=-1).fit([[0], [1]], [0, 1])
    ... except lw.InputError as error:
    ...     print(str(error).partition(" must")[0])
    The 'alpha' parameter of Ridge
    """


class DivergenceError(InputError):
    """Gradient steps grew without bound. A smaller learning rate, or standardised columns, usually helps.

    Examples
    --------
    >>> import leastwise as lw
    >>> issubclass(lw.DivergenceError, lw.InputError)
    True
    """


class ModelFileError(InputError):
    """A model file is damaged, or is not one that this release can read.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import leastwise as lw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.lw")
    ...     _ = path.write_text("not a model")
    ...     try:
    ...         lw.load(path)
    ...     except lw.ModelFileError:
    ...         print("refused")
    refused
    """


def require_level(level: float, usual: float) -> None:
    """Of an interval. The message offers the `usual` one as an example."""
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, such as {usual}, not {level}.")
