CREATE VIEW progress AS
SELECT s.name AS study, c.tasks - c.done - c.failed - coalesce(r.running, 0) AS pending,
       coalesce(r.running, 0) AS running, c.done, c.failed
FROM itcq_study s
JOIN (SELECT study_id, sum(tasks) AS tasks, sum(done) AS done, sum(failed) AS failed
      FROM itcq_cell GROUP BY study_id) c ON c.study_id = s.id
LEFT JOIN (SELECT study_id, count(*) AS running
           FROM itcq_task WHERE state = 'running' GROUP BY study_id) r ON r.study_id = s.id;

CREATE VIEW tasks AS
SELECT t.id, s.name AS study, c.cell, t.rep, t.id AS position, t.state, t.attempts, t.error, t.warnings,
       t.worker_id AS worker, w.host, datetime(t.started_at, 'unixepoch') AS started_at,
       datetime(t.started_at + t.wall_seconds, 'unixepoch') AS finished_at,
       t.wall_seconds, t.cpu_seconds, t.load_average, v.code_hash
FROM itcq_task t
JOIN itcq_study s ON s.id = t.study_id
JOIN itcq_cell c ON c.id = t.cell_id
LEFT JOIN itcq_worker w ON w.id = t.worker_id
LEFT JOIN itcq_version v ON v.id = t.version_id;

-- SQL cannot see the lock that proves a worker alive, so one that has been quiet for 10 s is 'silent'.
CREATE VIEW workers AS
SELECT w.id, w.host, w.pid,
       CASE WHEN w.state = 'alive' AND now - w.heartbeat_at > 10 THEN 'silent' ELSE w.state END AS state,
       w.task_id, s.name AS study, w.load_average, datetime(w.started_at, 'unixepoch') AS started_at,
       datetime(w.heartbeat_at, 'unixepoch') AS heartbeat_at, w.processor
FROM itcq_worker w
CROSS JOIN itcq_clock
LEFT JOIN itcq_task t ON t.id = w.task_id
LEFT JOIN itcq_study s ON s.id = t.study_id;

CREATE VIEW failures AS
SELECT f.task_id, s.name AS study, c.cell, t.rep, f.method, f.attempt, f.kind, f.error, f.traceback,
       t.state AS task_state, f.worker_id AS worker, datetime(f.failed_at, 'unixepoch') AS failed_at,
       v.code_hash
FROM itcq_failure f
JOIN itcq_study s ON s.id = f.study_id
JOIN itcq_version v ON v.id = f.version_id
LEFT JOIN itcq_task t ON t.id = f.task_id
LEFT JOIN itcq_cell c ON c.id = t.cell_id;

CREATE VIEW versions AS
SELECT s.name AS study, row_number() OVER (PARTITION BY s.id ORDER BY v.id) AS version,
       datetime(v.created_at, 'unixepoch') AS created_at, v.reason, v.rerun, v.rules_changed,
       v.tasks_done, v.changes, v.code_hash
FROM itcq_version v
JOIN itcq_study s ON s.id = v.study_id;
