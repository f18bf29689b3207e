"""Every SQL statement and transaction."""

from itcq.store.database import Database as Database
