"""The text of a VNN-LIB property: declarations, and assertions of linear comparisons under and, or and not."""

from __future__ import annotations

import gzip
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, pairwise, product
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import InputError, suggestion
from surefoot.features.text import decoded

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100
MAX_COMPARISONS = 5_000_000
"""Over all cases, once the disjunctions are multiplied out."""
MAX_VARIABLES = 2**21
LARGEST_NUMBER = 10**300

_TOKEN = re.compile(r"[()]|[^\s()\[]*\[[^][()]{0,200}\]|[^\s()]+")
_NUMBER = re.compile(r"[-+]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][-+]?\d{1,3})?", re.ASCII)
_VARIABLE = re.compile(r"[XY]_(0|[1-9]\d{0,8})", re.ASCII)
_INDEXED = re.compile(r"([^[]*)(?:\[([\d, \t]*)\])?", re.ASCII)
_IGNORED = ("set-logic", "set-info", "set-option", "check-sat", "get-model", "exit", "vnnlib-version")
_OPPOSITE = {"<=": ">", "<": ">=", ">=": "<", ">": "<="}

Sum: TypeAlias = dict[str, Fraction]
"""A coefficient for each variable, and the constant term under the empty name."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Σ coefficients[name] · name ≤ limit, or < if `strict`. No coefficient is zero."""

    coefficients: Mapping[str, Fraction]
    limit: Fraction
    strict: bool
    line: int

    def admits(self, total: Fraction | int) -> bool:
        return total < self.limit if self.strict else total <= self.limit


Cases: TypeAlias = list[tuple[Comparison, ...]]
"""A formula that holds when all comparisons of some case do."""


@dataclass(frozen=True, slots=True)
class _Form:
    """A word; or, with no word, the forms between two brackets."""

    line: int
    word: str
    parts: tuple[_Form, ...] = ()

    @property
    def operator(self) -> str:
        return self.parts[0].word if self.parts else ""


class _Tensor(NamedTuple):
    """`places` has the tensor's shape, and holds the i of each element's X_i or Y_i."""

    letter: str
    places: NDArray[np.int_]
    real: bool


def at_line(line: int, message: str) -> InputError:
    return InputError(f"line {line}: {message}")


def read_text(path: Path) -> str:
    """The file's text, unpacked if it is gzipped."""
    try:
        with path.open("rb") as raw:
            data = (gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw).read(MAX_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("the gzip archive is damaged or cut short.") from None
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES:,} bytes. Split it into several properties.")
    return "".join(decoded([data], str(path)))


def parse_assertions(text: str) -> tuple[dict[str, int], Cases, bool]:
    """The line on which each variable is declared, all that is asserted, and whether that is about the real numbers.

    The tensors of version 2 are flattened into the X_i and Y_i of version 1.
    """
    tensors: dict[str, _Tensor] = {}
    declared: dict[str, int] = {}
    asserted: list[Cases] = []
    line = 1
    for form in _forms(text):
        line = form.line
        if form.operator == "assert" and len(form.parts) == 2:
            asserted.append(
                _formula(_flattened(form.parts[1], tensors) if tensors else form.parts[1], declared, negated=False)
            )
        elif form.operator == "declare-network":
            if declared:
                raise at_line(line, "only one network can be declared, and nothing beside it.")
            tensors = _declared_tensors(form)
            declared = {f"{one.letter}_{at}": line for one in tensors.values() for at in one.places.ravel().tolist()}
        elif form.operator in ("declare-const", "declare-fun"):
            declared[_declared_name(form, declared)] = line
        elif form.operator not in _IGNORED:
            raise at_line(line, f"expected (declare-const NAME Real) or (assert FORMULA), not {_shown(form)}.")
    if not asserted:
        raise at_line(line, "the file ends without an assertion. Is it a VNN-LIB property?")
    return declared, _all_of(asserted, line), all(one.real for one in tensors.values())


def _forms(text: str) -> Iterator[_Form]:
    """Each form at the top level."""
    unclosed: list[tuple[int, list[_Form]]] = []
    for line, content in enumerate(re.split(r"\r\n?|\n", text), start=1):
        for token in _TOKEN.findall(content.partition(";")[0]):
            if token == "(":
                unclosed.append((line, []))
                if len(unclosed) > MAX_DEPTH:
                    raise at_line(line, f"brackets are nested more than {MAX_DEPTH} deep.")
                continue
            if token != ")":
                form = _Form(line, token)
            elif unclosed:
                start, parts = unclosed.pop()
                form = _Form(start, "", tuple(parts))
            else:
                raise at_line(line, "this ')' closes nothing.")
            if unclosed:
                unclosed[-1][1].append(form)
            else:
                yield form
    if unclosed:
        raise at_line(unclosed[0][0], "this '(' is never closed.")


def _declared_name(form: _Form, declared: Mapping[str, int]) -> str:
    words = [part.word for part in form.parts[1:] if part.word or part.parts]
    if len(words) != 2 or not _VARIABLE.fullmatch(words[0]) or words[1] != "Real":
        raise at_line(form.line, f"only Real inputs X_0, X_1, ... and outputs Y_0, Y_1, ... exist, not {_shown(form)}.")
    if words[0] in declared:
        raise at_line(form.line, f"{words[0]} was already declared on line {declared[words[0]]}.")
    return words[0]


def _declared_tensors(network: _Form) -> dict[str, _Tensor]:
    """Inputs and outputs are taken in the graph's order."""
    tensors, used = dict[str, _Tensor](), Counter[str]()
    for form in network.parts[2:]:
        letter, words = (
            {"declare-input": "X", "declare-output": "Y"}.get(form.operator),
            [one.word for one in form.parts],
        )
        named = len(words) == 5 and sum(other.operator == form.operator for other in network.parts) == 1
        shape = _INDEXED.fullmatch(words[3]) if len(words) == 4 or named else None
        if not (letter and shape and not shape[1]) or words[1] in tensors or not re.match("(?i)real|float", words[2]):
            kinds = "(declare-input NAME TYPE [SHAPE]) or (declare-output ...), of a real or float type"
            raise at_line(form.line, f"expected {kinds}, each once and in the graph's order; not {_shown(form)}.")
        sizes = list(map(int, re.findall(r"\d+", shape[2] or "")))
        first, used[letter] = used[letter], used[letter] + math.prod(sizes)
        if used[letter] > MAX_VARIABLES or not all(sizes) or len(sizes) > 32:
            raise at_line(form.line, f"a network has from 1 to {MAX_VARIABLES:,} inputs, and as many outputs.")
        tensors[words[1]] = _Tensor(letter, np.arange(first, used[letter]).reshape(sizes), words[2].lower() == "real")
    return tensors


def _flattened(form: _Form, tensors: Mapping[str, _Tensor]) -> _Form:
    """The form in the words of version 1."""
    if form.operator == "!=":
        equal = replace(form, parts=(_Form(form.line, "="), *form.parts[1:]))
        return replace(form, parts=(_Form(form.line, "not"), _flattened(equal, tensors)))
    if not (found := _INDEXED.fullmatch(form.word)) or found[1] not in tensors:
        if _VARIABLE.fullmatch(form.word):
            raise at_line(form.line, f"{_shown(form)} is not declared.")
        word = "=" if form.word == "==" else form.word
        return _Form(form.line, word, tuple(_flattened(part, tensors) for part in form.parts))
    (letter, places, _), index = tensors[found[1]], tuple(map(int, re.findall(r"\d+", found[2] or "")))
    if len(index) != places.ndim or any(at >= size for at, size in zip(index, places.shape, strict=True)):
        raise at_line(form.line, f"{_shown(form)} is no element of a tensor of shape {list(places.shape)}.")
    return _Form(form.line, f"{letter}_{places[index]}")


def _formula(form: _Form, declared: Mapping[str, int], negated: bool) -> Cases:
    operator, operands = form.operator, form.parts[1:]
    if form.word in ("true", "false"):
        return [()] if (form.word == "true") != negated else []
    if operator == "not" and len(operands) == 1:
        return _formula(operands[0], declared, not negated)
    if operator in ("and", "or") and operands:
        parts = [_formula(operand, declared, negated) for operand in operands]
    elif operator in (*_OPPOSITE, "=") and len(operands) >= 2:
        sides = [_sum(operand, declared) for operand in operands]
        signs = ["<=", ">="] if operator == "=" else [operator]
        signs = [_OPPOSITE[sign] for sign in signs] if negated else signs
        parts = [_compared(left, sign, right, form.line) for left, right in pairwise(sides) for sign in signs]
    else:
        raise at_line(form.line, f"expected and, or, not, or a comparison of two terms, not {_shown(form)}.")
    if (operator == "or") == negated:
        return _all_of(parts, form.line)
    _check_size(sum(len(case) + 1 for part in parts for case in part), form.line)
    return list(chain(*parts))


def _all_of(parts: Sequence[Cases], line: int) -> Cases:
    _check_size(math.prod(map(len, parts)) * sum(max(map(len, part), default=0) or 1 for part in parts), line)
    return [tuple(chain(*choice)) for choice in product(*parts)]


def _check_size(comparisons: int, line: int) -> None:
    if comparisons > MAX_COMPARISONS:
        raise at_line(line, f"the cases up to here hold over {MAX_COMPARISONS:,} comparisons. Split the property.")


def _compared(left: Sum, sign: str, right: Sum, line: int) -> Cases:
    difference = _added([left], [right]) if "<" in sign else _added([right], [left])
    if any(abs(number) > LARGEST_NUMBER for number in difference.values()):
        raise at_line(line, "numbers beyond ±1e300 are not supported.")
    limit = -difference.pop("", Fraction(0))
    comparison = Comparison(difference, limit, strict="=" not in sign, line=line)
    if difference:
        return [(comparison,)]
    return [()] if comparison.admits(0) else []


def _sum(form: _Form, declared: Mapping[str, int]) -> Sum:
    if form.word in declared:
        return {form.word: Fraction(1)}
    if _NUMBER.fullmatch(form.word):
        return {"": Fraction(form.word)}
    if form.word:
        hint = "" if _VARIABLE.fullmatch(form.word) else suggestion(form.word, declared)
        raise at_line(form.line, f"{_shown(form)} is neither a number nor a declared variable.{hint}")
    if form.operator not in ("+", "-", "*", "/") or len(form.parts) < 2:
        raise at_line(form.line, f"expected a number, a variable, or +, -, * or / of them, not {_shown(form)}.")
    first, *rest = (_sum(part, declared) for part in form.parts[1:])
    if form.operator == "+":
        return _added([first, *rest])
    if form.operator == "-":
        return _added([first], rest) if rest else _added([], [first])
    for other in rest:
        first = _product(first, other, form)
    return first


def _product(first: Sum, second: Sum, form: _Form) -> Sum:
    if form.operator == "*" and any(second):
        first, second = second, first
    if any(second):
        raise at_line(form.line, f"{_shown(form)} is not linear. Multiply and divide variables only by numbers.")
    factor = second.get("", Fraction(0))
    if form.operator == "/" and not factor:
        raise at_line(form.line, f"{_shown(form)} divides by zero.")
    result = {name: number * factor if form.operator == "*" else number / factor for name, number in first.items()}
    if any(max(abs(number.numerator), number.denominator).bit_length() > 10_000 for number in result.values()):
        raise at_line(form.line, "this product has too many digits.")
    return result


def _added(plus: Sequence[Sum], minus: Sequence[Sum] = ()) -> Sum:
    total: Counter[str] = Counter()
    for terms in plus:
        total.update(terms)
    for terms in minus:
        total.subtract(terms)
    return {name: Fraction(number) for name, number in total.items() if number}


def _shown(form: _Form) -> str:
    words = " ".join(part.word or "(...)" for part in form.parts[:6])
    return repr((form.word or f"({words})")[:80])
