"""Where an export goes, and in which form."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from leastwise.errors import InputError
from leastwise.exporting.graph.program import Program
from leastwise.options import ONNX, SQL
from leastwise.runtime.files import PathLike, check_destination, write_atomically

USUAL_DIALECT, USUAL_TABLE = "duckdb", "input"
_LIBRARIES = {ONNX: "onnx", SQL: "sqlglot"}


@dataclass(frozen=True, kw_only=True)
class Destination:
    path: PathLike
    form: str
    dialect: str
    table: str

    @classmethod
    def of(cls, path: PathLike, dialect: str | None, table: str | None) -> Self:
        form = Path(path).suffix.lower().removeprefix(".")
        if form not in _LIBRARIES:
            raise InputError(f"The name of an export says its form, so {path} must end in .onnx or .sql.")
        if form != SQL and (dialect is not None or table is not None):
            raise InputError(f"--dialect and --table are for SQL, but {path} is an ONNX file.")
        if find_spec(_LIBRARIES[form]) is None:
            raise InputError(
                f'{_LIBRARIES[form]} is not installed. Install leastwise with its extra: pip install ".[export]"'
            )
        check_destination(path)
        return cls(
            path=path, form=form, dialect=dialect or USUAL_DIALECT, table=USUAL_TABLE if table is None else table
        )

    def write(self, program: Program) -> None:
        content = self._printed(program)
        with write_atomically(self.path) as file:
            file.write(content)

    def _printed(self, program: Program) -> bytes:
        if self.form == ONNX:
            from leastwise.exporting.onnx.printing import print_onnx

            return print_onnx(program)
        from leastwise.exporting.sql.printing import print_sql

        return print_sql(program, self.dialect, self.table).encode()
