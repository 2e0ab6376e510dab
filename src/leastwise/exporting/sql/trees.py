"""Trees as CASE expressions.

At each split the smaller side is nested and the larger goes on in the same CASE, so however deep a tree is, it nests no
deeper than the logarithm of its leaves.
"""

import math
from collections.abc import Sequence

import numpy as np

from leastwise.exporting.sql import literals
from leastwise.exporting.sql.arithmetic import MOST_ADDED, Arithmetic
from leastwise.exporting.sql.terms import CASE_DEPTH, Span, Term
from leastwise.methods.categories import MOST_NATIVE_LEVELS
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_LEFT, column_of, kind_of
from leastwise.runtime.arrays import Array

# The leaves of many trees are written as whole multiples of a unit, in which a typical leaf has about so many digits.
_LEAF_DIGITS = 7
# A gap is put beyond every threshold, where it has to pass a test.
_BEYOND, _LAST_THRESHOLD = 1e308, 1e307
# DuckDB turns each longer list into a join.
_MOST_LISTED = 4


def sum_of(forest: Forest, features: Sequence[Term], make: Arithmetic) -> Term:
    """Without its base and scale."""
    if len(forest) <= 1:
        trees = [_Tree(forest, features, make).term(forest.number)] if len(forest) else []
        return _added(trees, make)
    unit = _unit_of(forest.number[forest.test == LEAF])
    trees = []
    for tree in map(forest.tree, range(len(forest))):
        in_units = np.round(np.where(tree.test == LEAF, tree.number, 0) / unit)
        trees.append(_Tree(tree, features, make).term(in_units))
    return make.multiply(_added(trees, make), make.constant(unit))


def _unit_of(leaves: Array) -> float:
    distinct = np.unique(leaves)
    typical = np.median(np.abs(distinct - np.median(distinct))) or abs(distinct[0]) or 1.0
    return float(f"1e{math.ceil(math.log10(typical)) - _LEAF_DIGITS}")


def _added(trees: Sequence[Term], make: Arithmetic) -> Term:
    """Each run starts with a double, since a sum of integers could overflow."""
    bare = [tree for tree in trees if tree.is_constant]
    grown = [tree for tree in trees if not tree.is_constant]
    runs = [grown[at : at + MOST_ADDED] for at in range(0, len(grown), MOST_ADDED)]
    return make.total([*(make.total([make.as_double(first), *rest]) for first, *rest in runs), make.total(bare)])


class _Operands(dict[Term, int]):
    def placeholder(self, term: Term) -> str:
        return f"{{{self.setdefault(term, len(self))}}}"


class _Tree:
    def __init__(self, tree: Forest, features: Sequence[Term], make: Arithmetic) -> None:
        self.make = make
        self.features = features
        self.is_leaf = (tree.test == LEAF).tolist()
        self.columns = column_of(tree.test).tolist()
        self.kinds = kind_of(tree.test).tolist()
        self.numbers = tree.number
        self.lefts = tree.left.tolist()
        self.sizes = [1] * len(self.lefts)
        for node, left in reversed(list(enumerate(self.lefts))):
            if not self.is_leaf[node]:
                self.sizes[node] = self.sizes[left] + self.sizes[left + 1]

    def term(self, leaves: Array) -> Term:
        """`leaves` has a number for each node."""
        if self.is_leaf[0]:
            return self.make.constant(leaves[0])
        return self._case(0, leaves.tolist(), Span.around(leaves[self.is_leaf].tolist(), can_be_null=False))

    def _case(self, node: int, leaves: list[float], span: Span) -> Term:
        operands = _Operands()
        branches = []
        while not self.is_leaf[node]:
            left = self.lefts[node]
            goes_right = self._nests_right(node)
            nested, onward = (left + 1, left) if goes_right else (left, left + 1)
            test = self._test(node, goes_right, operands)
            if self.is_leaf[nested]:
                branches.append(f"WHEN {test} THEN {literals.short(leaves[nested])}")
            else:
                branches.append(f"WHEN {test} THEN {operands.placeholder(self._case(nested, leaves, span))}")
            node = onward
        template = f"CASE {' '.join(branches)} ELSE {literals.short(leaves[node])} END"
        return self.make.term(template, *operands, span=span, depth=CASE_DEPTH)

    def _nests_right(self, node: int) -> bool:
        """Of equal sides, the one that gaps do not take, whose test is the simpler."""
        on_left, on_right = self.sizes[self.lefts[node]], self.sizes[self.lefts[node] + 1]
        return self.kinds[node] == MISSING_LEFT if on_left == on_right else on_right < on_left

    def _test(self, node: int, goes_right: bool, operands: _Operands) -> str:
        x = self.features[self.columns[node]]
        if self.kinds[node] == LEVELS:
            return self._test_of_levels(x, int(self.numbers.view(np.uint64)[node]), goes_right, operands)
        gaps_go_right = self.kinds[node] != MISSING_LEFT
        if gaps_go_right == goes_right:
            x = self.make.filled(x, self.make.constant(_BEYOND if goes_right else -_BEYOND))
        threshold = min(max(self.numbers[node], -_LAST_THRESHOLD), _LAST_THRESHOLD)
        return f"{operands.placeholder(x)}{'>' if goes_right else '<='}{literals.short(threshold)}"

    def _test_of_levels(self, code: Term, bits: int, goes_right: bool, operands: _Operands) -> str:
        """By the place of the level's bit, counted from 1."""
        make = self.make
        n_levels = int(min(max(code.span.high + 1, 0), MOST_NATIVE_LEVELS))
        is_known = make.logical_and(make.less_equal(make.constant(0), code), make.less(code, make.constant(n_levels)))
        own = make.as_integer(make.where(is_known, make.add(make.floor(code), make.constant(2)), make.constant(1)))
        place = operands.placeholder(own)
        passes = [bool(bits >> bit & 1) == goes_right for bit in range(1 + n_levels)]
        for word, wanted in (("IN", True), ("NOT IN", False)):
            listed = [str(1 + bit) for bit, does in enumerate(passes) if does == wanted]
            if 0 < len(listed) <= _MOST_LISTED:
                return f"{place} {word} ({','.join(listed)})"
        flags = "".join(str(int(does)) for does in passes)
        return f"{make.dialect.substring}('{flags}',{place},1)='1'"
