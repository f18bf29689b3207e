"""Commands that run tasks and watch them."""

import math
import re
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import typer

from itcq.cli import data
from itcq.cli.common import DEFAULT_DB, Db, log, opened, study_names
from itcq.cli.process import allow_open_files, usable_cores
from itcq.cli.studies import PilotFlag, Sources, initialise
from itcq.cli.wording import count, summary
from itcq.errors import ItcqError

if TYPE_CHECKING:
    from itcq.daemon.supervisor import Bounds, RunnerSource
    from itcq.store import Database
    from itcq.store.studies import StudyKey

_BLOCKED = 3  # exit status
_MOST_WORKERS = 1024


def _workers(text: str) -> int:
    if text != "auto" and not (text.isdecimal() and 1 <= int(text) <= _MOST_WORKERS):
        raise typer.BadParameter(f"give a number from 1 to {_MOST_WORKERS}, or auto.", param_hint="-j")
    return usable_cores() if text == "auto" else int(text)


def _seconds(text: str | None, option: str) -> float:
    if text is None:
        return math.inf
    written = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([smhd]?)", text)
    if not written:
        raise typer.BadParameter("give seconds, or a time such as 90s, 30m or 8h.", param_hint=option)
    return float(written[1]) * {"m": 60, "h": 3600, "d": 86400}.get(written[2], 1)


Jobs = Annotated[str, typer.Option("--jobs", "-j", metavar="N|auto", help="Workers; auto is one a core.")]


def work(
    jobs: Jobs = "1",
    study: Annotated[list[str] | None, typer.Option(help="Only this study. May be repeated.")] = None,
    max_tasks: Annotated[int | None, typer.Option(min=0, help="Stop after this many tasks.")] = None,
    max_time: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Stop after 90s, 30m, 8h..., handing back tasks in hand."),
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Stay, and wait for more tasks.")] = False,
    dask: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on a Dask cluster: its address or scheduler file."),
    ] = None,
    lease: Annotated[
        float,
        typer.Option(envvar="ITCQ_LEASE", min=2, help="Seconds of silence before a worker is given up."),
    ] = 60,
    db: Db = DEFAULT_DB,
) -> None:
    """Run tasks until none is left.

    Start as many as you like, in any terminals, and stop them in any way. The exit status is 3 if a
    study is blocked.

    \b
    Example:
      itcq work -j auto
    """
    workers, seconds = _workers(jobs), _seconds(max_time, "--max-time")
    if dask and jobs != "1":
        raise typer.BadParameter("with --dask, each thread of the cluster is a worker.", param_hint="-j")
    from itcq.daemon.supervisor import Bounds, local_runners

    with opened(db) as database, ExitStack() as stack:
        names = study_names(database, study) if study else []
        bounds = Bounds(studies=names, max_tasks=max_tasks, max_time=seconds, wait=wait, lease=lease)
        new_runners = _cluster(dask, lease, stack) if dask else local_runners(workers)
        status = _work(database, new_runners, bounds)
    raise typer.Exit(status)


def _cluster(address: str, lease: float, stack: ExitStack) -> "RunnerSource":
    try:
        from itcq.daemon.dask import Cluster
    except ImportError:
        raise ItcqError("--dask needs an extra. In itcq's folder: pip install '.[dask]'") from None
    return stack.enter_context(closing(Cluster(address, lease)))


def _work(db: "Database", new_runners: "RunnerSource", bounds: "Bounds") -> int:
    """Returns the exit status."""
    from itcq.cli.progress import showing_progress
    from itcq.daemon.supervisor import Supervisor
    from itcq.registration.refreshing import take_up_edits
    from itcq.store.status import read_status

    allow_open_files()
    take_up_edits(db, bounds.studies)

    def judge_wave(study: "StudyKey") -> None:
        from itcq.analysis import stopping  # It needs pandas, which most runs can do without.

        stopping.judge_wave(db, study)

    with showing_progress(db, bounds.studies) as tick:
        ending = Supervisor(db, new_runners, bounds, tick, judge_wave).run()
    if ending.signal:
        log.info("Stopped. Finished work is saved; `itcq work` carries on.")
        return 128 + ending.signal
    studies = db.read(read_status).of(bounds.studies).studies
    for study in studies:
        log.info("%s%s", summary(study), " (blocked)" if study.name in ending.blocked else "")
    if failed := sum(study.failed for study in studies):
        log.info('%s failed. See why: itcq sql "SELECT task_id, error FROM failures"', count(failed, "task"))
    return _BLOCKED if ending.blocked else 0


def run(
    studies: Sources = None,
    pilot: PilotFlag = False,
    jobs: Jobs = "auto",
    format: data.FormatOption = None,
    output: data.Output = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Register, work and report, in one go.

    \b
    Example:
      itcq run --pilot
    """
    workers = _workers(jobs)
    data.check_report_request(format, output)
    from itcq.daemon.supervisor import Bounds, local_runners

    names = initialise(db, studies or [], pilot=pilot)
    with opened(db) as database:
        status = _work(database, local_runners(workers), Bounds(studies=names))
    if status in (0, _BLOCKED):
        data.report(names, format=format, output=output, db=db)
    raise typer.Exit(status)


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Keep showing it, until all is done.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="As JSON; with --watch, a line a second.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Show progress, workers, load and failures.

    \b
    Example:
      itcq status --watch
    """
    from itcq.cli.progress import show_status

    with opened(db) as database:
        show_status(database, watch=watch, as_json=as_json)
