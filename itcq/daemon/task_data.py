"""One task's data, generated again: `python -m itcq.daemon.task_data FOLDER`.

That needs the study's folder, its seeds and its modules, so it is done in a process of its own, which
leaves the caller's as it was. The request and the answer pass as files in a private folder.
"""

import math
import pickle
import subprocess
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

import cloudpickle

from itcq.daemon.environment import task_environment
from itcq.daemon.replay import prepared, with_step
from itcq.errors import ItcqError
from itcq.runtime.executor import Executor
from itcq.runtime.protocol import Runtime
from itcq.runtime.python.data_hash import data_hash
from itcq.runtime.python.importing import own_modules
from itcq.store.samples import StoredTask
from itcq.study import cell_data
from itcq.study.cells import FrozenCell
from itcq.study.compare import Comparison
from itcq.study.description import Description
from itcq.study.parts import UNHASHABLE, CellData, Task
from itcq.study.rows import Failure
from itcq.study.seeds import task_rng


class _Answer(NamedTuple):
    data: Any = None
    data_hash: int | None = None
    error: str | None = None


def regenerate(study: Description, task: StoredTask, steps: Mapping[str, CellData]) -> Any:
    """The task's data. `steps` has what `per_cell` stored for its cell."""
    with TemporaryDirectory(prefix="itcq-") as folder:
        Path(folder, "request").write_bytes(pickle.dumps((study, task, steps)))
        command = [sys.executable, "-P", "-m", __name__, folder]
        ran = subprocess.run(
            command, env=task_environment(), stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        if not Path(folder, "answer").exists():
            said = ran.stderr.decode(errors="replace")[-2000:]
            raise ItcqError(f"The process that generated the data died (status {ran.returncode}). {said}")
        answer = _Answer(*pickle.loads(Path(folder, "answer").read_bytes()))
    if answer.error:
        raise ItcqError(answer.error)
    if task.data_hash not in (None, UNHASHABLE, answer.data_hash):
        warnings.warn(
            f"These are not exactly the data that task {task.id} was run on. `generate` may draw numbers "
            "that itcq does not seed, or this machine's libraries may differ.",
            stacklevel=3,
        )
    return answer.data


def _answer(study: Description, task: StoredTask, steps: Mapping[str, CellData], folder: Path) -> bytes:
    with prepared(study) as runtime:
        if not runtime.study.methods:
            raise ItcqError(
                f"{study.name} has no `generate`, so its data exist only inside its `run`. "
                f"`itcq replay {task.id} --pdb` stops there, in a Python study."
            )
        steps = with_step(runtime, task, steps)
        if failed := next((step.error for step in steps.values() if step.error), None):
            raise ItcqError(f"Task {task.id} has no data, since its cell's `per_cell` raised {failed}")
        if study.source.lower().endswith(".r"):
            answer = _in_r(runtime, task, steps, folder)
        else:
            answer = _in_python(runtime, study, task, steps)
        for module in own_modules().values():  # The caller has none of the study's classes.
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(tuple(answer)))
        except Exception as error:
            raise ItcqError(f"The data cannot pass between processes: {Failure.of(error)}") from None


def _in_python(
    runtime: Runtime, study: Description, task: StoredTask, steps: Mapping[str, CellData]
) -> _Answer:
    design, comparison = runtime.study.design(pilot=study.pilot), runtime.study.run
    assert isinstance(comparison, Comparison)
    step = steps.get(task.cell)
    cell = FrozenCell(
        {**design.cells[task.cell], **(cell_data.decode(step.text) if step and step.text else {})}
    )
    try:
        data = comparison.generate(cell, task_rng(design.seed, task.cell, task.rep, pilot=study.pilot))
    except (Exception, SystemExit) as error:
        raise ItcqError(f"Task {task.id} has no data, since `generate` raised {Failure.of(error)}") from None
    return _Answer(data, data_hash(data))


def _in_r(runtime: Runtime, task: StoredTask, steps: Mapping[str, CellData], folder: Path) -> _Answer:
    from itcq.runtime.r.rds import read_value

    # With no method left to run, a task only generates its data, and tells their hash or its error.
    executor = Executor(runtime)
    executor.add_cell_data(steps)
    generated, *_ = executor.run([Task(task.cell, task.rep, skipped=runtime.study.methods)], math.inf)
    if generated.results:
        raise ItcqError(f"Task {task.id} has no data, since `generate` raised {generated.results[0].error}")
    saved, texts = folder / "task.rds", {key: step.text for key, step in steps.items() if step.text}
    cast(Any, runtime).save_task(Task(task.cell, task.rep), texts, [], saved)
    as_version_2 = "f <- commandArgs(TRUE); saveRDS(readRDS(f)$data, f, version = 2, compress = FALSE)"
    subprocess.run(["Rscript", "--vanilla", "-e", as_version_2, saved], check=True)
    try:
        return _Answer(read_value(saved.read_bytes()), generated.data_hash)
    except ValueError:
        raise ItcqError(
            "The data hold something that only R has, such as a function or a formula. "
            f"`itcq replay {task.id} --save rep.rds` saves them for R."
        ) from None


def main(folder: Path) -> None:
    study, task, steps = pickle.loads((folder / "request").read_bytes())
    try:
        answer = _answer(study, task, steps, folder)
    except ItcqError as error:
        answer = pickle.dumps(tuple(_Answer(error=str(error))))
    (folder / "answer").write_bytes(answer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
