"""The mark of a class that a model file may hold."""

from functools import cached_property
from typing import ClassVar


class Stored:
    """A frozen dataclass whose name and fields are part of the file format. Its module is free to change."""

    kinds: ClassVar[dict[str, type["Stored"]]] = {}  # those that have been imported, by name

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        known = Stored.kinds.get(cls.__name__, cls)
        if known.__module__ != cls.__module__:
            raise TypeError(f"A model file could not tell {cls.__name__} from that of {known.__module__}.")
        Stored.kinds[cls.__name__] = cls

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out what is cached, which may be laid out for this processor's vectors and no other's."""
        kind = type(self)
        held = vars(self).items()
        return {name: value for name, value in held if not isinstance(getattr(kind, name, None), cached_property)}
