-- The time in seconds since 1970, by the database's clock.
CREATE VIEW itcq_clock AS SELECT (julianday('now') - 2440587.5) * 86400 AS now;
