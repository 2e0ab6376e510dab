"""`save` and `load`. scikit-learn is slow to import, so it is imported only for an estimator."""

from typing import Any

from leastwise.errors import InputError, ModelFileError
from leastwise.runtime.files import PathLike
from leastwise.store.file import damaged, read_file, write_file
from leastwise.store.saved_estimator import SavedEstimator


def save(model: object, path: PathLike) -> None:
    """Write a comparison's model, or a fitted leastwise estimator, to a file that holds data and no code.

    Parameters
    ----------
    model : Comparison, Model or estimator
        Of a comparison, only its `model` is written.
    path : str or path-like
        The file. One that is already there is replaced only once the new one is complete.

    Raises
    ------
    InputError
        If the model is not leastwise's own or holds an estimator that is not, or if the file cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> import leastwise as lw
    >>> line = lw.LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     lw.save(line, f"{folder}/line.lw")
    ...     loaded = lw.load(f"{folder}/line.lw")
    >>> loaded.predict([[3]]).round(6).tolist()
    [7.0]
    """
    if hasattr(model, "get_params"):
        from leastwise.estimators.saving import to_data

        write_file(to_data(model), path)
        return
    from leastwise.model.model import Model

    found = model if isinstance(model, Model) else getattr(model, "model", None)
    if not isinstance(found, Model):
        raise InputError(f"Cannot save a {type(model).__name__}: only a leastwise model or estimator can be saved.")
    write_file(found, path)


def load(path: PathLike) -> Any:
    """The model or estimator that `save` or `leastwise fit` wrote.

    Parameters
    ----------
    path : str or path-like
        The file. Nothing in it is run as code.

    Returns
    -------
    Model or estimator
        Whichever was saved, ready to predict.

    Raises
    ------
    ModelFileError
        If the file is damaged, or is not one that this release can read.

    Examples
    --------
    >>> import tempfile
    >>> import leastwise as lw
    >>> line = lw.LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     lw.save(line, f"{folder}/line.lw")
    ...     loaded = lw.load(f"{folder}/line.lw")
    >>> loaded.predict([[3]]).round(6).tolist()
    [7.0]
    """
    found = read_file(path)
    if not isinstance(found, SavedEstimator):
        return found
    from leastwise.estimators.saving import from_data

    try:
        return from_data(found)
    except (ModelFileError, TypeError, ValueError, AttributeError, LookupError) as error:
        raise damaged(path, error) from error
