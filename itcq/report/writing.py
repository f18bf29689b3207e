"""Making a report and putting it, and its figures, where the user asked."""

import logging
import math
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from rich.console import Console

from itcq.analysis.analysis import Analysis, analyse, failure
from itcq.analysis.projection import TARGET_MCSE
from itcq.errors import CodeUnavailable, ItcqError
from itcq.output import save, show
from itcq.report.compose import Composer
from itcq.report.document import Block, Heading, Paragraph, Picture
from itcq.report.formats.json import render_json, strict, study_json
from itcq.report.formats.markdown import render_markdown
from itcq.report.formats.text import render_text
from itcq.report.opening import summary
from itcq.runtime.loading import load_registered
from itcq.runtime.protocol import Runtime
from itcq.store.database import Database
from itcq.store.stored_study import StoredStudy, read_study, store_findings
from itcq.store.studies import registration
from itcq.study.design import PILOT_SUFFIX
from itcq.study.spelling import suggestion

FORMATS = ("text", "json", "md", "html")
FIGURE_FORMATS = ("svg", "pdf", "png")

Images = dict[str, dict[str, bytes]]  # by the picture's name, then by format

log = logging.getLogger("itcq")


class RulesFailed(ItcqError):
    """The report was written, but lacks a finding, since the study's own rules raised."""


def write_report(
    db: Database,
    names: Sequence[str],
    *,
    format: str = "text",
    output: Path | None = None,
    figures: Path | None = None,
    figure_format: str = "svg",
    target_mcse: float | None = None,
    measures: Sequence[str] = (),
    loops: Sequence[str] = (),
) -> None:
    """Report on the named studies, to `output` or to stdout, and save each figure in the folder `figures`.

    Markdown's figures go in a folder beside `output` unless `figures` names another. `measures` chooses
    what is summed up and drawn, and `loops` the factors that figures nest outermost. Raises `RulesFailed`,
    after writing, if a study's `decide`, or a function in a claim, raised on final results.
    """
    if target_mcse is not None and not any(name.endswith(PILOT_SUFFIX) for name in names):
        raise ItcqError(
            "--target-mcse sizes a study from its pilot, and this report has no pilot. "
            "To make a study more precise, use `itcq extend --until-mcse`."
        )
    target_mcse = TARGET_MCSE if target_mcse is None else target_mcse
    _check_request(format, output, figure_format, target_mcse)
    _check_loops(db, names, loops)
    linked = "svg" if figure_format == "pdf" else figure_format  # Markdown cannot show a PDF.
    if format == "md" and output and not figures:
        figures = output.with_name(f"{output.stem}-figures")
    saved = {figure_format} if figures else set()
    if figures and format == "md":
        saved.add(linked)
    formats = saved | {"svg"} if format == "html" else saved
    on_screen = format == "text" and output is None and sys.stdout.isatty()

    composer = Composer(format, figures=bool(formats), loops=loops)
    examine = partial(analyse, figures=bool(formats), target_mcse=target_mcse, measures=measures)
    studies, broken = [], []
    verdicts: list[Block] = [Heading("Verdicts", 1)]
    blocks: list[Block] = []
    images: Images = {}
    for name in names:
        with _analysed(db, name, examine) as analysis:
            verdicts += [Heading(name, 3), *summary(analysis)]
            if format != "json" or formats:
                blocks += _drawn(composer.study(analysis), formats, images)
            if format == "json":
                studies.append(study_json(analysis))
        if analysis.status == "final":
            for part, error in analysis.rule_errors.items():
                lacks = "lacks a finding" if analysis.findings else "has no verdict"
                broken.append(f"{name} {lacks}: its `{part}` raised {error}")
    if not names:
        blocks = [*verdicts, Paragraph("The database holds no study.")]
    elif on_screen:  # The top has scrolled away by the time that the user looks.
        blocks += verdicts
    if len(names) > 1:
        blocks = verdicts + blocks

    if figures and images:
        figures.mkdir(parents=True, exist_ok=True)
        for name, files in images.items():
            for each in saved:
                save(figures / f"{name}.{each}", files[each])
        log.info("Saved the figures in %s.", figures)
    if format == "json":
        text = render_json(studies)
    elif format == "html":
        from itcq.report.formats.html import render_html

        text = render_html(blocks, {name: files["svg"] for name, files in images.items()})
    elif format == "md":
        folder = os.path.relpath(figures or ".", output.parent if output else ".")
        text = render_markdown(blocks, {name: f"{folder}/{name}.{linked}" for name in images})
    else:
        console = Console(file=sys.stdout)
        colour = output is None and bool(console.color_system) and not console.no_color
        text = render_text(blocks, width=min(max(console.width, 60), 120) if on_screen else 80, colour=colour)
    if output:
        save(output, text.encode())
    else:
        show(text, "xmlcharrefreplace" if format == "html" else "backslashreplace")
    if broken:
        raise RulesFailed("\n".join(broken))


def _check_request(format: str, output: Path | None, figure_format: str, target_mcse: float) -> None:
    for given, known in ((format, FORMATS), (figure_format, FIGURE_FORMATS)):
        if given not in known:
            raise ItcqError(f"There is no format {given!r}. Choose from: {', '.join(known)}.")
    if not 0 < target_mcse < math.inf:
        raise ItcqError(f"The target MCSE must be a positive number, not {target_mcse}.")
    if output and not output.parent.is_dir():
        raise ItcqError(f"Cannot write {output}: there is no folder {output.parent}.")


def _check_loops(db: Database, names: Sequence[str], loops: Sequence[str]) -> None:
    for name in names if loops else ():
        factors = db.read(partial(registration, name=name)).description.design.factors
        for loop in loops:
            if loop not in factors:
                raise ItcqError(
                    f"--loops has {loop!r}, which is no factor of {name}. {suggestion(loop, factors)}"
                )


@contextmanager
def _analysed(
    db: Database, name: str, examine: Callable[[StoredStudy, Runtime | str], Analysis]
) -> Iterator[Analysis]:
    """The study's code stays loaded inside the block, since its figures are drawn there."""
    record = read_study(db, name)
    with ExitStack() as stack:
        try:
            runtime = stack.enter_context(load_registered(record.registration.description))
        except CodeUnavailable as error:
            analysis = examine(record, str(error))
        else:
            analysis = examine(record, runtime)
        yield analysis
    if analysis.findings and not analysis.unavailable:
        findings = strict(analysis.to_store)
        if not findings.items() <= (record.findings or {}).items():
            store_findings(db, record.registration, findings)


def _drawn(blocks: Iterable[Block], formats: Collection[str], images: Images) -> Iterator[Block]:
    """The blocks, with each picture drawn into `images` or replaced by the reason why it was not."""
    for block in blocks:
        if isinstance(block, Picture):
            from itcq.report.figures.images import render

            try:
                images[block.name] = render(block.figure, formats)
            except (Exception, SystemExit) as error:
                text = f"{block.figure.id} could not be drawn: {failure(error)}"
                log.warning("Figure %r", text)
                block = Paragraph(text, block.label, "warning")
        yield block
