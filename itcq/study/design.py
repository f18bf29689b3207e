"""A design: the seed, and the reps of each cell."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from itcq.study.cells import Cell, cell_key

_SHOWN = 10  # differences of one kind


@dataclass(frozen=True)
class Design:
    """`cells` and `repeats` are both keyed by `cell_key`, in the order that the study lists them."""

    seed: int
    cells: Mapping[str, Cell]
    repeats: Mapping[str, int]

    @cached_property
    def factors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for cell in self.cells.values() for name in cell))

    @property
    def tasks(self) -> int:
        return sum(self.repeats.values())

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256(json.dumps([self.seed, sorted(self.repeats.items())]).encode()).hexdigest()

    def to_json(self) -> str:
        cells = ",".join(f'{{"cell":{key},"repeats":{n}}}' for key, n in self.repeats.items())
        return f'{{"seed":{self.seed},"cells":[{cells}]}}'

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        entries = {cell_key(entry["cell"]): entry for entry in stored["cells"]}
        return cls(
            stored["seed"],
            {key: entry["cell"] for key, entry in entries.items()},
            {key: entry["repeats"] for key, entry in entries.items()},
        )

    def changes_from(self, old: "Design") -> Iterator[str]:
        """Lines that say how this design differs from `old`."""
        if self.seed != old.seed:
            yield f"seed: {old.seed} -> {self.seed}"
        new, was = self.repeats, old.repeats
        for lines in (
            [f"cell added: {key}" for key in new if key not in was],
            [f"cell removed: {key}" for key in was if key not in new],
            [f"repeats: {was[key]} -> {n} in {key}" for key, n in new.items() if was.get(key, n) != n],
        ):
            yield from lines[:_SHOWN]
            if len(lines) > _SHOWN:
                yield f"... and {len(lines) - _SHOWN:,} more"
