"""The mark of a class that a model file may hold."""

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
