"""What each part of a Python study can reach."""

import hashlib
from dataclasses import replace
from pathlib import Path

from itcq.runtime.python.rules import decision_rules
from itcq.study.code import Code
from itcq.study.description import Fingerprints
from itcq.study.study import Study


def fingerprints(study: Study, code: Code, path: Path, *, pilot: bool) -> Fingerprints:
    """Every part is taken to reach all the code."""
    return Fingerprints(
        per_cell=code.hash if study.per_cell else None,
        task=code.hash,
        methods=dict.fromkeys(study.methods, code.hash),
        cells=["" for _ in study.design(pilot=pilot).cells],
        rules=hashlib.sha256(repr(sorted(decision_rules(code))).encode()).hexdigest(),
        rule_words=[],
    )


def unchanged_since(old: Code, study: Study, code: Code, path: Path, *, pilot: bool) -> Fingerprints:
    now = fingerprints(study, code, path, pilot=pilot)
    if decision_rules(old) != decision_rules(code):
        now = replace(now, rules="")
    return now if old.hash == code.hash else replace(now, task="", methods=dict.fromkeys(now.methods, ""))
