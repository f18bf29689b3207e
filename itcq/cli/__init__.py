"""The commands: parse, call, print. Each imports what it needs, so that none pays for another."""

import gc
import logging
import os
import sys
from contextlib import suppress
from io import TextIOWrapper

if sys.platform == "win32":  # The modules below cannot even be imported there.
    sys.exit("itcq does not run on Windows itself. Use WSL: https://learn.microsoft.com/windows/wsl/install")

import typer

import itcq
from itcq.cli import amending, data, new, pack, replay, running, studies, table
from itcq.cli.process import hide_password
from itcq.errors import ItcqError
from itcq.terminal import inert

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(running.run, studies.init, running.work, running.status, data.report),
    *(table.table, data.sql, data.export, pack.pack),
    *(new.new, replay.replay, amending.retry, amending.amend, amending.extend, studies.drop, data.backup),
):
    app.command()(command)


def _version(asked: bool) -> None:
    if asked:
        print(f"itcq {itcq.__version__}")
        raise typer.Exit


@app.callback()
def _itcq(
    version: bool = typer.Option(
        False, "--version", callback=_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Run pre-registered simulation studies, from protocol to verdict.

    \b
    Example:
      itcq new mystudy && itcq run mystudy.py
    """


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Whichever stream is stderr now: the progress display puts its own in place.
        with suppress(OSError):
            print(inert(record.getMessage()), file=sys.stderr, flush=True)


def main() -> None:
    hide_password()
    gc.set_threshold(200_000)  # Rows come by the thousand, and none of them is garbage.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("itcq")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        try:
            app(prog_name="itcq")
        finally:
            gc.freeze()  # Spares the exit a last search through every library.
            sys.stdout.flush()
    except BrokenPipeError:
        os._exit(141)
    except (ItcqError, OSError) as error:
        log.error("itcq: %s", error)
        sys.exit(1)
