-- The time in seconds since 1970, by the server's clock.
CREATE VIEW itcq_clock AS SELECT CAST(extract(epoch FROM clock_timestamp()) AS DOUBLE PRECISION) AS now;

-- SQLite's datetime(seconds, 'unixepoch'), so that both databases share their views.
CREATE FUNCTION datetime(DOUBLE PRECISION, TEXT) RETURNS TIMESTAMPTZ
LANGUAGE SQL IMMUTABLE AS 'SELECT to_timestamp(floor($1))';
