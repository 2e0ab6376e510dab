"""The options that say how a table is written, which every command that reads one takes."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated

from typer import Option

_OPTIONS = {
    "sheet": Annotated[str | None, Option(metavar="NAME", help="The sheet to read, if several have data.")],
    "encoding": Annotated[str | None, Option(metavar="NAME", help="Of a text file, such as cp1251.")],
    "separator": Annotated[str | None, Option(metavar="CHAR", help="Between cells: a character, tab or space.")],
    "header_row": Annotated[int | None, Option(metavar="N", help="The row with the names, from 1. 0 for none.")],
    "missing": Annotated[
        list[str] | None, Option(metavar="CODE", help="A code for missing, or none to guess no code. Repeatable.")
    ],
    "decimal": Annotated[str | None, Option(metavar="point|comma", help="The decimal mark, if 1,234 could be either.")],
    "dates": Annotated[
        str | None, Option(metavar="day-first|month-first|year-first", help="If 01/02/24 could be several.")
    ],
}


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options. It receives them together, as its parameter `dialect`."""

    @functools.wraps(command)
    def with_dialect(**arguments: object) -> None:
        dialect = {name: arguments.pop(name) for name in _OPTIONS}
        command(**arguments, dialect=dialect)

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "dialect"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]
    # Typer finds a command's options in its signature and its annotations.
    with_dialect.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    with_dialect.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return with_dialect
