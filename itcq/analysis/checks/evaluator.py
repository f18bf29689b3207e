"""Computing checks. One selection gives both the rows of a check and the reps that were registered for it."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from itcq.analysis.averages import average
from itcq.analysis.checks.evidence import MISSING, NO_CELL, Evidence, Part, Series
from itcq.analysis.checks.functions import RowFunctions
from itcq.analysis.checks.own_estimates import OwnEstimates
from itcq.analysis.checks.quantities import Quantities
from itcq.analysis.groups import Groups
from itcq.analysis.performance import Performance
from itcq.analysis.planned_reps import planned_reps
from itcq.analysis.results import Results
from itcq.analysis.rows import Rows
from itcq.stats import Estimate
from itcq.store.stored_study import StoredStudy
from itcq.study.claims import named, option_mistakes
from itcq.study.design import Design
from itcq.study.findings import Check
from itcq.study.selection import Selector, alternatives, levels_in
from itcq.study.spelling import suggestion


class Evaluator:
    """The evidence on any check from one study's results. `groups` is None if there are none to group."""

    def __init__(
        self, record: StoredStudy, rows: Rows, groups: Groups | None, performance: Performance | None
    ) -> None:
        self.rows, self._groups = rows, groups
        self.results = Results.of(record.results, record.factors)
        self.selector = Selector(rows.cells)
        self._registered = np.array([cell.tasks for cell in record.cells])
        self._own = OwnEstimates(rows, self.selector, self._registered)
        self._known: dict[int, Evidence] = {}
        self._groups_in: dict[int, dict[Series, int]] = defaultdict(dict)
        if groups is not None:
            self.quantities = Quantities(groups, performance)
            self._functions = RowFunctions(groups, self.results)
            keys = zip(groups.cell.tolist(), groups.method, groups.estimand, strict=True)
            for group, (cell, method, estimand) in enumerate(keys):
                self._groups_in[cell][Series(rows.methods[method], rows.estimands[estimand])] = group

    @cached_property
    def planned(self) -> Design | None:
        """For a pilot, the design of the full study."""
        return Design.from_json(self.rows.about.planned) if self.rows.about.planned else None

    @cached_property
    def planned_reps(self) -> dict[str, int]:
        """For a pilot, the reps that each cell of the full study is likely to get."""
        return planned_reps(self.planned, self._groups) if self.planned else {}

    @cached_property
    def full_selector(self) -> Selector:
        """The cells that checks are written for. A pilot may lack some."""
        return Selector(self.planned.cells.values()) if self.planned else self.selector

    def evidence(self, check: Check) -> Evidence:
        """A check is computed once, although `decide` may read it before the report does."""
        if id(check) not in self._known:  # The evidence keeps the check alive, so its id is not reused.
            self._known[id(check)] = self._computed(check) if check.is_computed else self._own.evidence(check)
        return self._known[id(check)]

    def describe(self, part: Part) -> str:
        """Such as 'n = 10, link = logit; maic'."""
        cell = self.rows.describe(part.cells[0]) if len(part.cells) == 1 else ""
        return "; ".join(filter(None, (cell, *part.series)))

    def _computed(self, check: Check) -> Evidence:
        cells, level = self.selector.union(check.where), self.rows.about.level
        if problem := next(self._mistakes(check), "" if cells else NO_CELL):
            nothing = Part(MISSING, 0, 0, int(self._registered[list(cells)].sum()), tuple(cells))
            return Evidence(check, [nothing], len(cells), level, problem)
        parts = [self._part(check, cell, series) for cell, series in self._selected(check)]
        hint = (
            "if its function uses only some reps, select them with `given`" if callable(check.value) else ""
        )
        if check.cells == "pooled":
            return Evidence(check, list(pool(parts)), len(cells), level, hint=hint, unpooled=parts)
        return Evidence(check, parts, len(cells), level, hint=hint)

    def _mistakes(self, check: Check) -> Iterator[str]:
        """Names are looked up as soon as they can be: declared ones at once, and others in the results."""
        rows = self.rows
        yield from self.full_selector.mistakes(check.where)
        methods = [name for name in rows.methods if name is not None]
        yield from option_mistakes(check, methods if self._groups or rows.about.methods else None)
        if self._groups is None:
            return
        estimands = [name for name in rows.estimands if name is not None]
        for name in named(check, "estimand") if self.full_selector.is_row_key("estimand") else ():
            if name not in estimands:
                yield f"names the estimand {name!r}, which no row has. {suggestion(name, estimands)}"
        yield from self.quantities.mistakes(check)

    def _selected(self, check: Check) -> list[tuple[int, Series]]:
        """Each cell, method and estimand that the check needs, whether or not it has results."""
        found: set[tuple[int, Series]] = set()
        for selection in alternatives(check.where):
            cells = self.selector.cells(selection)
            present = {cell: self._present(check, cell) for cell in cells}
            if check.cells == "pooled":  # An average over fewer cells would be another quantity.
                seen = set().union(*present.values())
                present = dict.fromkeys(cells, seen - {Series()} or seen)
            for cell, wanted in itertools.product(cells, self.wanted(check, selection)):
                matching = [series for series in present[cell] if matches(series, wanted)]
                found.update((cell, series) for series in matching or [wanted])
        return [(cell, series) for cell, _, series in sorted((c, str(s), s) for c, s in found)]

    def wanted(self, check: Check, selection: Mapping[str, Any]) -> list[Series]:
        """The methods and estimands that a selection asks for. None stands for whichever there are."""
        methods = levels_in(selection.get("method", self.rows.about.methods or None))
        estimands = levels_in(selection.get("estimand") if self.selector.is_row_key("estimand") else None)
        others = [method for method in methods if method is None or method != check.versus]
        return [Series(*pair) for pair in itertools.product(others, estimands)]

    def _present(self, check: Check, cell: int) -> set[Series]:
        having = self._groups_in[cell]
        if having and isinstance(check.value, str):
            relevant = self.quantities.relevant(check.value)
            having = {series: group for series, group in having.items() if relevant[group]}
        return {series for series in having if check.versus is None or series.method != check.versus}

    def _part(self, check: Check, cell: int, series: Series) -> Part:
        registered, group = int(self._registered[cell]), self._groups_in[cell].get(series)
        other = self._groups_in[cell].get(series._replace(method=check.versus))
        if group is None or (check.versus is not None and other is None):
            return Part(MISSING, 0, 0, registered, (cell,), series)
        keep, left_out = self.quantities.condition(check.given)
        if isinstance(check.value, str):
            (estimates, mcses, counts), tasks = self.quantities.summary(
                check.value, check.given, check.versus
            )
            value = Estimate(float(estimates[group]), float(mcses[group]), int(counts[group]))
            used = int(tasks[group])
        elif check.versus is None or other is None:
            value, used = self._functions.single(check.value, group, keep)
        else:
            value, used = self._functions.paired(check.value, group, other, keep)
        return Part(value, used, used + int(left_out[group]), registered, (cell,), series)


def matches(series: Series, wanted: Series) -> bool:
    """Whether a series has the names that are wanted, where None is any."""
    return all(name is None or name == own for own, name in zip(series, wanted, strict=True))


def pool(parts: list[Part]) -> Iterator[Part]:
    """For each method and estimand, the mean of its cells. They are independent, and count equally."""
    by_series: dict[Series, list[Part]] = defaultdict(list)
    for part in parts:
        by_series[part.series].append(part)
    for series, own in by_series.items():
        value = average([part.value for part in own])
        used, run, registered = map(sum, zip(*((p.used, p.run, p.registered) for p in own), strict=True))
        yield Part(value, used, run, registered, tuple(part.cells[0] for part in own), series)
