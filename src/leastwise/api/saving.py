"""`save` and `load`."""

from typing import Any

from leastwise.errors import InputError, ModelFileError
from leastwise.runtime.files import PathLike
from leastwise.store.file import damaged, read_file, write_file
from leastwise.store.saved_estimator import SavedEstimator


def save(model: Any, path: PathLike) -> None:
    """Write a comparison's model, or a fitted leastwise estimator, to a file that holds data and no code."""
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
    """The model or estimator that `save` or `leastwise fit` wrote. A damaged file raises `ModelFileError`."""
    found = read_file(path)
    if not isinstance(found, SavedEstimator):
        return found
    from leastwise.estimators.saving import from_data

    try:
        return from_data(found)
    except (ModelFileError, TypeError, ValueError, AttributeError, LookupError) as error:
        raise damaged(path, error) from error
