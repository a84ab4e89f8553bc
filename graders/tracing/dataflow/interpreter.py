"""Walks a Python program's syntax tree, with each number as a term.

Where a condition is known, only its branch is followed. Where it depends on a file, both are, and each variable is
then a choice between them. Nothing of the program is executed, and its steps are counted.
"""

import ast
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from tieout.graders.tracing.dataflow.effects import Effects
from tieout.graders.tracing.dataflow.expressions import Evaluator, name_of, parse
from tieout.graders.tracing.dataflow.library import LibraryCall, call_method
from tieout.graders.tracing.dataflow.operators import binary, item_of
from tieout.graders.tracing.dataflow.terms import Term, constant, result
from tieout.graders.tracing.dataflow.values import (
    CannotFollow,
    Class,
    Entries,
    Function,
    ImportedName,
    Items,
    Scope,
    Value,
    elements,
    items,
    joined,
    merged,
    spend,
    term_of,
    truth,
)

MAX_CALL_DEPTH = 30
JUMPS = ast.Return | ast.Break | ast.Continue | ast.Raise


class Jump(Exception):
    def __init__(self, statement: ast.stmt) -> None:
        self.kind = type(statement)


@dataclass
class CallFrame:
    """One call of a function."""

    returned: list[Value] = field(default_factory=list)
    globals: set[str] = field(default_factory=set)
    may_have_left: bool = False
    """A `break` or `return` was met in a branch that may have run."""


class Interpreter(Evaluator):
    def __init__(self, effects: Effects, scripts: Mapping[str, str | None], arguments: Sequence[str] = ()) -> None:
        """`scripts` are the agent's own, by name, for the program to import."""
        super().__init__(effects, arguments)
        self._scripts = scripts
        self._modules: dict[str, Entries] = {}
        self._frames = [CallFrame()]
        self._conditions: list[Term] = []
        self._echoes = False

    def run(self, code: str, scope: Scope, echoes: bool = False) -> None:
        """Follows a program. `echoes` prints the value of each expression, as a prompt does."""
        self.scope, self._echoes = scope, echoes
        with suppress(Jump):
            self._block(parse(code))

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for at, statement in enumerate(statements):
            spend()
            if not isinstance(statement, ast.If):
                self._statement(statement)
            elif (is_true := truth(test := self.value(statement.test))) is not None:
                with self._under(test):
                    self._block(statement.body if is_true else statement.orelse)
            else:
                # What follows a branch that leaves is in effect its `else`.
                rest = statements[at + 1 :] if isinstance(statement.body[-1], JUMPS) else []
                self.maybe(test, partial(self._block, statement.body), partial(self._block, [*statement.orelse, *rest]))
                if rest:
                    return

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr():
                value = self.value(node.value)
                if self._echoes and len(self._frames) == 1 and value is not None:
                    self.effects.write(None, joined([value, "\n"]))
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=given)) if len(names) == len(given):
                self.assign(node.targets[0], items(map(self.value, given, map(name_of, names))))
            case ast.Assign():
                value = self.value(node.value, name_of(node.targets[0]))
                for target in node.targets:
                    self.assign(target, value)
            case ast.AnnAssign(value=ast.expr() as given):
                self.assign(node.target, self.value(given, name_of(node.target)))
            case ast.AugAssign():
                before, change = self.value(node.target), self.value(node.value)
                if isinstance(before, Items) and isinstance(node.op, ast.Add):
                    call_method(LibraryCall("extend", Items([change]), Entries(), self.effects, self.apply), before)
                else:
                    self.assign(node.target, binary(node.op, before, change))
            case ast.For():
                self._for(node)
            case ast.While():
                self._while(node)
            case ast.With():
                for each in node.items:
                    value = self.value(each.context_expr)
                    if each.optional_vars:
                        self.assign(each.optional_vars, value)
                self._block(node.body)
            case ast.Try():
                try:
                    self._block([*node.body, *node.orelse])
                finally:
                    self.maybe(None, lambda: None, *(partial(self._block, each.body) for each in node.handlers))
                    self._block(node.finalbody)
            case ast.FunctionDef():
                self.scope[node.name] = self.function(node)
            case ast.ClassDef(bases=[] | [ast.Name(id="NamedTuple")]):
                outer, self.scope = self.scope, self.scope.new_child()
                self._block(node.body)
                fields = [name_of(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
                outer[node.name], self.scope = Class(dict(self.scope.maps[0]), fields), outer
            case ast.Global():
                self._frames[-1].globals.update(node.names)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.Return() | ast.Break() | ast.Continue() | ast.Raise():
                if isinstance(node, ast.Return):
                    self._frames[-1].returned.append(self._decided(self.value(node.value)))
                raise Jump(node)
            case ast.Pass() | ast.Assert() | ast.Delete() | ast.AnnAssign():
                pass
            case _:
                raise CannotFollow

    def assign(self, target: ast.expr, value: Value) -> None:
        value = self._decided(value)
        if isinstance(value, Term) and not value.original.name:
            value.original.name = name_of(target)
        match target:
            case ast.Name(id=name) if name in self._frames[-1].globals:
                module = self.scope.maps[-1]
                module[name] = merged([module.get(name), value]) if self.effects.is_in_doubt else value
            case ast.Name():
                self.scope[target.id] = value
            case ast.Tuple() | ast.List():
                listed = elements(value)
                fits = len(listed) == len(target.elts) and not any(type(each) is ast.Starred for each in target.elts)
                for at, each in enumerate(target.elts):
                    self.assign(each, item_of(listed, constant(at if fits else None)))
            case ast.Starred():
                self.assign(target.value, items([value], is_loose=True))
            case ast.Subscript():
                self.effects.store(self.value(target.value), self.value(target.slice), value)
            case ast.Attribute():
                self.effects.store(self.value(target.value), target.attr, value)

    def _decided(self, value: Value) -> Value:
        """Makes a constant rest on the conditions that set it, as a count of rows or a solver's bound does."""
        if not (isinstance(value, Term) and value.kind == "constant" and value.number is not None and not value.parts):
            return value
        return result(self._conditions, value.number, is_exact=False)

    def _for(self, node: ast.For) -> None:
        def turn(item: Value) -> None:
            self.assign(node.target, item)
            self._block(node.body)

        listed, frame = elements(self.value(node.iter)), self._frames[-1]
        outer, frame.may_have_left = frame.may_have_left, False
        # Once more where a turn uses what the one before it left, which a single turn would not show.
        for item in [*listed] * (2 if listed.is_loose and self._carries_over(node) else 1):
            if listed.is_loose or frame.may_have_left:
                self.maybe(item if listed.is_loose else None, partial(turn, item), lambda: None)
            elif not _goes_on(partial(turn, item)):
                break
        else:
            self._block(node.orelse)
        frame.may_have_left = outer

    def _while(self, node: ast.While) -> None:
        body, frame = partial(self._block, node.body), self._frames[-1]
        outer, frame.may_have_left = frame.may_have_left, False
        while (is_true := truth(test := self.value(node.test))) is not False:
            if is_true is None or frame.may_have_left:
                self.maybe(test, body, lambda: None)
                self.maybe(test, body, lambda: None)
                break
            with self._under(test):
                if not _goes_on(body):
                    break
        frame.may_have_left = outer

    def _carries_over(self, loop: ast.For) -> bool:
        names = [each for statement in loop.body for each in ast.walk(statement) if isinstance(each, ast.Name)]
        spend(len(names))
        stored = {each.id for each in names if isinstance(each.ctx, ast.Store) and each.id in self.scope}
        return any(each.id in stored for each in names if isinstance(each.ctx, ast.Load))

    def maybe(self, condition: Value, *branches: Callable[[], object]) -> None:
        outer, layers = self.scope, []
        self.effects.doubts += 1
        for branch in branches:
            self.scope = outer.new_child()
            layers.append(self.scope.maps[0])
            try:
                with self._under(condition):
                    branch()
            except Jump as jump:
                self._frames[-1].may_have_left |= jump.kind in (ast.Break, ast.Return)
        self.effects.doubts -= 1
        self.scope = outer
        for name in dict.fromkeys(name for layer in layers for name in layer):
            outer[name] = merged([each.get(name, outer.get(name)) for each in layers if name in each or name in outer])

    @contextmanager
    def _under(self, condition: Value) -> Iterator[None]:
        self._conditions.append(term_of(condition))
        try:
            yield
        finally:
            self._conditions.pop()

    def call_own(self, function: Function, bound: dict[str, Value]) -> Value:
        if len(self._frames) > MAX_CALL_DEPTH:
            raise CannotFollow
        outer, self.scope, body = self.scope, function.scope.new_child(bound), function.node.body
        self._frames.append(frame := CallFrame())
        with suppress(Jump):
            self._block(body if isinstance(body, list) else [ast.Return(body)])
        self._frames.pop()
        self.scope = outer
        return merged(frame.returned)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.asname or alias.name.partition(".")[0]
                self.scope[name] = self._module(alias.name) or ImportedName(alias.name)
            elif alias.name == "*":
                self.scope.update(self._module(node.module or ""))
            else:
                own = self._module(node.module or "")
                self.scope[alias.asname or alias.name] = own.get(
                    alias.name, self.imported(node.module or "", alias.name)
                )

    def _module(self, name: str) -> Entries:
        """The names in one of the agent's own modules. Empty for any other."""
        if name not in self._modules:
            self._modules[name] = names = Entries()
            if code := self._scripts.get(f"{name.rpartition('.')[2]}.py"):
                names["__name__"], outer, echoes = name, self.scope, self._echoes
                self.run(code, ChainMap(names))
                self.scope, self._echoes = outer, echoes
        return self._modules[name]


def _goes_on(turn: Callable[[], None]) -> bool:
    """Takes one turn of a loop, and says whether the loop goes on."""
    try:
        turn()
    except Jump as jump:
        if jump.kind not in (ast.Break, ast.Continue):
            raise
        return jump.kind is ast.Continue
    return True
