"""Where a study's results came from."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from itcq import __version__
from itcq.report.document import Block, Column, Grid
from itcq.rounding import count, duration, listed, significant
from itcq.store.stored_study import StoredStudy


def provenance(record: StoredStudy) -> dict[str, Any]:
    """The facts, as JSON shows them."""
    description = record.registration.description
    load = record.results.drop_duplicates("task_id")["load_average"].astype(float).dropna()
    return {
        "seed": description.design.seed,
        "registered_at": record.versions[0].created_at,
        "design_hash": description.design_hash,
        "code_hash": record.versions[-1].code_hash,
        "files": record.versions[-1].files,
        "versions": [asdict(version) for version in record.versions],
        "environments": [asdict(environment) for environment in record.environments],
        "cpu_seconds": record.cpu_seconds,
        "wall_seconds": record.wall_seconds,
        "load_average": {"min": load.min(), "median": load.median(), "max": load.max()}
        if len(load)
        else None,
        "retried": record.retried,
        "replayed": record.replay.tasks if record.replay else 0,
        "locale": description.about.locale,
        "reported_with": __version__,
    }


def provenance_blocks(record: StoredStudy) -> Iterator[Block]:
    facts = provenance(record)
    rows = [
        ("Seed", str(facts["seed"])),
        (
            "Pilot made" if record.registration.description.pilot else "Registered",
            f"{facts['registered_at']:%Y-%m-%d %H:%M} UTC, with itcq {record.versions[0].itcq_version}",
        ),
        ("Design SHA-256", facts["design_hash"]),
        ("Code SHA-256", facts["code_hash"]),
        ("Time in tasks", f"{duration(facts['cpu_seconds'])} CPU, {duration(facts['wall_seconds'])} elapsed"),
    ]
    replayed = (
        f"{count(facts['replayed'], 'finished task')}, in a fresh process"
        if facts["replayed"]
        else "None yet"
    )
    rows.append(("Replayed", replayed))
    if facts["locale"]:
        rows.append(("R's locale", ", ".join(f"{name}={value}" for name, value in facts["locale"].items())))
    if load := facts["load_average"]:
        low, middle, high = map(significant, load.values())
        rows.append(("Load average", f"median {middle}, from {low} to {high}"))
    # Machines with the same software share a row: a cluster has hundreds.
    setups: dict[tuple[str, str], list[str]] = {}
    for each in record.environments:
        software = ", ".join(f"{name} {version}" for name, version in each.versions.items())
        setups.setdefault((each.processor, software), []).append(
            f"{each.host} ({count(each.workers, 'worker')})"
        )
    for (processor, software), hosts in setups.items():
        rows += [("Hosts", listed(hosts, 20, ", ")), ("Processor", processor), ("Software", software)]
    rows.append(("Reported with", f"itcq {__version__}"))
    items, values = zip(*rows, strict=True)
    yield Grid([Column("Item", items, key=True), Column("Value", values)])
    files = facts["files"]
    digests = [digest[:16] for digest in files.values()]
    yield Grid([Column("File", list(files), key=True), Column("SHA-256 begins", digests)])
