"""The most that itcq accepts. docs/guarantees.md lists the same figures."""

TASKS = 100_000_000  # in one database
CELLS = 1_000_000  # in one study
FACTORS = 100
METRICS = 800  # in one study; a PostgreSQL row of doubles must fit in a page
ROWS = 10_000  # from one task
TEXT = 1_000_000  # characters in one row or cell
METHOD_NAME = 500  # characters; PostgreSQL limits the size of an index entry
CELL_BYTES = 16 * 2**20  # from `per_cell`, for one cell
NAME_BYTES = 63  # PostgreSQL cuts longer column names
