-- A database of schema 1, as the sqlite3 shell dumps it.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE itcq_meta (
    schema_version INTEGER NOT NULL,
    last_id INTEGER NOT NULL  -- of studies and versions, which workers remember and so are never reused
);
INSERT INTO itcq_meta VALUES(1,3);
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
INSERT INTO itcq_study VALUES(1,'released',0,'released.py',3,6,NULL,'{"findings": [{"id": "primary", "outcome": "positive", "text": "The mean is positive.", "checks": [{"id": "x", "estimate": 0.3551330970906199, "mcse": 0.1692059924255084, "n": 3, "n_registered": 3, "rule": "> 0", "passed": true, "near": false, "sufficient": true, "n_cells": 1, "allowed": [0.0, "Inf"], "label": ""}], "shortfall": "", "control": false, "caveats": [], "title": ""}], "tasks": {"pending": 1, "running": 0, "done": 3, "failed": 2}, "code_hash": "5cf9521b7a0dbd303e6f3e6e3af811804ff5fe953b2f97387ccdb13c3d63a6b7", "stored_at": "2027-01-02 17:17 UTC"}');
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
INSERT INTO itcq_version VALUES(2,1,1798910223.2940003871,'9ddb0bf4cf1da65126461bbb73c06f1d539dce678dc86a0a30de4c3bd5646ea5','a2cd49c38bf619e12ade198a241ae853b47e587f2d662c5a62fb7da61fd0c84d','0.1.0',NULL,0,0,0,'','{"protocol": {"title": "", "aims": "", "design": "", "estimands": "", "methods": "", "performance": ""}, "departures": [], "reference": null, "min_complete": 0.9}','{"seed":7,"cells":[{"cell":{"arm":"sound","sd":0.5},"repeats":2},{"cell":{"arm":"broken","sd":0.5},"repeats":2}]}');
INSERT INTO itcq_version VALUES(3,1,1798910225.7639930248,'5cf9521b7a0dbd303e6f3e6e3af811804ff5fe953b2f97387ccdb13c3d63a6b7','36b56c086985055ceff207ebc9152cd32111c304ced74da53cca33efc35ca0e2','0.1.0','One more rep',1,0,2,replace('repeats: 2 -> 3 in {"arm":"sound","sd":0.5}\nrepeats: 2 -> 3 in {"arm":"broken","sd":0.5}\nfile changed: released.py\n  @@ -20,2 +20,2 @@\n   \n  -study = Study("released", grid(arm=["sound", "broken"], sd=0.5), 2, 7, run, decide=decide)\n  +study = Study("released", grid(arm=["sound", "broken"], sd=0.5), 3, 7, run, decide=decide)','\n',char(10)),'{"protocol": {"title": "", "aims": "", "design": "", "estimands": "", "methods": "", "performance": ""}, "departures": [], "reference": null, "min_complete": 0.9}','{"seed":7,"cells":[{"cell":{"arm":"sound","sd":0.5},"repeats":3},{"cell":{"arm":"broken","sd":0.5},"repeats":3}]}');
CREATE TABLE itcq_file (
    version_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    hash TEXT NOT NULL,
    content TEXT,
    PRIMARY KEY (version_id, name)
);
INSERT INTO itcq_file VALUES(2,'released.py','aa7ea126d320f1aa3a58959dbfda6fe2dc4ff281a508a881db3fa44c1996e5bf',replace('"""The study that made database.sql. Editing it would change its hash."""\n\nimport warnings\n\nfrom itcq import Check, Finding, Study, grid, stats\n\n\ndef run(cell, rng):\n    x = rng.random()\n    if cell["arm"] == "broken":\n        raise ArithmeticError("no convergence")\n    warnings.warn("careful", stacklevel=1)\n    return [{"method": "a", "x": x, "count": 2**62 + 1}, {"method": "b", "x": 1, "note": "é''漢", "ok": True}]\n\n\ndef decide(results):\n    check = Check("x", stats.mean(results.x[results.method == "a"]), above=0, where={"arm": "sound"})\n    return [Finding("primary", "positive", "The mean is positive.", [check])]\n\n\nstudy = Study("released", grid(arm=["sound", "broken"], sd=0.5), 2, 7, run, decide=decide)\n','\n',char(10)));
INSERT INTO itcq_file VALUES(3,'released.py','0f553581ee74e802888b37e90f0a33cab9c305abe9bbd23c2d8e66ed0edd465d',replace('"""The study that made database.sql. Editing it would change its hash."""\n\nimport warnings\n\nfrom itcq import Check, Finding, Study, grid, stats\n\n\ndef run(cell, rng):\n    x = rng.random()\n    if cell["arm"] == "broken":\n        raise ArithmeticError("no convergence")\n    warnings.warn("careful", stacklevel=1)\n    return [{"method": "a", "x": x, "count": 2**62 + 1}, {"method": "b", "x": 1, "note": "é''漢", "ok": True}]\n\n\ndef decide(results):\n    check = Check("x", stats.mean(results.x[results.method == "a"]), above=0, where={"arm": "sound"})\n    return [Finding("primary", "positive", "The mean is positive.", [check])]\n\n\nstudy = Study("released", grid(arm=["sound", "broken"], sd=0.5), 3, 7, run, decide=decide)\n','\n',char(10)));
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
INSERT INTO itcq_cell VALUES(1,1,'{"arm":"sound","sd":0.5}',3,3,0,0.00088463999999999209933,0.00080500199874222744256);
INSERT INTO itcq_cell VALUES(2,1,'{"arm":"broken","sd":0.5}',3,0,2,0.0015634390000000275566,0.004815039000277465675);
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
INSERT INTO itcq_task VALUES(1,1,2,1,'failed',2,0,2,3,1798910227.1588356495,0.0041003120004461379721,0.0010907390000000072305,39.87548828125,'ArithmeticError: no convergence',NULL);
INSERT INTO itcq_task VALUES(2,1,1,1,'done',2,0,2,3,1798910227.1929893493,0.00052779799989366438239,0.00055040100000000591329,39.87548828125,NULL,'UserWarning: careful');
INSERT INTO itcq_task VALUES(3,1,2,2,'failed',2,0,2,3,1798910227.193584442,0.00071472699983132770285,0.00047270000000002032614,39.87548828125,'ArithmeticError: no convergence',NULL);
INSERT INTO itcq_task VALUES(4,1,1,2,'done',2,0,2,3,1798910227.1943352221,0.00019083499955740990117,0.00022457499999997687645,39.87548828125,NULL,'UserWarning: careful');
INSERT INTO itcq_task VALUES(5,1,1,3,'done',1,0,2,3,1798910227.1945505141,8.6368999291153158992e-05,0.00010966400000000930958,39.87548828125,NULL,'UserWarning: careful');
INSERT INTO itcq_task VALUES(6,1,2,3,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO itcq_worker VALUES(1,'383a3d096fd74b3e919153f176a28ec7','vm','vm',3465,'AMD EPYC (cpu family 26, model 2)','stopped',1798910224.1510062218,1798910224.7289955615,39.081054687499999999,NULL);
INSERT INTO itcq_worker VALUES(2,'b6729a0a281c4b75862c6f3916a7ebd9','vm','vm',3479,'AMD EPYC (cpu family 26, model 2)','stopped',1798910226.7089889049,1798910227.4650096893,39.87548828125,NULL);
CREATE TABLE itcq_environment (
    study_id INTEGER NOT NULL,
    worker_id INTEGER NOT NULL,
    versions TEXT NOT NULL,
    PRIMARY KEY (study_id, worker_id)
);
INSERT INTO itcq_environment VALUES(1,1,'{"itcq": "0.1.0", "numpy": "2.4.6", "platformdirs": "4.16.0", "psutil": "7.2.2", "python": "3.11.7"}');
INSERT INTO itcq_environment VALUES(1,2,'{"itcq": "0.1.0", "numpy": "2.4.6", "platformdirs": "4.16.0", "psutil": "7.2.2", "python": "3.11.7"}');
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
INSERT INTO itcq_failure VALUES(1,1,1,1,2,1798910224.5110125542,NULL,'error','ArithmeticError: no convergence',replace('Traceback (most recent call last):\n  File "released.py", line 11, in run\n    raise ArithmeticError("no convergence")\nArithmeticError: no convergence\n','\n',char(10)));
INSERT INTO itcq_failure VALUES(1,3,1,1,2,1798910224.5359971523,NULL,'error','ArithmeticError: no convergence',replace('Traceback (most recent call last):\n  File "released.py", line 11, in run\n    raise ArithmeticError("no convergence")\nArithmeticError: no convergence\n','\n',char(10)));
INSERT INTO itcq_failure VALUES(1,1,2,2,3,1798910227.1839811801,NULL,'error','ArithmeticError: no convergence',replace('Traceback (most recent call last):\n  File "released.py", line 11, in run\n    raise ArithmeticError("no convergence")\nArithmeticError: no convergence\n','\n',char(10)));
INSERT INTO itcq_failure VALUES(1,3,2,2,3,1798910227.2180185318,NULL,'error','ArithmeticError: no convergence',replace('Traceback (most recent call last):\n  File "released.py", line 11, in run\n    raise ArithmeticError("no convergence")\nArithmeticError: no convergence\n','\n',char(10)));
CREATE TABLE itcq_column (
    study_id INTEGER NOT NULL,
    role TEXT NOT NULL,  -- factors or metrics
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,  -- bool, int, float, str or NoneType
    retired INTEGER NOT NULL,  -- whether only superseded results use it
    PRIMARY KEY (study_id, role, number)
);
INSERT INTO itcq_column VALUES(1,'factors',1,'arm','str',0);
INSERT INTO itcq_column VALUES(1,'factors',2,'sd','float',0);
INSERT INTO itcq_column VALUES(1,'metrics',1,'x','float',0);
INSERT INTO itcq_column VALUES(1,'metrics',2,'count','int',0);
INSERT INTO itcq_column VALUES(1,'metrics',3,'x','int',0);
INSERT INTO itcq_column VALUES(1,'metrics',4,'note','str',0);
INSERT INTO itcq_column VALUES(1,'metrics',5,'ok','bool',0);
CREATE TABLE itcq_factors_1 (cell_id INTEGER PRIMARY KEY, c1 TEXT, c2);
INSERT INTO itcq_factors_1 VALUES(1,'sound',0.5);
INSERT INTO itcq_factors_1 VALUES(2,'broken',0.5);
CREATE TABLE itcq_metrics_1 (
    task_id INTEGER NOT NULL, ordinal INTEGER NOT NULL, cell_id INTEGER NOT NULL, rep INTEGER NOT NULL,
    version_id INTEGER NOT NULL, superseded_by INTEGER, method TEXT, error TEXT,
    cpu_seconds DOUBLE PRECISION, load_average DOUBLE PRECISION, c1, c2 BIGINT, c3 BIGINT, c4 TEXT, c5 SMALLINT);
INSERT INTO itcq_metrics_1 VALUES(1,0,2,1,2,3,NULL,'ArithmeticError: no convergence',0.00099794000000000271377,39.081054687499999999,NULL,NULL,NULL,NULL,NULL);
INSERT INTO itcq_metrics_1 VALUES(2,0,1,1,2,3,'a',NULL,0.00045461799999998997456,39.081054687499999999,0.16755767594668136144,4611686018427387905,NULL,NULL,NULL);
INSERT INTO itcq_metrics_1 VALUES(2,1,1,1,2,3,'b',NULL,0.00045461799999998997456,39.081054687499999999,NULL,NULL,1,'é''漢',1);
INSERT INTO itcq_metrics_1 VALUES(3,0,2,2,2,3,NULL,'ArithmeticError: no convergence',0.00034606700000000545358,39.081054687499999999,NULL,NULL,NULL,NULL,NULL);
INSERT INTO itcq_metrics_1 VALUES(4,0,1,2,2,3,'a',NULL,8.9723999999985482034e-05,39.081054687499999999,0.69285440447760193727,4611686018427387905,NULL,NULL,NULL);
INSERT INTO itcq_metrics_1 VALUES(4,1,1,2,2,3,'b',NULL,8.9723999999985482034e-05,39.081054687499999999,NULL,NULL,1,'é''漢',1);
INSERT INTO itcq_metrics_1 VALUES(1,0,2,1,3,NULL,NULL,'ArithmeticError: no convergence',0.0010907390000000072305,39.87548828125,NULL,NULL,NULL,NULL,NULL);
INSERT INTO itcq_metrics_1 VALUES(2,0,1,1,3,NULL,'a',NULL,0.00055040100000000591329,39.87548828125,0.16755767594668136144,4611686018427387905,NULL,NULL,NULL);
INSERT INTO itcq_metrics_1 VALUES(2,1,1,1,3,NULL,'b',NULL,0.00055040100000000591329,39.87548828125,NULL,NULL,1,'é''漢',1);
INSERT INTO itcq_metrics_1 VALUES(3,0,2,2,3,NULL,NULL,'ArithmeticError: no convergence',0.00047270000000002032614,39.87548828125,NULL,NULL,NULL,NULL,NULL);
INSERT INTO itcq_metrics_1 VALUES(4,0,1,2,3,NULL,'a',NULL,0.00022457499999997687645,39.87548828125,0.69285440447760193727,4611686018427387905,NULL,NULL,NULL);
INSERT INTO itcq_metrics_1 VALUES(4,1,1,2,3,NULL,'b',NULL,0.00022457499999997687645,39.87548828125,NULL,NULL,1,'é''漢',1);
INSERT INTO itcq_metrics_1 VALUES(5,0,1,3,3,NULL,'a',NULL,0.00010966400000000930958,39.87548828125,0.20498721084757642874,4611686018427387905,NULL,NULL,NULL);
INSERT INTO itcq_metrics_1 VALUES(5,1,1,3,3,NULL,'b',NULL,0.00010966400000000930958,39.87548828125,NULL,NULL,1,'é''漢',1);
CREATE VIEW itcq_clock AS SELECT (julianday('now') - 2440587.5) * 86400 AS now;
CREATE INDEX itcq_cell_study ON itcq_cell (study_id);
CREATE INDEX itcq_task_pending ON itcq_task (study_id, id) WHERE state = 'pending';
CREATE INDEX itcq_task_running ON itcq_task (worker_id) WHERE state = 'running';
CREATE INDEX itcq_task_warned ON itcq_task (study_id) WHERE warnings IS NOT NULL;
CREATE INDEX itcq_worker_alive ON itcq_worker (id) WHERE state = 'alive';
CREATE INDEX itcq_failure_time ON itcq_failure (failed_at);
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
CREATE UNIQUE INDEX itcq_metrics_1_task ON itcq_metrics_1 (task_id, ordinal) WHERE superseded_by IS NULL;
CREATE VIEW "results_released" AS SELECT task_id, itcq_factors_1.c1 AS "arm", itcq_factors_1.c2 AS "sd", rep, method, itcq_metrics_1.c2 AS "count", itcq_metrics_1.c4 AS "note", itcq_metrics_1.c5 AS "ok", coalesce(itcq_metrics_1.c1, itcq_metrics_1.c3) AS "x", error, cpu_seconds, load_average FROM itcq_metrics_1 JOIN itcq_factors_1 USING (cell_id) WHERE superseded_by IS NULL;
CREATE VIEW "superseded_released" AS SELECT task_id, itcq_factors_1.c1 AS "arm", itcq_factors_1.c2 AS "sd", rep, method, itcq_metrics_1.c2 AS "count", itcq_metrics_1.c4 AS "note", itcq_metrics_1.c5 AS "ok", coalesce(itcq_metrics_1.c1, itcq_metrics_1.c3) AS "x", error, cpu_seconds, load_average, (SELECT code_hash FROM itcq_version v WHERE v.id = itcq_metrics_1.version_id) AS code_hash FROM itcq_metrics_1 JOIN itcq_factors_1 USING (cell_id) WHERE superseded_by IS NOT NULL;
COMMIT;
