"""Counts and times in words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from itcq.store.status import StudyStatus


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days or hours:
        return f"{days} d {hours} h" if days else f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def tally(study: "StudyStatus") -> str:
    return f"{study.done:,}/{study.total:,} done" + f", {study.failed:,} failed" * bool(study.failed)


def summary(study: "StudyStatus") -> str:
    left = {"running": study.running, "pending": study.pending}
    return f"{study.name}: {tally(study)}" + "".join(f", {n:,} {state}" for state, n in left.items() if n)
