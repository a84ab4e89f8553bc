"""Which cells each formula reads, and so the order in which formulas can be settled."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...cells import Area
from ..values import Place
from .model import first_place

SHORT_RUN = 8


class Run(NamedTuple):
    """Filled cells of one column, by their indexes in it.

    A range is made of halves, quarters and so on of its columns, which other ranges share. Otherwise a column of
    running totals would have as many links as the square of its length.
    """

    sheet: str
    column: int
    start: int
    end: int


Node = Place | Area | Run
Precedents = Callable[[Node], Sequence[Node]]


class Graph:
    """The precedents of each cell and range."""

    def __init__(self, filled: Iterable[Place], reads: Mapping[Place, Sequence[Area]]) -> None:
        self._reads = reads
        self._rows: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for sheet, row, column in sorted(filled):
            self._rows[sheet][column].append(row)
        self._columns = {sheet: sorted(columns) for sheet, columns in self._rows.items()}
        self._precedents: dict[Node, Sequence[Node]] = {}

    def precedents(self, node: Node) -> Sequence[Node]:
        if (known := self._precedents.get(node)) is not None:
            return known
        found: Sequence[Node]
        if isinstance(node, Area):
            found = list(self._in_area(node))
        elif isinstance(node, Run):
            middle = (node.start + node.end) // 2
            found = [*self._in_run(node, node.start, middle), *self._in_run(node, middle, node.end)]
        else:
            found = list(map(node_of, self._reads.get(node, ())))
        self._precedents[node] = found
        return found

    def cells(self, areas: Iterable[Area]) -> Iterator[Place]:
        """The filled cells in these areas."""
        pending = list(map(node_of, areas))
        while pending:
            if isinstance(node := pending.pop(), Area | Run):
                pending += self.precedents(node)
            else:
                yield node

    def _in_area(self, area: Area) -> Iterator[Node]:
        sheet = str(area.sheet)
        columns = self._columns.get(sheet, [])
        for column in columns[bisect_left(columns, area.left) : bisect_right(columns, area.right)]:
            rows = self._rows[sheet][column]
            start, end = bisect_left(rows, area.top), bisect_right(rows, area.bottom)
            if end - start <= SHORT_RUN:
                yield from [(sheet, row, column) for row in rows[start:end]]
            else:
                yield from self._in_run(Run(sheet, column, 0, len(rows)), start, end)

    def _in_run(self, run: Run, start: int, end: int) -> Iterator[Node]:
        """The fewest of its halves, quarters and cells that make up this part of it."""
        start, end = max(start, run.start), min(end, run.end)
        if end - start <= SHORT_RUN:
            yield from ((run.sheet, row, run.column) for row in self._rows[run.sheet][run.column][start:end])
        elif (start, end) == (run.start, run.end):
            yield run
        else:
            middle = (run.start + run.end) // 2
            yield from self._in_run(run._replace(end=middle), start, end)
            yield from self._in_run(run._replace(start=middle), start, end)


def node_of(area: Area) -> Node:
    return first_place(area) if area.is_one_cell else area


def components(starts: Iterable[Node], precedents: Precedents) -> list[list[Node]]:
    """All that these nodes rest on, each after its precedents, with the members of a circle in one list.

    Tarjan's strongly connected components (1972), without recursion.
    """
    done = 2**62
    order: list[list[Node]] = []
    lowest: dict[Node, int] = {}
    stack: list[Node] = []
    for start in starts:
        if start in lowest:
            continue
        path = [(start, iter(precedents(start)), 0)]
        lowest[start] = 0
        stack.append(start)
        while path:
            node, remaining, depth = path[-1]
            for each in remaining:
                if each not in lowest:
                    path.append((each, iter(precedents(each)), len(stack)))
                    lowest[each] = len(stack)
                    stack.append(each)
                    break
                if lowest[each] < lowest[node]:
                    lowest[node] = lowest[each]
            else:
                path.pop()
                if lowest[node] == depth:
                    order.append(stack[depth:])
                    for member in order[-1]:
                        lowest[member] = done
                    del stack[depth:]
                elif lowest[node] < lowest[path[-1][0]]:
                    lowest[path[-1][0]] = lowest[node]
    return order


def resting_on(origins: Collection[Node], order: Iterable[Sequence[Node]], precedents: Precedents) -> set[Node]:
    """The origins, and all in `order` that rests on one at any remove."""
    reached = set(origins)
    for component in order if origins else ():
        if any(node in reached or not reached.isdisjoint(precedents(node)) for node in component):
            reached.update(component)
    return reached


def circles(order: Iterable[Sequence[Node]], precedents: Precedents) -> set[Node]:
    """All in `order` that rests on itself."""
    return {node for each in order if len(each) > 1 or each[0] in precedents(each[0]) for node in each}
