"""The outcome of running a sample of finished tasks again, and what it means."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

from itcq.study.values import Value

_SHOWN = 5


@dataclass(frozen=True)
class Difference:
    """A stored value that fresh runs of its task agree in not giving."""

    task_id: int
    method: str | None
    estimand: str | None
    metric: str
    stored: Value
    now: Value
    counts: bool  # Whether a performance measure or a check reads this metric.
    error: str | None = None  # What the fresh run raised, if that is why the value is missing.

    def __str__(self) -> str:
        place = ", ".join(filter(None, (f"task {self.task_id}", self.method, self.estimand)))
        now = f"it now fails with {self.error:.200}" if self.error else f"is now {self.now!r:.60}"
        return f"{place}: {self.metric} is stored as {self.stored!r:.60}, and {now}"


@dataclass(frozen=True)
class Replay:
    tasks: int
    differences: list[Difference] = field(default_factory=list)
    unseeded: list[str] = field(default_factory=list)  # The metrics in which fresh runs differ.
    versions: list[str] = field(default_factory=list)  # Each library that has changed, with both versions.

    @property
    def differing(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.counts]

    @property
    def is_irreproducible(self) -> bool:
        """Whether results differ, although the libraries are those that made them."""
        return bool(self.differing) and not self.versions

    @property
    def evidence(self) -> str:
        """A line for each of the first differences that count."""
        lines = [f"  {difference}" for difference in self.differing[:_SHOWN]]
        if len(self.differing) > _SHOWN:
            lines.append(f"  and more, in {', '.join(sorted({each.metric for each in self.differing}))}")
        return "\n".join(lines)

    def refusal(self, study: str) -> str | None:
        """Why no results may be added to the study, if that is so."""
        if not self.differing:
            return None
        tasks = len({difference.task_id for difference in self.differing})
        found = (
            f"{tasks} of {self.tasks} finished tasks gave other results when run again:\n{self.evidence}\n"
        )
        if self.versions:
            return (
                f"{found}They were made with other libraries ({'; '.join(self.versions)}). Put those "
                f"versions back, or redo every result with `itcq amend {study} --rerun --reason TEXT`."
            )
        return (
            f"The study is irreproducible. {found}A result may depend on something kept from an earlier "
            "task, such as a cached value (compute that in `per_cell`), or on a data file, environment "
            "variable or edited library that has changed. Undo such a change and run `itcq work`, or mend "
            f"the study and run `itcq amend {study} --reason TEXT`."
        )

    def notices(self) -> list[tuple[str, str]]:
        """A topic and a text for each finding that leaves the results standing."""
        found = []
        if self.unseeded:
            text = (
                f"Fresh runs of one task differ in {', '.join(self.unseeded)}. If that is a measurement, "
                "name it in `timings`. Otherwise it draws on a generator that itcq cannot seed, and cannot "
                "be replayed."
            )
            found.append(("Unseeded", text))
        if others := sorted({each.metric for each in self.differences if not each.counts}):
            text = (
                f"Fresh runs differ from what is stored in {', '.join(others)}, which no measure or check "
                "reads. If that is a measurement, name it in `timings`. Otherwise it depends on an earlier "
                "task, or on something that has changed."
            )
            found.append(("Not reproduced", text))
        return found

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored: dict[str, Any] = json.loads(text)
        stored["differences"] = [Difference(**each) for each in stored["differences"]]
        return cls(**stored)
