"""A study's findings: its claims, and then what its `decide` returns."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from itcq.analysis.checks.evaluator import Evaluator
from itcq.analysis.checks.judge import Judge
from itcq.analysis.verdicts import JudgedFinding
from itcq.runtime.protocol import Runtime
from itcq.study.claims import holds_function, restore_claim
from itcq.study.findings import reader

if TYPE_CHECKING:
    from itcq.analysis.analysis import Analysis


def judge_with_code(analysis: Analysis, runtime: Runtime, evaluator: Evaluator) -> None:
    judge = Judge(evaluator)
    for claim in runtime.study.claims:
        finding = JudgedFinding.undetermined(claim, "a function in its checks raised an error")
        with analysis.attempt(f"claim {claim.id}"):
            finding = judge.claim(claim)
        analysis.findings.append(finding)
    with analysis.attempt("decide"), reading(evaluator):
        analysis.findings += list(map(judge.finding, runtime.decide(evaluator.results, analysis.measures)))


def judge_without_code(analysis: Analysis, evaluator: Evaluator) -> None:
    """A claim that holds no function needs no code. For the rest there is what the last report stored."""
    stored = [JudgedFinding.from_json(each) for each in (analysis.record.findings or {}).get("findings", [])]
    claims = analysis.about.claims
    # A report stores its claims first, and an amendment clears what was stored.
    for number, described in enumerate(claims):
        claim = restore_claim(described)
        if not holds_function(described):
            analysis.findings.append(Judge(evaluator).claim(claim))
        elif stored:
            analysis.findings.append(stored[number])
            analysis.recalled.append(stored[number])
        else:
            analysis.findings.append(JudgedFinding.undetermined(claim, "its checks need the study's code"))
    analysis.findings += stored[len(claims) :]
    analysis.recalled += stored[len(claims) :]


@contextmanager
def reading(evaluator: Evaluator) -> Iterator[None]:
    """Inside the block, the study's code can read the result of a check that says what to compute."""
    token = reader.set(lambda check: evaluator.evidence(check).reading)
    try:
        yield
    finally:
        reader.reset(token)
