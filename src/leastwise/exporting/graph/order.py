"""The order in which a graph's nodes can be worked out."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

_Node = TypeVar("_Node")


def in_order(results: Iterable[_Node], reads: Callable[[_Node], Sequence[_Node]]) -> list[_Node]:
    """Every node that these need, each after all that it reads. A graph can be too deep for recursion."""
    ordered: list[_Node] = []
    seen: set[int] = set()
    waiting = [(node, False) for node in results][::-1]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            ordered.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            waiting.append((node, True))
            waiting += [(read, False) for read in reversed(reads(node))]
    return ordered
