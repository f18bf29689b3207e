-- A released migration never changes. Tables named itcq_* are private; the views are the interface.
-- Each study also gets two wide tables and two views over them: see itcq/store/wide.py.
-- Times are seconds since 1970.

CREATE TABLE itcq_meta (
    schema_version INTEGER NOT NULL,
    last_id INTEGER NOT NULL  -- of studies and versions, which workers remember and so are never reused
);

INSERT INTO itcq_meta VALUES (0, 0);

CREATE TABLE itcq_study (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    pilot INTEGER NOT NULL,
    source TEXT NOT NULL,  -- a built-in name, or a path relative to the database
    version_id INTEGER NOT NULL,
    last_task_id INTEGER NOT NULL DEFAULT 0,  -- so that no id of a withdrawn task is given again
    blocked TEXT,  -- why the last worker that tried could not run it
    findings TEXT  -- JSON, from the last report that had the code
);

-- The registration and each amendment.
CREATE TABLE itcq_version (
    id INTEGER PRIMARY KEY,
    study_id INTEGER NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    code_hash TEXT NOT NULL,
    design_hash TEXT NOT NULL,
    itcq_version TEXT NOT NULL,
    reason TEXT,
    rerun INTEGER NOT NULL,
    rules_changed INTEGER NOT NULL,
    tasks_done INTEGER NOT NULL,
    changes TEXT NOT NULL,
    about TEXT NOT NULL,
    design TEXT NOT NULL
);

-- A record of the code. It is never run.
CREATE TABLE itcq_file (
    version_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    hash TEXT NOT NULL,
    content TEXT,
    PRIMARY KEY (version_id, name)
);

-- The counts move in the same transaction as the tasks, so progress never scans those.
CREATE TABLE itcq_cell (
    id INTEGER PRIMARY KEY,
    study_id INTEGER NOT NULL,
    cell TEXT NOT NULL,
    tasks INTEGER NOT NULL DEFAULT 0,
    done INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    cpu_seconds DOUBLE PRECISION NOT NULL DEFAULT 0,
    wall_seconds DOUBLE PRECISION NOT NULL DEFAULT 0
);

CREATE INDEX itcq_cell_study ON itcq_cell (study_id);

-- Ids are given in the shuffled order, so a claim touches neighbouring rows.
CREATE TABLE itcq_task (
    id INTEGER PRIMARY KEY,
    study_id INTEGER NOT NULL,
    cell_id INTEGER NOT NULL,
    rep INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending',
    attempts INTEGER NOT NULL DEFAULT 0,
    crashes INTEGER NOT NULL DEFAULT 0,  -- crashes, timeouts and memory overruns since it was queued
    worker_id INTEGER,
    version_id INTEGER,
    started_at DOUBLE PRECISION,
    wall_seconds DOUBLE PRECISION,
    cpu_seconds DOUBLE PRECISION,
    load_average DOUBLE PRECISION,
    error TEXT,
    warnings TEXT
);

CREATE INDEX itcq_task_pending ON itcq_task (study_id, id) WHERE state = 'pending';
CREATE INDEX itcq_task_running ON itcq_task (worker_id) WHERE state = 'running';
CREATE INDEX itcq_task_warned ON itcq_task (study_id) WHERE warnings IS NOT NULL;

CREATE TABLE itcq_worker (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL,  -- names the lock file that its process holds while it lives
    supervisor_host TEXT NOT NULL,
    host TEXT NOT NULL,  -- where its tasks run, which differs under Dask
    pid INTEGER NOT NULL,
    processor TEXT NOT NULL,
    state TEXT NOT NULL,  -- alive, stopped or dead
    started_at DOUBLE PRECISION NOT NULL,
    heartbeat_at DOUBLE PRECISION NOT NULL,
    load_average DOUBLE PRECISION,
    task_id INTEGER
);

CREATE INDEX itcq_worker_alive ON itcq_worker (id) WHERE state = 'alive';

-- The versions of Python, libraries and tools with which a worker ran a study, as JSON.
CREATE TABLE itcq_environment (
    study_id INTEGER NOT NULL,
    worker_id INTEGER NOT NULL,
    versions TEXT NOT NULL,
    PRIMARY KEY (study_id, worker_id)
);

-- Every failed attempt and method, kept through retries.
CREATE TABLE itcq_failure (
    study_id INTEGER NOT NULL,
    task_id INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    worker_id INTEGER NOT NULL,
    version_id INTEGER NOT NULL,
    failed_at DOUBLE PRECISION NOT NULL,
    method TEXT,
    kind TEXT NOT NULL,  -- error, crash, timeout or memory
    error TEXT NOT NULL,
    traceback TEXT
);

CREATE INDEX itcq_failure_time ON itcq_failure (failed_at);

-- Column c<number> of a wide table holds the values of one name that are of one kind.
CREATE TABLE itcq_column (
    study_id INTEGER NOT NULL,
    role TEXT NOT NULL,  -- factors or metrics
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,  -- bool, int, float, str or NoneType
    retired INTEGER NOT NULL,  -- whether only superseded results use it
    PRIMARY KEY (study_id, role, number)
);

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
