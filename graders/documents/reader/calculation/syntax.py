"""A formula's outline as a tree. The parser is formualizer's."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import formualizer

from .references import Unsupported, literal

COMPARISONS = ("=", "<>", "<", ">", "<=", ">=")
LEVELS = {**dict.fromkeys(COMPARISONS, 1), "&": 2, "+": 3, "-": 3, "*": 4, "/": 4, "^": 5}
MAX_TERMS = 20_000


class Malformed(Exception):
    """It does not parse."""


class FormulaTerm(NamedTuple):
    kind: str
    """`leaf`, `array`, `call`, `unary` or `binary`."""
    text: str
    """A leaf or an array constant as it is written, a function's name, or an operator."""
    parts: tuple["FormulaTerm", ...] = ()

    def __str__(self) -> str:
        if self.kind == "call":
            return f"{self.text}({','.join(map(str, self.parts))})"
        if self.kind == "unary":
            operand = self.parts[0].bracketed
            return f"{operand}%" if self.text == "%" else f"{self.text}{operand}"
        if self.kind == "binary":
            left, right = self.parts
            is_chain = left.kind == "binary" and LEVELS.get(left.text, 0) == LEVELS.get(self.text)
            joined = f"{left if is_chain else left.bracketed}{self.text}{right.bracketed}"
            return f"({joined})" if self.text == "," else joined
        return self.text

    @property
    def bracketed(self) -> str:
        return f"({self})" if self.kind in ("unary", "binary") else str(self)

    @property
    def operand(self) -> int | None:
        """Its index, where it is a reference."""
        return int(self.text[2:]) if self.kind == "leaf" and self.text.startswith(("_C", "_R")) else None

    @property
    def is_sum(self) -> bool:
        return self.text == "SUM" if self.kind == "call" else self.kind == "binary" and self.text in ("+", "-")

    def replaced(self, terms: Mapping["FormulaTerm", "FormulaTerm"]) -> "FormulaTerm":
        return terms.get(self) or self._replace(parts=tuple(part.replaced(terms) for part in self.parts))

    def walk(self) -> Iterator["FormulaTerm"]:
        pending = [self]
        while pending:
            yield (term := pending.pop())
            pending += reversed(term.parts)


def leaf(text: str) -> FormulaTerm:
    return FormulaTerm("leaf", text)


def call(name: str, *parts: FormulaTerm) -> FormulaTerm:
    return FormulaTerm("call", name, parts)


def parse(outline: str) -> FormulaTerm:
    """The tree of an outline, with the variables of LET put in their places. Raises Malformed or Unsupported."""
    try:
        tree = formualizer.parse(f"={outline}").to_dict()
    except Exception:
        raise Malformed from None
    term = _term(tree, {})
    # Each variable may use the one before it twice.
    if any(count > MAX_TERMS for count, _ in enumerate(term.walk())):
        raise Unsupported
    return term


def _term(node: dict[str, Any], variables: Mapping[str, FormulaTerm]) -> FormulaTerm:
    match node["node_type"]:
        case "Reference":
            return variables.get(node["reference"]) or leaf(node["reference"])
        case "Literal":
            return leaf(literal(node["value"]))
        case "Omitted":
            return leaf("")
        case "Array":
            rows = (",".join(str(_term(each, variables)) for each in row) for row in node["rows"])
            return FormulaTerm("array", "{" + ";".join(rows) + "}")
        case "UnaryOp":
            return FormulaTerm("unary", node["operator"], (_term(node["operand"], variables),))
        case "BinaryOp":
            return FormulaTerm(
                "binary", node["operator"], (_term(node["left"], variables), _term(node["right"], variables))
            )
        case "Function" if node["name"] == "LET" and len(node["args"]) % 2:
            bound = dict(variables)
            for name, value in zip(node["args"][::2], node["args"][1::2], strict=False):
                bound[name.get("reference", "")] = _term(value, bound)
            return _term(node["args"][-1], bound)
        case "Function" if node["name"] == "SINGLE" and len(node["args"]) == 1:
            return FormulaTerm("unary", "@", (_term(node["args"][0], variables),))
        case "Function" if node["name"] not in variables:
            return call(node["name"], *(_term(each, variables) for each in node["args"]))
    raise Unsupported


def template(outline: object) -> str:
    """An outline as a format string that takes its operands."""
    return re.sub(r"(?<![\w.])_[CRT](\d+)\b", r"{\1}", str(outline).replace("{", "{{").replace("}", "}}"))
