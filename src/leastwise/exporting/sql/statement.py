"""The SELECT that sets a model's layers around the user's table."""

from dataclasses import dataclass

from leastwise.exporting.sql.dialects import Dialect, Shape
from leastwise.exporting.sql.layers import COPYING, GATHERING, Layer, Layers


@dataclass(frozen=True)
class Names:
    """The query's own, which all start alike."""

    prefix: str

    @property
    def table(self) -> str:
        return f"{self.prefix}t"

    @property
    def model(self) -> str:
        return f"{self.prefix}m"

    @property
    def row(self) -> str:
        return f"{self.prefix}row"

    @property
    def copy(self) -> str:
        return f"{self.prefix}copy"

    @property
    def copies(self) -> str:
        return f"{self.prefix}copies"

    def layer(self, number: int) -> str:
        return f"{self.prefix}layer{number}"


@dataclass(frozen=True, kw_only=True)
class Select:
    """Of the layer before it."""

    items: list[str]
    rest: str = ""  # after the name of that layer


@dataclass(frozen=True, kw_only=True)
class Statement:
    dialect: Dialect
    names: Names
    table: str  # quoted, as the outputs are
    outputs: list[str]
    model: Layers
    copies: list[int]

    def sql(self) -> str:
        return self._excluding() if self.dialect.shape is Shape.EXCLUDING else self._lateral()

    def count_columns(self) -> int:
        """Of the widest layer, without the table's own."""
        if self.dialect.shape is Shape.EXCLUDING:
            return len(self._working_columns())
        return max((len(layer.columns) + len(layer.carried) for layer in self.model.layers), default=0)

    def _excluding(self) -> str:
        """The table is read once, so a row's number need not be the same from one reading to the next."""
        names, dialect = self.names, self.dialect
        source = f"{self.table} AS {names.table}"
        outputs = _aliased(dict(zip(self.outputs, map(dialect.output.format, self.model.results), strict=True)))
        if not self.model.layers:
            return f"SELECT *, {', '.join(outputs)} FROM {source}"
        selects = [select for layer in self.model.layers for select in self._with_all_columns(layer)]
        if self.copies:
            selects[0].items.insert(0, f"{dialect.row_number} AS {names.row}")
        layers, last = self._chained(selects, source)
        working = ", ".join(self._working_columns())
        ending = dialect.excluding.format(working=working, outputs=", ".join(outputs), layer=last)
        order = f" ORDER BY {names.row}" if self.copies and dialect.keeps_order else ""
        return layers + ending + order

    def _working_columns(self) -> list[str]:
        named = [name for layer in self.model.layers for name in layer.columns]
        return [*named, self.names.row, self.names.copy] if self.copies else named

    def _with_all_columns(self, layer: Layer) -> list[Select]:
        """Of two columns with one name DuckDB reads the first, so the working ones come before the table's."""
        if layer.place == COPYING:
            return [Select(items=["*"], rest=self._join_to_copies())]
        if layer.place == GATHERING:
            by_row = {name: f"{sql} OVER (PARTITION BY {self.names.row})" for name, sql in layer.columns.items()}
            return [Select(items=[*_aliased(by_row), "*"]), Select(items=["*"], rest=f" WHERE {self.names.copy} = 0")]
        return [Select(items=[*_aliased(layer.columns), "*"])]

    def _join_to_copies(self) -> str:
        column = self.names.copy
        numbers = self.dialect.counting.format(
            rows=", ".join(f"({number})" for number in self.copies),
            numbers=", ".join(map(str, self.copies)),
            selects=" UNION ALL ".join(f"SELECT {number} AS {column}" for number in self.copies),
            alias=self.names.copies,
            column=column,
        )
        return f" CROSS JOIN {numbers} WHERE {self.model.is_made}"

    def _lateral(self) -> str:
        names, dialect = self.names, self.dialect
        layers, last = self._chained(self._for_one_row(), source=None)
        if dialect.returns_json:
            in_full = [f"JSON(NULLIF(QUOTE({sql}), 'NULL'))" for sql in self.model.results]  # not just 15 digits
            items = [f"JSON_ARRAY(JSON_ARRAY({', '.join(in_full)}))"]
            results = [f"JSON_EXTRACT({names.model}.value, '$[{place}]')" for place in range(len(self.outputs))]
        else:
            items = _aliased(dict(zip(self.outputs, self.model.results, strict=True)))
            results = [f"{names.model}.{output}" for output in self.outputs]
        model = f"\n{layers}SELECT {', '.join(items)}" + (f" FROM {last}\n" if last else "\n")
        outputs = ", ".join(_aliased(dict(zip(self.outputs, results, strict=True))))
        nulls = ", ".join(_aliased(dict.fromkeys(self.outputs, "NULL")))
        joined = dialect.lateral.format(model=model, nulls=nulls)
        return f"SELECT {names.table}.*, {outputs}\nFROM {self.table} AS {names.table}\n{joined} AS {names.model}"

    def _for_one_row(self) -> list[Select]:
        """A layer passes on all that it is given, which is short to say, until half of that is of no more use."""
        selects = []
        n_given = 0
        for layer in self.model.layers:
            carried, n_carried = layer.carried, len(layer.carried)
            if layer.place == GATHERING:
                carried = _aliased({name: f"MAX({name})" for name in carried})
            elif 0 < n_given <= min(2 * n_carried, self.dialect.most_columns - len(layer.columns) - 1):
                carried, n_carried = ["*"], n_given
            rest = self._join_to_copies() if layer.place == COPYING else ""
            selects.append(Select(items=[*carried, *_aliased(layer.columns)], rest=rest))
            n_given = n_carried + len(layer.columns)
        return selects

    def _chained(self, selects: list[Select], source: str | None) -> tuple[str, str | None]:
        """The WITH clause, if there is one, and what the last SELECT reads from."""
        definitions = []
        for number, select in enumerate(selects, start=1):
            name = self.names.layer(number)
            reading = f"\nFROM {source}" if source else ""
            items = ",\n  ".join(select.items)
            query = f"(SELECT\n  {items}{reading}{select.rest}{self.dialect.fence})"
            if self.dialect.nests_layers:
                source = f"{query} AS {name}"
            else:
                definitions.append(f"{name} AS {query}")
                source = name
        return ("WITH " + ",\n".join(definitions) + "\n" if definitions else ""), source


def _aliased(columns: dict[str, str]) -> list[str]:
    return [f"{sql} AS {name}" for name, sql in columns.items()]
