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
