"""Find the columns that a formula names, and hide their names from Formulaic.

Formulaic keeps columns and functions in one namespace, cuts a name at its first dot, and calls its own constant
"Intercept". So it only ever sees placeholders, and the user's names are put back into whatever it returns.
"""

import builtins
import keyword
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from formulaic.transforms import TRANSFORMS

from leastwise.errors import InputError
from leastwise.table.names import find_columns, name_key

_PLACEHOLDER = re.compile(r"_leastwise_column_\d+_")
# Anything but white space, quotes, brackets and the operators of formulas and of Python.
_LETTER = r"""[^\s`'"()\[\]{}~+\-*/:^|%,=<>!&@]"""
_WORD = re.compile(rf"{_LETTER}+")
_WORDS = re.compile(rf"{_LETTER}+( {_LETTER}+)+")
_NO_MATCH = "(?!)"
_NAMESPACES = ("np", "contr")
_PYTHON_CONSTANTS = ("True", "False", "None")
_INTERCEPT_SWITCHES = ("0", "1")
_ONLY_COLUMNS_AFTER_BAR = (
    'After | come only the columns of fixed effects, as in "y ~ x | firm + year", with firm^year for their '
    "combinations. Random effects, varying slopes and instruments are not supported."
)


@dataclass(frozen=True)
class Mention:
    column: str  # as the table spells it
    typed: str  # as the formula does, which may differ in case or spacing


@dataclass(frozen=True)
class MaskedFormula:
    text: str
    mentions: dict[str, Mention]  # by placeholder, for every column in the table's order
    others: list[str]  # the placeholders that "." stands for
    effects: list[tuple[str, ...]]  # the columns of each fixed effect, which `text` leaves out

    def columns_in(self, text: str) -> dict[str, str]:
        """By placeholder."""
        return {placeholder: self.mentions[placeholder].column for placeholder in _PLACEHOLDER.findall(text)}

    def unmask(self, text: str, mistakable: Collection[str] = ()) -> str:
        """With the user's names. They get backticks if they are `mistakable`, or would read as part of a formula."""

        def name_for(match: re.Match[str]) -> str:
            name = self.mentions[match[0]].typed
            starts_factor = text[: match.start()][-1:] in ("", ":")
            ends_factor = text[match.end() :][:1] in ("", ":", "[")
            if starts_factor and ends_factor:
                needs_backticks = name in mistakable or ":" in name
            else:
                needs_backticks = not _WORD.fullmatch(name)
            return f"`{name}`" if needs_backticks else name

        return _PLACEHOLDER.sub(name_for, text)

    def unmask_message(self, error: Exception) -> str:
        """The first line of an error's message, with the user's names."""
        first_line = str(error).partition("\n")[0]
        return _PLACEHOLDER.sub(lambda match: self.mentions[match[0]].typed, first_line)


@dataclass(frozen=True)
class _Token:
    kind: str  # a group of `_token_pattern`
    text: str
    start: int
    end: int

    @property
    def is_operand(self) -> bool:
        return self.kind != "sign"


_EDGE = _Token(kind="sign", text="", start=0, end=0)


@dataclass(frozen=True)
class _Place:
    """A token and its surroundings. Code is what Python evaluates: a function's arguments, or the inside of braces."""

    token: _Token
    before: _Token
    after: _Token
    in_code: bool

    @property
    def follows_operand(self) -> bool:
        return self.before.is_operand or self.before.text in (")", "]")


def _token_pattern(columns: Sequence[str]) -> re.Pattern[str]:
    # Only the table can say where a name with a backtick, or a bare one with spaces, ends.
    longest_first = sorted(columns, key=len, reverse=True)
    quoted = [re.escape(name) for name in longest_first if "`" in name] + ["[^`]+"]
    spaced = [re.escape(name) for name in longest_first if _WORDS.fullmatch(name)] + [_NO_MATCH]
    kinds = {
        "quoted": rf"`(?:{'|'.join(quoted)})`",
        "patsy_quoted": r"""Q\(\s*(?:'[^']+'|"[^"]+")\s*\)""",
        "string": r"""r?(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")""",
        "spaced": rf"(?:{'|'.join(spaced)})(?!{_LETTER})",
        "number": rf"(?:\d+(?:_\d\d\d)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!{_LETTER})",
        "word": _WORD.pattern,
        "sign": r"%in%|\*\*|==|\S",
    }
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()))


def _places(formula: str, columns: Sequence[str]) -> Iterator[_Place]:
    tokens = [
        _Token(kind=str(match.lastgroup), text=match[0], start=match.start(), end=match.end())
        for match in _token_pattern(columns).finditer(formula)
    ]
    code_depth = 0
    for before, token, after in zip([_EDGE, *tokens], tokens, [*tokens[1:], _EDGE], strict=False):
        yield _Place(token=token, before=before, after=after, in_code=code_depth > 0)
        if token.text == "{" or (token.text in ("(", "[") and (code_depth or before.is_operand)):
            code_depth += 1
        elif token.text in (")", "]", "}") and code_depth:
            code_depth -= 1


@dataclass(frozen=True)
class _Reference:
    typed: str
    attributes: str = ""  # what follows the name in the same word, as in `x.abs`


class _Finder:
    """Tells the names of columns from everything else in a formula."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = set(columns)
        self.keys = set(map(name_key, columns))

    def reference(self, place: _Place) -> _Reference | None:
        token = place.token
        if token.kind == "quoted":
            return _Reference(token.text[1:-1])
        if token.kind == "patsy_quoted":
            return _Reference(token.text.removeprefix("Q(").removesuffix(")").strip()[1:-1])
        if token.kind == "spaced":
            return _Reference(token.text)
        if token.kind == "number":
            return _Reference(token.text) if self._number_is_column(place) else None
        if token.kind != "word" or token.text == ".":
            return None
        if token.text.startswith(".") and place.follows_operand:  # an attribute of what came before
            return None
        if place.after.text == "(":
            return self._owner(token.text)
        return self._in_code(place) if place.in_code else _Reference(token.text)

    def _number_is_column(self, place: _Place) -> bool:
        text = place.token.text
        is_power = place.before.text in ("**", "^")
        return text in self.columns and not (place.in_code or is_power or text in _INTERCEPT_SWITCHES)

    def _in_code(self, place: _Place) -> _Reference | None:
        word = place.token.text
        names_argument = place.after.text == "="
        if names_argument or word in _PYTHON_CONSTANTS:
            return None
        if keyword.iskeyword(word) and (place.follows_operand or place.after.is_operand):
            return None
        if word in self.columns:
            return _Reference(word)
        if word.partition(".")[0] in _NAMESPACES or word in TRANSFORMS:
            return None
        if name_key(word) in self.keys:
            return _Reference(word)
        if hasattr(builtins, word):
            return None
        return self._owner(word) or _Reference(word)

    def _owner(self, word: str) -> _Reference | None:
        """The column whose attribute this is, such as `Sepal.Width` in `Sepal.Width.abs`."""
        name = word.rpartition(".")[0]
        while name and name not in _NAMESPACES:
            if name_key(name) in self.keys:
                return _Reference(name, attributes=word.removeprefix(name))
            name = name.rpartition(".")[0]
        return None


def mask(formula: str, columns: Sequence[str], source: str, reserved: Collection[str]) -> MaskedFormula:
    """The formula with a placeholder for each column. "." leaves out the target, the effects and the `reserved`."""
    placeholders = {column: f"_leastwise_column_{position}_" for position, column in enumerate(columns)}
    places = list(_places(formula, columns))
    tildes = [place.token.start for place in places if place.token.text == "~" and not place.in_code]
    bars = [index for index, place in enumerate(places) if place.token.text == "|" and not place.in_code]
    if bars and len(tildes) > 1:  # as fixest writes instruments
        raise InputError(_ONLY_COLUMNS_AFTER_BAR)
    if len(tildes) != 1 or places[0].token.text == "~":
        raise InputError(f'The formula needs a target and its terms, as in "y ~ x1 + x2", not {formula!r}.')

    finder = _Finder(columns)
    effects = []
    if bars:
        effects = _effects(places[bars[0] + 1 :], finder, columns, source)
        formula = formula[: places[bars[0]].token.start]
        places = places[: bars[0]]

    typed: dict[str, str] = {}
    taken = set(reserved).union(*effects)
    pieces = []
    copied_to = 0
    for place in places:
        reference = finder.reference(place)
        if reference is None:
            continue
        column = _find_column(reference.typed, columns, source)
        typed.setdefault(column, reference.typed)
        if place.token.start < tildes[0]:
            taken.add(column)
        pieces += [formula[copied_to : place.token.start], placeholders[column], reference.attributes]
        copied_to = place.token.end

    return MaskedFormula(
        text="".join(pieces) + formula[copied_to:],
        mentions={placeholders[column]: Mention(column=column, typed=typed.get(column, column)) for column in columns},
        others=[placeholders[column] for column in columns if column not in taken],
        effects=effects,
    )


def _effects(places: list[_Place], finder: _Finder, columns: Sequence[str], source: str) -> list[tuple[str, ...]]:
    """What follows the bar: columns, with ^ between those of one effect and + between effects."""
    joins = ["+", *(place.token.text for place in places[1::2])]
    names = places[::2]
    if len(joins) != len(names) or not set(joins) <= {"+", "^"}:
        raise InputError(_ONLY_COLUMNS_AFTER_BAR)
    effects: list[list[str]] = []
    for join, place in zip(joins, names, strict=True):
        reference = finder.reference(place)
        if reference is None:
            raise InputError(_ONLY_COLUMNS_AFTER_BAR)
        if join == "+":
            effects.append([])
        effects[-1].append(_find_column(reference.typed, columns, source))
    once_each = {frozenset(effect): tuple(dict.fromkeys(effect)) for effect in effects}
    return list(once_each.values())


def _find_column(typed: str, columns: Sequence[str], source: str) -> str:
    try:
        return find_columns([typed], columns, source)[0]
    except InputError as error:
        is_fragment = any(typed in _WORD.findall(column) for column in columns)
        if is_fragment:
            raise InputError(f"{error} Put a name with operators, brackets or quotes in `backticks`.") from None
        raise
