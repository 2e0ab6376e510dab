"""A whole lowered model, as the printers take it."""

from dataclasses import dataclass

from leastwise.export.graph import functions
from leastwise.export.graph.values import Value

__all__ = ["Program", "functions"]  # importing the functions teaches them to values


@dataclass(frozen=True, kw_only=True)
class Program:
    inputs: tuple[Value, ...]  # one for each column, whether or not any output needs it
    outputs: dict[str, Value]  # by name. One has more than a number for each row only if there are several targets
    about: tuple[str, ...]  # sentences for the head of the file. They can hold the user's text
