"""Terms that are shared or deep get names, as the columns of layers. Each layer reads only the one before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from leastwise.exporting.sql.terms import Form, Stage, Term, terms_needed

# Before 3.46, SQLite's parser has a stack of 100. This leaves room for the statement, and for a view around it. It
# also keeps within SQL Server's ten levels of CASE.
_MOST_DEPTH = 42
_BRACES = re.compile(r"\{\{|\}\}|\{(\d+)\}")


class Place(NamedTuple):
    """Layers come in this order."""

    stage: Stage
    step: int


# The layer that joins each row to its copies, and the one that gathers their outcomes.
COPYING, GATHERING = Place(Stage.COPIES, 0), Place(Stage.GATHERED, 0)
_TABLE = Place(Stage.ROWS, -1)


class Written(NamedTuple):
    sql: str
    depth: int
    names: frozenset[str]  # that it reads
    place: Place  # of the last layer that it reads


@dataclass(frozen=True, kw_only=True)
class Layer:
    place: Place
    columns: dict[str, str]  # the SQL of each new one, by its name
    carried: list[str]  # the earlier columns that later layers read


@dataclass(frozen=True, kw_only=True)
class Layers:
    layers: list[Layer]
    results: list[str]  # SQL on the last layer
    is_made: str | None  # SQL for the layer that copies


def arrange(results: Sequence[Term], is_made: Term | None, prefix: str) -> Layers:
    roots = [*results, is_made] if is_made else results
    ordered = terms_needed(roots)
    shared = _shared(ordered, roots, is_made)
    written: dict[Term, Written] = {}
    columns: dict[Place, dict[str, Written]] = defaultdict(dict)
    n_names = 0
    for term in ordered:
        own = _written(term, [written[operand] for operand in term.operands])
        if term in shared or term.needs_name or (own.depth > _MOST_DEPTH and term is not is_made):
            n_names += 1
            name = f"{prefix}{n_names}"
            place = GATHERING if term.form is Form.OUTCOME else own.place._replace(step=own.place.step + 1)
            # Not every engine has columns of booleans.
            columns[place][name] = own._replace(sql=f"CASE WHEN {own.sql} THEN 1 ELSE 0 END") if term.is_test else own
            own = Written(sql=f"{name} = 1" if term.is_test else name, depth=0, names=frozenset([name]), place=place)
        written[term] = own

    needed = {name for term in results for name in written[term].names}
    layers = []
    for place in sorted({*columns, COPYING} if is_made else columns, reverse=True):
        needed -= columns[place].keys()
        carried = sorted(needed, key=lambda name: (len(name), name))
        layers.append(
            Layer(place=place, columns={name: one.sql for name, one in columns[place].items()}, carried=carried)
        )
        needed.update(*(one.names for one in columns[place].values()))
        if is_made and place == COPYING:
            needed = (needed | written[is_made].names) - {is_made.operands[0].template}
    return Layers(
        layers=layers[::-1],
        results=[written[term].sql for term in results],
        is_made=written[is_made].sql if is_made else None,
    )


def _shared(ordered: list[Term], roots: Sequence[Term], is_made: Term | None) -> set[Term]:
    """Those that are read twice, or by a later stage. A test of plain columns is as short as its name would be.

    A copy works out for itself what it reads only once. Otherwise each of a network's products could take a column.
    """
    reads = Counter(roots)
    shared = set()
    for term in reversed(ordered):
        is_plain_test = term.is_test and not any(operand.is_test for operand in term.operands)
        is_repeated = reads[term] > 1 and bool(term.operands)
        if is_repeated and not is_plain_test:
            shared.add(term)
        for place in filter(None, _BRACES.findall(term.template)):
            operand = term.operands[int(place)]
            is_carried = operand.stage < term.stage and (term is is_made or term.stage is not Stage.COPIES)
            reads[operand] += 2 if (is_repeated and is_plain_test) or is_carried else 1
    return shared


def _written(term: Term, operands: list[Written]) -> Written:
    sql = term.template.format(*(operand.sql for operand in operands))
    if term.form is Form.COPY:
        return Written(sql=sql, depth=0, names=frozenset([sql]), place=COPYING)
    return Written(
        sql=sql,
        depth=term.depth + max((operand.depth for operand in operands), default=0),
        names=frozenset().union(*(operand.names for operand in operands)),
        place=max((operand.place for operand in operands), default=_TABLE),
    )
