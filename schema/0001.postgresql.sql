-- The time in seconds since 1970, by the server's clock.
CREATE VIEW itcq_clock AS SELECT CAST(extract(epoch FROM clock_timestamp()) AS DOUBLE PRECISION) AS now;

-- SQLite's datetime(seconds, 'unixepoch'), so that both databases share their views.
CREATE FUNCTION datetime(DOUBLE PRECISION, TEXT) RETURNS TIMESTAMPTZ
LANGUAGE SQL IMMUTABLE AS 'SELECT to_timestamp(floor($1))';

-- A claim steps over the index entries of ended tasks until a vacuum removes them. By default that waits
-- for a share of the table, so claims would slow down with the size of the study.
ALTER TABLE itcq_task SET (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 200000, vacuum_index_cleanup = on
);
