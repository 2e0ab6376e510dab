"""Give a command the options that are declared elsewhere."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, TypeAlias

from typer import Option

from leastwise.declaring import Declared, as_parameter, declared_in, flag_of
from leastwise.options import Bounds
from leastwise.table.dialect import Dialect

Command: TypeAlias = Callable[..., None]


def takes(**groups: type) -> Callable[[Command], Command]:
    """The command receives each group's options together, as a dictionary in the parameter of that name."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(**arguments: object) -> None:
            for name, group in groups.items():
                arguments[name] = {one.name: arguments.pop(one.name) for one in declared_in(group)}
            command(**arguments)

        parameters = []
        for name, own in inspect.signature(command).parameters.items():
            if name in groups:
                parameters += [as_parameter(one, _for_typer(one)) for one in declared_in(groups[name])]
            else:
                parameters.append(own)
        # Typer finds a command's options in its signature and its annotations.
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_options

    return decorate


def _for_typer(one: Declared) -> object:
    flag = flag_of(one.name)
    metavar, text = one.declaration.metavar, one.declaration.help
    if one.annotation is bool:
        return Annotated[bool, Option(flag, help=text)]
    if one.declaration.repeatable:
        return Annotated[list[str] | None, Option(flag, metavar=metavar, help=f"{text} Repeatable.")]
    as_typed = str | None if one.annotation == Bounds else one.annotation
    return Annotated[as_typed, Option(flag, metavar=metavar, help=text)]


reads_table = takes(dialect=Dialect)
