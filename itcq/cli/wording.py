"""Counts and times in words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from itcq.store.status import Status, StudyStatus


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if 0 < seconds < 9.95:
        return f"{max(seconds, 0.1):.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days or hours:
        return f"{days} d {hours} h" if days else f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def tally(study: "StudyStatus") -> str:
    parts = [f"{study.done:,}/{study.total:,} done"]
    if study.failed:
        parts.append(f"{study.failed:,} failed")
    if study.more_may_come:
        is_projected = study.expected_tasks > study.total
        parts.append(f"about {study.expected_tasks:,} expected" if is_projected else "more may come")
    if study.irreproducible:
        parts.append("irreproducible")
    return ", ".join(parts)


def summary(study: "StudyStatus") -> str:
    left = {"running": study.running, "pending": study.pending}
    return f"{study.name}: {tally(study)}" + "".join(f", {n:,} {state}" for state, n in left.items() if n)


def eta(status: "Status") -> str | None:
    """A stopping rule that has not been judged yet may add any number of reps."""
    if status.eta_seconds is None:
        return None
    may_grow = any(study.more_may_come and study.expected_tasks <= study.total for study in status.studies)
    return f"ETA {'at least ' if may_grow else ''}{duration(status.eta_seconds)}"
