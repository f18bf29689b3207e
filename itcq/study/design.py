"""A design: the seed, and the reps of each cell."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Self

from itcq.study.cells import Cell, cell_key
from itcq.study.until import Extension, Until, rules_by_cell

PILOT_SUFFIX = "-pilot"  # A study's pilot is registered under its name with this added.

_SHOWN = 10  # The most differences of one kind that are listed.


@dataclass(frozen=True)
class Design:
    """Each mapping is keyed by `cell_key`, in the order that the study lists its cells.

    For a cell that has a rule in `until`, `repeats` has the reps of its first wave.
    """

    seed: int
    cells: Mapping[str, Cell]
    repeats: Mapping[str, int]
    until: Mapping[str, Until] = field(default_factory=dict)

    @cached_property
    def factors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for cell in self.cells.values() for name in cell))

    @property
    def tasks(self) -> int:
        return sum(self.repeats.values())

    @property
    def most_tasks(self) -> int:
        """The tasks that there would be if no stopping rule were ever met."""
        return self.tasks + sum(rule.most - rule.least for rule in self.until.values())

    def rules(self, extensions: Sequence[Extension] = ()) -> dict[str, list[int | Until]]:
        """Each cell's own rule for its reps, followed by those of the extensions that cover it."""
        return rules_by_cell(
            self.cells, (self.until.get(key, n) for key, n in self.repeats.items()), extensions
        )

    @cached_property
    def hash(self) -> str:
        parts = [self.seed, sorted(self.repeats.items())]
        if self.until:
            parts.append(sorted((key, vars(rule)) for key, rule in self.until.items()))
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def to_json(self) -> str:
        as_json = cache(lambda rule: f',"until":{json.dumps(vars(rule))}' if rule else "")
        cells = ",".join(
            f'{{"cell":{key},"repeats":{n}{as_json(self.until.get(key))}}}' for key, n in self.repeats.items()
        )
        return f'{{"seed":{self.seed},"cells":[{cells}]}}'

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        cells, repeats, until = {}, {}, {}
        for entry in stored["cells"]:
            cell = {name: tuple(v) if type(v) is list else v for name, v in entry["cell"].items()}
            cells[key := cell_key(cell)], repeats[key] = cell, entry["repeats"]
            if "until" in entry:
                until[key] = Until(**entry["until"])
        return cls(stored["seed"], cells, repeats, until)

    def changes_from(self, old: "Design") -> Iterator[str]:
        """Lines that say how this design differs from `old`."""
        if self.seed != old.seed:
            yield f"seed: {old.seed} -> {self.seed}"
        new, was = self._reps_in_words(), old._reps_in_words()
        for lines in (
            [f"cell added: {key}" for key in new if key not in was],
            [f"cell removed: {key}" for key in was if key not in new],
            [f"repeats: {was[key]} -> {n} in {key}" for key, n in new.items() if was.get(key, n) != n],
        ):
            yield from lines[:_SHOWN]
            if len(lines) > _SHOWN:
                yield f"... and {len(lines) - _SHOWN:,} more"

    def _reps_in_words(self) -> dict[str, str]:
        return {
            k: f"{n}, then {self.until[k]}" if k in self.until else str(n) for k, n in self.repeats.items()
        }
