"""What a program does outside its variables: what it prints, and the files and cells that it writes."""

import re
from dataclasses import dataclass, field
from posixpath import basename

from tieout.graders.documents.cells import LAST_COLUMN, column_letters
from tieout.graders.tracing.dataflow.terms import Term, constant, literals_in
from tieout.graders.tracing.dataflow.values import (
    Entries,
    FileState,
    Items,
    Text,
    Value,
    elements,
    holes_in,
    items,
    joined,
    key_of,
    merged,
    plain,
    term_of,
    terms_in,
)

FILE_NAME = re.compile(r"[^\n|\\(]{1,300}\.[a-zA-Z][a-zA-Z0-9]{1,6}")
CELL = re.compile(r"[A-Z]{1,3}\d+")
SAVES = re.compile(r"save\w*|to_(?:csv|excel|json|html|pickle|parquet)")
ADDS = re.compile(r"add_(?!worksheet)\w+|append|write\w*|draw\w+|insert|executemany|extend|update|cell|multi_cell")


@dataclass
class Effects:
    """What one action's programs printed and wrote."""

    files: dict[str, FileState]
    """By name, those that the attempt has made so far."""
    printed: list[Text | str] = field(default_factory=list)
    written: list[Text | str] = field(default_factory=list)
    """To any file or document."""
    cells: list[tuple[Term, str, Term]] = field(default_factory=list)
    """Each with its sheet and its address."""
    unplaced: list[Term] = field(default_factory=list)
    """What code that could not be followed may have put out anywhere."""
    doubts: int = 0
    """How many of the branches and loops that the program is in may not have run."""

    @property
    def terms(self) -> list[Term]:
        return [*holes_in([*self.printed, *self.written]), *(each for _, _, each in self.cells), *self.unplaced]

    @property
    def is_in_doubt(self) -> bool:
        return self.doubts > 0

    def open(self, path: Value, mode: object) -> FileState:
        if not isinstance(path, str):
            found = term_of(path)
            return FileState("", [Term("read") if found.kind == "constant" else found])
        if isinstance(mode, str) and mode[:1] in ("w", "x", "a"):
            self.written.append("\n")
            if mode[0] != "a" or basename(path) not in self.files:
                self.files[basename(path)] = FileState(path)
            return self.files[basename(path)]
        made = self.files.get(basename(path))
        return made if made and "dataroom/" not in path else FileState(path, [Term("read", files=frozenset([path]))])

    def write(self, file: Value, text: Text | str, stored: Value = None) -> None:
        """Writes to a file, or else prints. `stored` is the value itself, where it was dumped to be loaded again."""
        if not isinstance(file, FileState):
            self.printed.append(text)
            return
        self.written.append(text)
        file.stored = stored
        file.terms += terms_in([text, stored])
        file.terms += literals_in(text if isinstance(text, str) else text.template) if stored is None else ()

    def store(self, holder: Value, index: Value, value: Value) -> None:
        """As `holder[index] = value` does."""
        key = key_of(index)
        if isinstance(holder, Items):
            if isinstance(key, int) and -len(holder) <= key < len(holder) and not holder.is_loose:
                holder[key] = merged([holder[key], value]) if self.is_in_doubt else value
            else:
                holder.append(value)
                holder.is_loose = True
        elif isinstance(holder, Entries):
            holder.is_loose |= isinstance(key, Term) or (self.is_in_doubt and key not in holder)
            holder[key] = merged([holder[key], value]) if self.is_in_doubt and key in holder else value
        elif isinstance(holder, Term):
            # A key of several parts, as in `df.loc[row, "x"]`, changes what any other key may find.
            holder.parts[key if isinstance(key, str) else constant()] = value
            self._fill(holder, key, value)

    def put(self, holder: Term, method: str, arguments: Items, keywords: Entries) -> bool:
        """Applies a method that saves a table or a document, or adds to one. False for any other method."""
        first, given = next(iter(arguments), None), [*arguments, *keywords.values()]
        if SAVES.fullmatch(method) and given:
            self.written.append(joined([holder, "\n"]))
            if isinstance(first, str):
                held = [*(each for _, _, each in self.cells), *holes_in(self.written)] if method == "save" else []
                self.files[basename(first)] = FileState(first, [term_of([holder, *held])])
            return True
        if method == "cell" and len(given) == 3:
            named = dict(zip(("row", "column", "value"), arguments, strict=False)) | keywords
            self._fill(holder, _address(plain(named["row"]), plain(named["column"])), named["value"])
        elif method == "append" and isinstance(first, Items):
            above = plain(holder.parts.get("max_row", constant(0 if holder.kind == "constant" else None)))
            row = above + 1 if isinstance(above, int) and not (self.is_in_doubt or first.is_loose) else None
            holder.parts["max_row"] = constant(row)
            for column, value in enumerate(elements(first), 1):
                self._fill(holder, _address(row, column), value)
        elif ADDS.fullmatch(method) and method != "cell":
            self.written += [joined([each, "\n"]) for each in given if not isinstance(each, str)]
            holder.parts[constant()] = items(given)
        else:
            return False
        return True

    def _fill(self, sheet: Term, address: object, value: Value) -> None:
        if isinstance(address, str) and CELL.fullmatch(address) and isinstance(value, Term):
            self.cells.append((sheet, address, value))
        else:
            self.written.append(joined([value, "\n"]))


def _address(row: object, column: object) -> str | None:
    if isinstance(row, int) and isinstance(column, int) and 0 < column <= LAST_COLUMN:
        return f"{column_letters(column)}{row}"
    return None
