"""Gives each formula its value: from the embedded engine, else from LibreOffice, else as it was saved."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from openpyxl.utils import FORMULAE

from ..cells import STRING, Basis, Value, agree, is_error
from . import libreoffice
from .engine import CIRCULAR, MALFORMED, UNSUPPORTED, Engine, EngineFailed, lacking_functions
from .values import Place

DATA_TABLE = "{=TABLE("
OTHER_WORKBOOK = re.compile(r"(?:'[^'!]*\[[^\]]+\][^']*'|(?<![\w\]])\[[^\[\]]+\][\w.]*)!")
VOLATILE = re.compile(r"\b(?:TODAY|NOW|RAND|RANDBETWEEN|RANDARRAY)\(", re.IGNORECASE)
DOUBTFUL = (CIRCULAR, MALFORMED, UNSUPPORTED, "#NAME?")
"""Errors that may be the engine's own, and not the workbook's."""


class Result(NamedTuple):
    value: Value
    basis: Basis


class Recalculation:
    def __init__(self, path: Path, formulas: Mapping[Place, str], saved: Mapping[Place, Value], margin: float) -> None:
        """`saved` has only the formulas that have a saved value. Numbers within `margin` of each other agree."""
        self._path = path
        self._formulas = formulas
        self._saved = saved
        self._margin = margin

    def results(self) -> dict[Place, Result]:
        try:
            return self._with_engine(Engine(self._path))
        except EngineFailed:
            return {place: self._known_ahead(place) or self._otherwise(place, UNSUPPORTED) for place in self._formulas}

    @cached_property
    def _second_opinion(self) -> dict[Place, Value]:
        return libreoffice.recalculated(self._path)

    def _with_engine(self, engine: Engine) -> dict[Place, Result]:
        """Replaces each formula that the engine cannot compute by a value, so that it can compute the rest."""
        fixed: dict[Place, Result] = {}
        found = {place: result for place in self._formulas if (result := self._known_ahead(place))}
        while True:
            for place, result in found.items():
                engine.fix(place, "#N/A" if result.basis == "unknown" else result.value)
            fixed |= found
            values = engine.evaluate([place for place in self._formulas if place not in fixed], self._margin)
            if not (found := self._failures(engine, values) or self._miscalculations(values)):
                break
        results = {place: Result(value, "computed") for place, value in values.items()} | fixed
        for place in self._downstream(engine, fixed, "unverified"):
            results[place] = Result(results[place].value, "unverified")
        for place in self._downstream(engine, fixed, "unknown"):
            results[place] = self._as_saved(place)
        return results

    def _known_ahead(self, place: Place) -> Result | None:
        """The result of a formula that is not left to the engine."""
        formula = self._formulas[place]
        code = re.sub(STRING, "", formula)
        if OTHER_WORKBOOK.search(code) or (VOLATILE.search(code) and place in self._saved):
            return self._as_saved(place)
        if formula.startswith(DATA_TABLE):
            return self._otherwise(place, UNSUPPORTED)
        return self._otherwise(place, "#NAME?") if lacking_functions(formula) else None

    def _failures(self, engine: Engine, values: Mapping[Place, Value]) -> dict[Place, Result]:
        """Where the engine's doubtful errors start. In a circle, that is everywhere."""
        failed = {place for place, value in values.items() if value in DOUBTFUL}
        return {
            place: self._otherwise(place, str(values[place])) for place in failed - engine.dependents(failed) or failed
        }

    def _miscalculations(self, values: Mapping[Place, Value]) -> dict[Place, Result]:
        """Where LibreOffice bears out a saved value against the engine."""
        return {
            place: Result(saved, "computed")
            for place, saved in self._saved.items()
            if place in values
            and not is_error(saved)
            and not agree(values[place], saved, self._margin)
            and agree(self._second_opinion.get(place), saved, self._margin)
        }

    def _otherwise(self, place: Place, error: str) -> Result:
        """For a formula to which the engine has only this error to say."""
        formula, second = self._formulas[place], self._second_opinion.get(place)
        lacking = lacking_functions(formula)
        # LibreOffice too may lack the function, and IFERROR would then pass its fallback off as the result.
        may_hide = lacking and re.search(r"IFERROR|ISERR|ISNUMBER", formula, re.IGNORECASE)
        if second is not None and not is_error(second) and not may_hide:
            return Result(second, "computed")
        if place in self._saved:
            saved = self._saved[place]
            is_borne_out = (is_error(second) and is_error(saved)) or agree(second, saved, self._margin)
            return Result(saved, "computed" if is_borne_out else "unverified")
        # With nothing saved, an error stands only where it is plainly the workbook's own.
        # `_xlfn.` marks a function of Excel's that is newer than the file format.
        excel_has_it = any(name in FORMULAE or name.startswith("_XLFN.") for name in lacking)
        if error == UNSUPPORTED or excel_has_it or (lacking and not is_error(second)):
            return Result(None, "unknown")
        return Result(error, "computed")

    def _as_saved(self, place: Place) -> Result:
        return Result(self._saved[place], "unverified") if place in self._saved else Result(None, "unknown")

    def _downstream(self, engine: Engine, fixed: Mapping[Place, Result], basis: Basis) -> set[Place]:
        """The formulas that rest, at any remove, on a value with this basis."""
        reached: set[Place] = set()
        edge = {place for place, result in fixed.items() if result.basis == basis}
        while edge := {each for each in engine.dependents(edge) - reached if each in self._formulas}:
            reached |= edge
        return reached
