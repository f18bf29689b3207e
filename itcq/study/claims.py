"""Findings as data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from itcq.study.findings import Check

if TYPE_CHECKING:
    from itcq.study.study import Study


@dataclass(frozen=True)
class Claim:
    id: str
    text: str
    checks: Sequence[Check]
    control: bool = False


def validate_claims(study: "Study") -> None:
    """Refuse a claim that the study's declarations show to be misspelt."""


def describe_claims(claims: Sequence[Claim]) -> list[dict[str, Any]]:
    """The claims as plain data, which is what the database keeps."""
    return []


def claim_changes(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> Iterator[str]:
    """Lines that show each changed claim, before and after."""
    yield from ()


def claimed_metrics(described: list[dict[str, Any]]) -> set[str]:
    """The metrics that these claims name."""
    return set()
