"""What the report shows when a function of a study in R stops."""

from itcq.runtime.loading import describe
from itcq.store import registry


def test_the_message_is_shown_once(bench, rscript):
    file = bench.folder / "study.R"
    file.write_text(
        'study <- list(name = "s", seed = 1, repeats = 2, cells = data.frame(n = 1),\n'
        '  run = function(cell) list(x = 1), decide = function(results) stop("no verdict today"),\n'
        '  tables = function(results) stop("no table today"))\n'
    )
    description = describe(str(file), pilot=False)
    bench.db.write(lambda tx: registry.register(tx, [description]))
    words = bench.work(1).words()
    assert (words.count("no verdict today"), words.count("no table today")) == (1, 1)
