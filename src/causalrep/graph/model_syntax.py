"""Reading lavaan's model syntax (Rosseel 2012) into the parameters that it states."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isfinite
from typing import Literal, NamedTuple, cast

from causalrep.errors import InputError, suggestion

Operator = Literal["=~", "~", "~~"]

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
OPERATOR = r"=\s*~|~\*~|~~|<~|<-|:=|==|[~|<>]"
TOKEN = re.compile(rf"""(?P<text>"[^"]*")|(?P<operator>{OPERATOR})|(?P<word>{NUMBER}(?![\w.])|[\w.]+)|[#!].*|\S""")
UNSUPPORTED = {
    "<~": "Composites (<~) are not supported. Add the composite to the data as a column",
    "~*~": "Scale factors (~*~) are not supported",
    "<": "Inequalities are not supported",
    ">": "Inequalities are not supported",
    "<-": "This is R code. Keep only the model itself, without the assignment and the quotes",
}
EXAMPLE = "A line looks like: mood =~ sad + low + tired"


@dataclass(frozen=True)
class Parameter:
    """A loading (`=~`), a regression weight (`~`), or a variance or covariance (`~~`)."""

    left: str
    operator: Operator
    right: str
    value: float | None = None  # where it is fixed
    label: str | None = None  # parameters with one label are equal
    is_freed: bool = False  # by NA*, against a default that would fix it
    line: int | None = None  # None if a default added it

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.right}"

    @property
    def arrow(self) -> tuple[str, str] | None:
        """The cause and the effect, or None for a variance or a covariance."""
        return {"=~": (self.left, self.right), "~": (self.right, self.left)}.get(self.operator)

    @property
    def key(self) -> tuple[str, str] | frozenset[str]:
        """What two ways to write one parameter have in common."""
        return self.arrow or frozenset((self.left, self.right))


class Token(NamedTuple):
    text: str
    kind: str | None
    line: int


class Stated(NamedTuple):
    parameters: tuple[Parameter, ...]
    notes: tuple[str, ...]  # what was ignored, since it cannot change the fit


def mistake(line: int | None, problem: str) -> InputError:
    """Return the error for a line of the model."""
    return InputError(f"Line {line} of the model: {problem}" if line else f"In the model: {problem}")


def parse(text: str) -> Stated:
    """Return the parameters that a model states, in their order, or raise `InputError` with the line.

    >>> [(str(p), p.value, p.label) for p in parse("f =~ a + 0.5*b; y ~ w*f  # a path").parameters]
    [('f =~ a', None, None), ('f =~ b', 0.5, None), ('y ~ f', None, 'w')]
    """
    parameters, notes, equations = dict[object, Parameter](), list[str](), []
    for statement in _statements(text):
        left, operator, right = _sides(statement)
        line = operator.line
        if operator.text == ":=":
            notes.append(f"Line {line} of the model defines a quantity (:=), which is not computed.")
        elif operator.text == "==":
            equations.append((left, right, line))
        elif operator.text == "|":
            if any(token.text == "*" for token in right):
                raise mistake(line, "Thresholds (|) are always estimated, and cannot be fixed or labelled.")
            notes.append(f"Line {line} of the model is ignored: thresholds (|) are always estimated.")
        else:
            for parameter in _formula(left, operator, right, notes):
                parameters[parameter.key] = _merged(parameters.get(parameter.key), parameter)
    stated = list(parameters.values())
    for parameter in stated:
        if parameter.right == "1":
            _refuse_restricted_mean(parameter, stated)
            notes.append(f"Line {parameter.line} of the model: intercepts (~ 1) are ignored, as means are always free.")
    if not (stated := [parameter for parameter in stated if parameter.right != "1"]):
        raise InputError(f"The model states no loading, path or covariance. {EXAMPLE}")
    return Stated(tuple(_equated(stated, equations)), tuple(dict.fromkeys(notes)))


def _statements(text: str) -> list[list[Token]]:
    """A line continues the one before if it has no operator, or if that is a left side in need of one."""
    statements: list[list[Token]] = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        parts: list[list[Token]] = [[]]
        for found in TOKEN.finditer(line.replace("\u02dc", "~").replace("\u223c", "~")):  # as copied from a PDF
            if found[0] == ";":
                parts.append([])
            elif found[0][0] not in "#!":
                parts[-1].append(Token("".join(found[0].split()), found.lastgroup, number))
        for place, part in enumerate(parts):
            if len(part) > 1 and part[0].text in ("group", "level", "block", "class") and part[1].text == ":":
                raise mistake(number, f"Models with a part for each {part[0].text} are not supported.")
            if statements and not place and not (_has_operator(part) and _has_operator(statements[-1])):
                statements[-1] += part
            elif part:
                statements.append(part)
    return statements


def _has_operator(tokens: list[Token]) -> bool:
    return any(token.kind == "operator" for token in tokens)


def _sides(statement: list[Token]) -> tuple[list[Token], Token, list[Token]]:
    places = [k for k, token in enumerate(statement) if token.kind == "operator"]
    if not places:
        raise mistake(statement[0].line, f"There is no operator (=~, ~ or ~~). {EXAMPLE}")
    operator = statement[places[0]]
    if operator.text in UNSUPPORTED:
        raise mistake(operator.line, f"{UNSUPPORTED[operator.text]}.")
    if len(places) > 1:
        raise mistake(operator.line, "There are two operators. Put each formula on a line of its own, or after a ;.")
    return statement[: places[0]], operator, statement[places[0] + 1 :]


def _split(tokens: list[Token], sign: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token.text == "(") - (token.text == ")")
        if token.text == sign and not depth:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _formula(left: list[Token], operator: Token, right: list[Token], notes: list[str]) -> Iterator[Parameter]:
    for name in (_name(part, operator.line) for part in _split(left, "+")):
        line = operator.line
        for term in _split(right, "+"):
            line = term[-1].line if term else line
            *modifiers, variable = _split(term, "*")
            is_intercept = operator.text == "~" and [token.text for token in variable] == ["1"]
            other = "1" if is_intercept else _name(variable, line)
            if other == name and operator.text != "~~":
                raise mistake(line, f"{name} is on both sides of {operator.text}.")
            parameter = Parameter(name, cast(Operator, operator.text), other, line=line)
            for modifier in modifiers:
                parameter = _merged(parameter, _modified(parameter, "".join(t.text for t in modifier), notes))
            yield parameter


def _name(tokens: list[Token], line: int) -> str:
    words = [token.text for token in tokens]
    if len(words) == 1 and re.fullmatch(NAME, words[0]):
        return words[0]
    if not words:
        raise mistake(line, f"A name is missing beside an operator, a + or a *. {EXAMPLE}")
    if ":" in words:
        raise mistake(line, f"Products ({''.join(words)}) are not supported. Add the product to the data as a column.")
    raise mistake(
        tokens[-1].line,
        f"{' '.join(words)!r} is no name. Join names with +. In a column's name, write _ for each space or sign, "
        "and X before a first digit.",
    )


def _number(text: str) -> float | None:
    found = re.fullmatch(rf"\((-?{NUMBER})\)|(-?{NUMBER})", text)
    return value if found and isfinite(value := float(found[1] or found[2])) else None


def _modified(parameter: Parameter, modifier: str, notes: list[str]) -> Parameter:
    bare = replace(parameter, value=None, label=None, is_freed=False)
    if (value := _number(modifier)) is not None:
        return replace(bare, value=value)
    if modifier == "NA":
        return replace(bare, is_freed=True)
    if label := re.fullmatch(rf'({NAME})|"([^"]+)"|(?:label|equal)\("([^"]+)"\)', modifier):
        return replace(bare, label=label[1] or label[2] or label[3])
    if re.fullmatch(rf"start\(-?{NUMBER}\)", modifier):
        notes.append("The model's starting values are ignored.")
        return bare
    hint = (
        "Values for several groups are not supported" if modifier.startswith("c(") else "Give a number, NA or a label"
    )
    raise mistake(parameter.line, f"{modifier + '*'!r} before {parameter.right} is not understood. {hint}.")


def _merged(first: Parameter | None, second: Parameter) -> Parameter:
    """A term may be repeated to give it a second modifier, as in `NA*x + a*x`."""
    if first is None:
        return second
    values, labels = {first.value, second.value} - {None}, {first.label, second.label} - {None}
    is_freed = first.is_freed or second.is_freed
    if first.operator != second.operator or len(values) + is_freed > 1 or len(labels) > 1:
        raise mistake(second.line, f"{second} is stated in two ways, here and as {first} in line {first.line}.")
    return replace(first, value=next(iter(values), None), label=next(iter(labels), None), is_freed=is_freed)


def _refuse_restricted_mean(intercept: Parameter, stated: list[Parameter]) -> None:
    """Only free intercepts of columns, and latent means of zero, leave the fit as it is."""
    is_latent = any(other.operator == "=~" and other.left == intercept.left for other in stated)
    is_tied = intercept.label and sum(other.label == intercept.label for other in stated) > 1
    if is_tied or intercept.value != (0 if is_latent else None):
        raise mistake(intercept.line, "Models of means are not supported. Take out the intercepts (~ 1).")


def _equated(stated: list[Parameter], equations: list[tuple[list[Token], list[Token], int]]) -> list[Parameter]:
    """The parameters with one label for all that `a == b` or `equal("f=~x")` makes equal."""
    labels = {parameter.label: parameter.label for parameter in stated if parameter.label}
    spelt = [str(parameter).replace(" ", "") for parameter in stated]
    for label in labels.keys() & set(spelt):
        named = stated[place := spelt.index(label)]
        labels[label] = named.label or label
        stated[place] = replace(named, label=labels[label])
    for parameter in stated:
        if parameter.label and "~" in parameter.label and parameter.label not in spelt:
            raise mistake(parameter.line, f"The model states no parameter {parameter.label}.")
    for *sides, line in equations:
        first, second = sorted(("".join(t.text for t in side) for side in sides), key=lambda side: side not in labels)
        value = _number(second)
        for side in (first, second)[: 1 + (value is None)]:
            if side not in labels:
                hint = suggestion(side, labels) if labels and re.fullmatch(NAME, side) else "Write a == b or a == 0.5."
                raise mistake(line, f"{side!r} is no label of a parameter. {hint}")
        if value is None:
            labels = {label: labels[first] if same == labels[second] else same for label, same in labels.items()}
        else:
            stated = [_merged(p, replace(p, value=value, line=line)) if p.label == first else p for p in stated]
    return [replace(parameter, label=labels.get(parameter.label or "")) for parameter in stated]
