"""Column names, as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from leastwise.errors import InputError

_MOST_LISTED_CHARACTERS = 60
_ELLIPSIS = "..."


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    """Names that differ only in case or spacing have the same key."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def words_of(name: str) -> list[str]:
    """In lower case: `ageInYears`, `age_in_years` and `AGE IN YEARS` have the same three."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def unique_names(names: Iterable[object], reserved: Sequence[str] = ()) -> list[str]:
    """A blank name becomes `column3`, after its position; a repeated or reserved one becomes `name_2`."""
    wanted = [tidy(str(name)) or f"column{position}" for position, name in enumerate(names, 1)]
    given = set(wanted)
    taken = set(reserved)
    result = []
    for name in wanted:
        candidate = name
        copy = 1
        while candidate in taken or (copy > 1 and candidate in given):
            copy += 1
            candidate = f"{name}_{copy}"
        taken.add(candidate)
        result.append(candidate)
    return result


def find_columns(
    wanted: Sequence[str], names: Sequence[str], source: str, role: str = "column", advice: str = ""
) -> list[str]:
    """The column that each wanted name means: itself, or the only one that differs in case or spacing."""
    exact = set(names)
    if exact.issuperset(wanted):
        return list(wanted)
    alike: dict[str, list[str]] = {}
    for name in names:
        if name not in wanted:
            alike.setdefault(name_key(name), []).append(name)
    found = [[name] if name in exact else alike.get(name_key(str(name)), []) for name in wanted]
    for name, matches in zip(wanted, found, strict=True):
        if len(matches) > 1:
            raise InputError(f"In {source}, {name!r} could mean {listing(matches, 'or')}. Give the exact name.")
    absent = [str(name) for name, matches in zip(wanted, found, strict=True) if not matches]
    if absent:
        near = [alike[key][0] for key in difflib.get_close_matches(name_key(absent[0]), alike)]
        hint = f"Did you mean {listing(near, 'or')}?" if near else f"Its columns are {listing(names)}."
        raise InputError(f"{source} has no {role} {listing(absent, 'or')}. {hint} {advice}".strip())
    return [matches[0] for matches in found]


def listing(items: Sequence[str], joiner: str = "and", most: int = 12) -> str:
    shown = [repr(_shortened(item)) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} {joiner} {shown[-1]}"


def _shortened(text: str) -> str:
    if len(text) <= _MOST_LISTED_CHARACTERS:
        return text
    return text[: _MOST_LISTED_CHARACTERS - len(_ELLIPSIS)] + _ELLIPSIS
