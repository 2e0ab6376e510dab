"""Parsing that is stricter than Typer's own."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from leastwise.errors import InputError


class StrictCommand(TyperCommand):
    """Refuses an option of one value that is given twice. Typer would silently keep the last."""

    # The context's class is Click's in some releases of Typer, and a private copy of it in others.
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            takes_one_value = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one_value and count > 1:
                raise InputError(f"{option.opts[0]} was given {count} times, but it takes one value. Give it once.")
        return super().parse_args(ctx, args)
