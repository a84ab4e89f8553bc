"""Evaluates Python's expressions as far as their values are known, and keeps what each number comes from."""

import ast
import builtins
import re
import warnings
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import suppress

from tieout.graders.tracing.dataflow.constants import EXPONENT, is_a_scale
from tieout.graders.tracing.dataflow.effects import Effects
from tieout.graders.tracing.dataflow.library import CONVERSIONS, LibraryCall, call_function, call_method
from tieout.graders.tracing.dataflow.operators import binary, compared, item_of, slice_of
from tieout.graders.tracing.dataflow.terms import Term, constant, copy, literal, part_of, result
from tieout.graders.tracing.dataflow.values import (
    CHARACTERS_A_STEP,
    HOLE,
    CannotFollow,
    Class,
    Entries,
    Function,
    ImportedName,
    Instance,
    Items,
    Scope,
    Value,
    elements,
    items,
    joined,
    key_of,
    merged,
    spend,
    term_of,
    terms_in,
    truth,
)

MAX_SPELLING = 120
KEEPS_ITS_NAME = {*CONVERSIONS, "array", "Series", "DataFrame", "list", "dict"}
UNSEEN = {"random": "a random number", "environ": "an environment variable", "getenv": "an environment variable"}
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def parse(code: str) -> list[ast.stmt]:
    """Parses code, and gives each number and expression its own text as `spelling`."""
    spend(len(code) // CHARACTERS_A_STEP)
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
    lines = code.encode(errors="replace").splitlines()
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.BinOp | ast.Call):
            start, is_on_one_line = node.col_offset, node.end_lineno == node.lineno
            end = min(node.end_col_offset or 0, start + MAX_SPELLING) if is_on_one_line else start
            vars(node)["spelling"] = b"".join(lines[node.lineno - 1 : node.lineno])[start:end].decode(errors="replace")
    return tree.body


def name_of(target: ast.expr) -> str:
    """What a variable, a key or an attribute calls the value that it is given."""
    match target:
        case ast.Name():
            return target.id
        case ast.Attribute():
            return target.attr
        case ast.Subscript(slice=ast.Constant(value=str() | int() as key)):
            return f"{name_of(target.value)} {key}"
    return ""


class Evaluator(ABC):
    def __init__(self, effects: Effects, arguments: Sequence[str]) -> None:
        self.effects = effects
        self.scope: Scope = ChainMap()
        self._arguments = arguments

    @abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def maybe(self, condition: Value, *branches: Callable[[], object]) -> None:
        """Follows branches of which any one may be taken."""

    @abstractmethod
    def call_own(self, function: Function, bound: dict[str, Value]) -> Value: ...

    def value(self, node: ast.expr | None, name: str = "") -> Value:
        """Evaluates a node. `name` is what it is assigned to or keyed by, which labels a number typed there."""
        spend()
        found = self._value(node, name)
        if isinstance(found, Term) and found.kind == "result" and not found.text:
            found.text = getattr(node, "spelling", "")
        return found

    def _value(self, node: ast.expr | None, name: str) -> Value:
        match node:
            case None:
                return None
            case ast.Constant():
                return _constant(node, name)
            case ast.Name():
                return self._variable(node.id)
            case ast.UnaryOp():
                return _unary(node, self.value(node.operand, name))
            case ast.BinOp():
                keeps_name = name == EXPONENT or any(map(_is_a_scale, (node.left, node.right)))
                left = self.value(node.left, "" if _is_a_scale(node.left) or not keeps_name else name)
                name = EXPONENT if isinstance(node.op, ast.Pow) else name if keeps_name else ""
                return binary(node.op, left, self.value(node.right, "" if _is_a_scale(node.right) else name))
            case ast.Compare():
                sides = list(map(self.value, [node.left, *node.comparators]))
                return _boolean(ast.And(), [*map(compared, node.ops, sides, sides[1:])])
            case ast.BoolOp():
                return _boolean(node.op, [self.value(each, name) for each in node.values])
            case ast.IfExp():
                if (is_true := truth(self.value(node.test))) is not None:
                    return self.value(node.body if is_true else node.orelse, name)
                return merged([self.value(node.body, name), self.value(node.orelse, name)])
            case ast.JoinedStr():
                return joined(map(self.value, node.values))
            case ast.FormattedValue() | ast.Starred():
                return self.value(node.value)
            case ast.List() | ast.Tuple() | ast.Set():
                return self._listed(node.elts, [name] * len(node.elts))
            case ast.Dict():
                return self._entries([*map(self.value, node.keys)], node.values, name)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case ast.Subscript(slice=ast.Slice() as part):
                return slice_of(self.value(node.value), [*map(self.value, (part.lower, part.upper, part.step))])
            case ast.Subscript():
                return item_of(self.value(node.value), self.value(node.slice))
            case ast.Slice():
                return constant()
            case ast.Attribute():
                return self._attribute(self.value(node.value), node.attr)
            case ast.Call():
                return self._call(node, name)
            case ast.Lambda():
                return self.function(node)
            case ast.NamedExpr():
                self.assign(node.target, value := self.value(node.value, node.target.id))
                return value
        raise CannotFollow

    def _variable(self, name: str) -> Value:
        if name in self.scope:
            return self.scope[name]
        if name == "__name__":
            return "__main__"
        is_pythons = hasattr(builtins, name) or name == "__file__"
        return (
            ImportedName(name) if is_pythons else Term("unseen", text=f"`{name}`, which the recorded code does not set")
        )

    def imported(self, module: str, name: str) -> Value:
        if name == "argv":
            return items(self._arguments)
        if name == "stdin":
            return self.effects.open("-", "r")
        unseen = UNSEEN.get(name) or UNSEEN.get(module.rpartition(".")[2])
        return Term("unseen", text=unseen) if unseen else ImportedName(name)

    def _attribute(self, holder: Value, name: str) -> Value:
        if isinstance(holder, ImportedName):
            return self.imported(holder.name, name)
        if isinstance(holder, Term) and name in ("loc", "iloc", "at", "iat"):
            return holder
        if isinstance(holder, Class | Instance):
            found = (holder.attributes if isinstance(holder, Class) else holder)[name]
            return self.apply(found, Items([holder])) if _is_marked(found, "property") else found
        is_whole = name in ("values", "T") or not isinstance(holder, Term | Entries)
        return part_of(term_of(holder)) if is_whole else item_of(holder, name)

    def _listed(self, nodes: Sequence[ast.expr], names: Sequence[str]) -> Items:
        found, heading = Items(), ""
        for node, name in zip(nodes, names, strict=False):
            # As in the row ("Net sales", 81845, 92417).
            value = self.value(node, name if name == EXPONENT else f"{name} {heading}".strip())
            heading = heading or (value[:MAX_SPELLING] if isinstance(value, str) else "")
            added = elements(value) if isinstance(node, ast.Starred) else Items([value])
            found += added
            found.is_loose |= added.is_loose
            spend(len(added))
        return found

    def _entries(self, keys: Sequence[Value], nodes: Sequence[ast.expr], name: str) -> Entries:
        """Evaluates a dict or a call's keywords. A key of None stands for `**`."""
        found = Entries()
        for given, node in zip(keys, nodes, strict=True):
            key = key_of(given)
            value = self.value(node, f"{name} {key if isinstance(key, str | int) else ''}".strip()[-MAX_SPELLING:])
            if isinstance(value, Term) and isinstance(key, str) and not value.original.name:
                value.original.name = key
            added = {key: value} if given is not None else value if isinstance(value, Entries) else {constant(): value}
            found.update(added)
            found.is_loose |= any(isinstance(each, Term) for each in added)
            spend(len(added))
        return found

    def _comprehension(self, node: Comprehension) -> Items | Entries:
        found: Items | Entries = Entries() if isinstance(node, ast.DictComp) else Items()

        def take(loops: Sequence[ast.comprehension]) -> None:
            if not loops:
                if isinstance(node, ast.DictComp):
                    found[key_of(self.value(node.key))] = self.value(node.value)
                elif isinstance(found, Items):
                    found.append(self.value(node.elt))
                return
            listed = elements(self.value(loops[0].iter))
            found.is_loose |= listed.is_loose
            for item in listed:
                self.assign(loops[0].target, item)
                is_kept = truth(_boolean(ast.And(), [True, *map(self.value, loops[0].ifs)]))
                found.is_loose |= is_kept is None
                if is_kept is not False:
                    take(loops[1:])

        outer, self.scope = self.scope, self.scope.new_child()
        take(node.generators)
        self.scope = outer
        return found

    def function(self, node: ast.FunctionDef | ast.Lambda) -> Function:
        given = node.args
        pairs = [
            *zip(reversed([*given.posonlyargs, *given.args]), reversed(given.defaults), strict=False),
            *zip(given.kwonlyargs, given.kw_defaults, strict=True),
        ]
        return Function(node, self.scope, {each.arg: self.value(default, each.arg) for each, default in pairs})

    def _call(self, node: ast.Call, name: str) -> Value:
        receiver, called = None, name_of(node.func)
        if isinstance(node.func, ast.Attribute):
            receiver = self.value(node.func.value)
            is_a_module = isinstance(receiver, ImportedName) and receiver.name != "stdout"
            is_a_function = (
                is_a_module or isinstance(receiver, Class) or (isinstance(receiver, Entries) and called in receiver)
            )
            function = self._attribute(receiver, called) if is_a_function else None
        else:
            function = self.value(node.func)
        if function == ImportedName("globals") or function == ImportedName("locals"):
            spend(len(self.scope))
            return Entries(self.scope.parents if len(self.scope.maps) > 1 and called == "globals" else self.scope)
        name = name if called in KEEPS_ITS_NAME else ""
        is_bound = isinstance(receiver, Instance) and function is not None and not _is_marked(function, "staticmethod")
        names = [*_parameters(function)[is_bound:], *[name] * len(node.args)]
        arguments = self._listed(node.args, ["", EXPONENT] if called in ("pow", "power") else names)
        keywords = self._entries([each.arg for each in node.keywords], [each.value for each in node.keywords], "")
        if function is None:
            return call_method(LibraryCall(called, arguments, keywords, self.effects, self.apply, name), receiver)
        return self.apply(
            function, items([receiver, *arguments], arguments.is_loose) if is_bound else arguments, keywords, name
        )

    def apply(self, function: Value, arguments: Items, keywords: Entries | None = None, name: str = "") -> Value:
        keywords = keywords or Entries()
        if isinstance(function, ImportedName):
            return call_function(LibraryCall(function.name, arguments, keywords, self.effects, self.apply, name))
        if isinstance(function, Class):
            made = Instance(function.attributes)
            if "__init__" not in made:
                if arguments.is_loose or keywords.is_loose:
                    raise CannotFollow
                made.update(zip(function.fields, arguments, strict=False), **keywords)
            if first := made.get("__init__", made.get("__post_init__")):
                given = (arguments, keywords) if "__init__" in made else (Items(), None)
                self.apply(first, items([made, *given[0]], given[0].is_loose), given[1])
            return made
        if not isinstance(function, Function):
            return result(terms_in([function, arguments, keywords]), is_exact=False)
        names, spare = _parameters(function), function.node.args
        # Where `*row` or `**case` is not known, any parameter may be any of its values.
        unplaced = [each for each in (arguments, keywords) if each.is_loose]
        placed = dict(zip(names, [] if arguments.is_loose else arguments, strict=False))
        bound = {each: part_of(term_of(unplaced)) for each in names} | function.defaults | placed
        bound |= {key: each for key, each in keywords.items() if isinstance(key, str)}
        if spare.vararg:
            bound[spare.vararg.arg] = items(arguments[len(placed) :], arguments.is_loose)
        if spare.kwarg:
            bound[spare.kwarg.arg] = Entries({key: each for key, each in keywords.items() if key not in names})
        return self.call_own(function, bound)


def _is_marked(function: Value, decorator: str) -> bool:
    marks = getattr(function.node, "decorator_list", []) if isinstance(function, Function) else []
    return any(name_of(each).endswith(decorator) for each in marks)


def _parameters(function: Value) -> list[str]:
    if isinstance(function, Class):
        return _parameters(function.attributes.get("__init__"))[1:] or function.fields
    if not isinstance(function, Function):
        return []
    return [each.arg for each in (*function.node.args.posonlyargs, *function.node.args.args)]


def _constant(node: ast.Constant, name: str) -> Value:
    if isinstance(node.value, str):
        return node.value.replace(HOLE, "")
    if not isinstance(node.value, int | float) or isinstance(node.value, bool):
        return node.value if isinstance(node.value, bool) else None
    # Before Python 3.12, the place of a number in an f-string may be wrong.
    with suppress(ValueError):
        if (found := literal(vars(node)["spelling"], name)).number == node.value:
            return found
    return literal(repr(node.value), name)


def _is_a_scale(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float) and is_a_scale(node.value)


def _unary(node: ast.UnaryOp, operand: Value) -> Term:
    term = term_of(operand)
    if isinstance(node.op, ast.Not | ast.Invert):
        return result([term], None if (is_true := truth(operand)) is None else not is_true, is_exact=False)
    if isinstance(node.op, ast.UAdd):
        return term
    if isinstance(node.operand, ast.Constant) and re.match(r"[\d.]", term.text):
        return literal(f"-{term.text}", term.name)
    return copy(term, None if term.number is None else -term.number)


def _boolean(sign: ast.boolop, operands: Sequence[Value]) -> Value:
    """`and` or `or`, which gives the first operand that settles it."""
    possible = []
    for each in operands[:-1]:
        if (is_true := truth(each)) is None:
            possible.append(each)
        elif is_true == isinstance(sign, ast.Or):
            return merged([*possible, each])
    return merged([*possible, operands[-1]])
