CREATE OR REPLACE VIEW progress AS
SELECT s.name AS study, c.tasks - c.done - c.failed - coalesce(r.running, 0) AS pending,
       coalesce(r.running, 0) AS running, c.done, c.failed
FROM itcq_study s
JOIN (SELECT study_id, sum(tasks) AS tasks, sum(done) AS done, sum(failed) AS failed
      FROM itcq_cell GROUP BY study_id) c ON c.study_id = s.id
LEFT JOIN (SELECT study_id, count(*) AS running
           FROM itcq_task WHERE state = 'running' AND rep > 0 GROUP BY study_id) r ON r.study_id = s.id;

CREATE OR REPLACE VIEW tasks AS
SELECT t.id, s.name AS study, c.cell, t.rep, t.id AS position,
       CASE WHEN t.state = 'waiting' THEN 'pending' ELSE t.state END AS state, t.attempts, t.error, t.warnings,
       t.worker_id AS worker, w.host, datetime(t.started_at, 'unixepoch') AS started_at,
       datetime(t.started_at + t.wall_seconds, 'unixepoch') AS finished_at,
       t.wall_seconds, t.cpu_seconds, t.load_average, v.code_hash
FROM itcq_task t
JOIN itcq_study s ON s.id = t.study_id
JOIN itcq_cell c ON c.id = t.cell_id
LEFT JOIN itcq_worker w ON w.id = t.worker_id
LEFT JOIN itcq_version v ON v.id = t.version_id
WHERE t.rep > 0;

CREATE VIEW per_cell AS
SELECT s.name AS study, c.cell, t.state, d.data, t.error, t.warnings, t.cpu_seconds
FROM itcq_cell c
JOIN itcq_task t ON t.id = -c.id
JOIN itcq_study s ON s.id = c.study_id
LEFT JOIN itcq_cell_data d ON d.cell_id = c.id;
