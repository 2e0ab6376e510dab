"""A whole lowered model, as the printers take it."""

from dataclasses import dataclass

from leastwise.exporting.graph.operations import Input
from leastwise.exporting.graph.values import Value


@dataclass(frozen=True, kw_only=True)
class Program:
    inputs: tuple[Value, ...]  # one for each column, whether or not any output needs it
    outputs: dict[str, Value]  # by name. One has more than a number for each row only if there are several targets
    about: tuple[str, ...] = ()  # sentences for the head of the file. They can hold the user's text

    @property
    def input_names(self) -> list[str]:
        return [value.operation.name for value in self.inputs if isinstance(value.operation, Input)]
