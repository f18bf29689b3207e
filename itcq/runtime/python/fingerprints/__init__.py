"""What each part of a Python study can reach, as digests. docs/fingerprints.md has the rules."""

import hashlib
import math
from dataclasses import replace

from itcq.runtime.python.fingerprints.effects import Effects
from itcq.runtime.python.fingerprints.graph import Node, Walk
from itcq.runtime.python.fingerprints.program import Program
from itcq.runtime.python.fingerprints.stored_text import changed_parts
from itcq.runtime.python.fingerprints.values import Values
from itcq.runtime.python.loading import Loaded
from itcq.study.cells import Cell
from itcq.study.code import Code
from itcq.study.compare import Comparison
from itcq.study.description import Fingerprints


def fingerprints(loaded: Loaded, *, pilot: bool) -> Fingerprints:
    study, generators, program = loaded.study, loaded.generators, Program(loaded)
    values = Values(program)
    cells = study.design(pilot=pilot).cells.values()
    data = {path: program.file(path) for path in sorted(loaded.data)}
    levels = {value for cell in cells for value in cell.values() if isinstance(value, str)}

    start = Walk(values.node, program.named_in, texts=frozenset(levels)).then(
        Node("shared", [*data.values(), *Effects(program).nodes()]),
        study.prepare,
        getattr(study.run, "prepare", None),
    )
    per_cell = start.reseeding(generators).then(study.per_cell)
    if isinstance(study.run, Comparison):
        task = per_cell.then("generate", study.run.generate)
        methods = {name: task.then(method).digest for name, method in study.run.methods.items()}
    else:
        task, methods = per_cell.then("run", study.run), {}

    measures = [check.value for claim in study.claims for check in claim.checks if callable(check.value)]
    rules = Walk(values.node, program.named_in).then(study.decide, *measures)
    named_files = [file for path, file in data.items() if any(path.name in text for text in rules.texts)]
    return Fingerprints(
        per_cell=per_cell.digest if study.per_cell else None,
        task=task.digest,
        methods=methods,
        cells=[_types_digest(cell) for cell in cells],
        rules=rules.then(*named_files).digest,
        rule_words=sorted(rules.words),
    )


def unchanged_since(old: Code, loaded: Loaded, *, pilot: bool) -> Fingerprints:
    """The fingerprints, with "" for each part that is not surely the same as in the old text."""
    now = fingerprints(loaded, pilot=pilot)
    changed = changed_parts(old, loaded.code, loaded.path.name, list(now.methods))
    return replace(
        now,
        per_cell=now.per_cell and "",  # itcq 0.1.0 had no such step.
        task="" if changed.task else now.task,
        methods={name: "" if name in changed.methods else digest for name, digest in now.methods.items()},
        cells=["" if changed.cell_types else digest for digest in now.cells],
        rules="" if changed.rules else now.rules,
    )


def _types_digest(cell: Cell) -> str:
    """Of what a task can see in a cell and its key leaves out: order, types, and the sign of a zero."""
    kinds = [
        (name, type(value).__name__, value == 0 and math.copysign(1, value) < 0)
        for name, value in cell.items()
    ]
    return hashlib.sha256(ascii(kinds).encode()).hexdigest()[:8]
