"""A check's `formula`: arithmetic on the figures of other criteria. It is parsed and walked, and never run as code."""

import ast
import math
import operator
import re
from collections.abc import Callable, Collection, Mapping

from tieout.domain.errors import BadInput, suggest

MAX_LENGTH = 1000
OPERATORS: dict[type[ast.AST], Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, Callable[..., float]] = {"min": min, "max": max, "abs": abs}
SPELLINGS = str.maketrans({"^": "**", "\u00d7": "*", "\u00f7": "/", "\u2212": "-"})
ALLOWED = "Use numbers, ids of criteria, + - * / ^, brackets, min, max and abs."


class CriterionFormula:
    """A parsed formula, which can be worked out on any figures."""

    def __init__(self, text: str, ids: Collection[str]) -> None:
        """`ids` are the rubric's. Raises BadInput."""
        if len(text) > MAX_LENGTH:
            raise BadInput(f"it is over the limit of {MAX_LENGTH:,} characters. Split it over several criteria.")
        self._ids = ids
        self.names: list[str] = []
        """The ids that it uses."""
        # An id may hold a hyphen or a dot, so each is first given a name that Python can parse. The longest wins.
        present = sorted((each for each in ids if each in text and not _is_number(each)), key=len, reverse=True)
        pattern = rf"(?<![\w.])(?:{'|'.join(map(re.escape, present)) or '(?!)'})(?![\w.(])"
        plain = re.sub(pattern, self._placeholder, text).translate(SPELLINGS).removeprefix("=")
        try:
            self._compute = self._compiled(ast.parse(" ".join(plain.split()), mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise BadInput(f"'{text}' is not arithmetic. {ALLOWED}") from None

    def on(self, figures: Mapping[str, float]) -> float | None:
        """Its value on these figures. None where it has none, as after a division by zero."""
        try:
            value = self._compute(figures)
        except (ArithmeticError, ValueError):
            return None
        return value if math.isfinite(value) else None

    def _placeholder(self, found: re.Match[str]) -> str:
        self.names.append(found[0])
        return f"__{len(self.names) - 1}"

    def _compiled(self, node: ast.AST) -> Callable[[Mapping[str, float]], float]:
        match node:
            case ast.Constant(value=float() | int() as number) if not isinstance(number, bool):
                return lambda _: float(number)
            case ast.Name(id=name):
                ids = {f"__{index}": each for index, each in enumerate(self.names)}
                if name not in ids:
                    raise BadInput(f"'{name}' is not a criterion. {suggest(name, self._ids)}")
                return operator.itemgetter(ids[name])
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                function, operands = OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                function, operands = OPERATORS[type(sign)], [operand]
            case ast.Call(ast.Name(id=name), operands, []) if name.lower() in FUNCTIONS:
                function = FUNCTIONS[name.lower()]
                if not operands or (function is abs) != (len(operands) == 1):
                    raise BadInput("abs takes one figure, and min and max two or more. Mend that call.")
            case _:
                raise ValueError
        parts = list(map(self._compiled, operands))
        return lambda figures: function(*(part(figures) for part in parts))


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[\d.]+", text))
