-- Results belong to a task's methods, cells have a step of their own, and reps can be added in waves.
-- itcq/store/migrations.py also adds columns to each study's table of metrics.

-- A study is 'working' while its tasks may be claimed, 'checking' while it waits for a replay check,
-- 'halted' after one that failed, and 'finished' when nothing is left to do.
ALTER TABLE itcq_study ADD COLUMN stage TEXT NOT NULL DEFAULT 'working';
-- The worker that is making the replay check, and the outcome of the last one as JSON.
ALTER TABLE itcq_study ADD COLUMN checker_id INTEGER;
ALTER TABLE itcq_study ADD COLUMN replay TEXT;
-- In edition 1, `estimand` is an ordinary metric.
ALTER TABLE itcq_study ADD COLUMN edition INTEGER NOT NULL DEFAULT 1;

UPDATE itcq_study SET stage = 'finished'
WHERE id NOT IN (SELECT study_id FROM itcq_cell WHERE done + failed < tasks);

-- What an amendment redid and kept, and what an extension asked for, as JSON.
ALTER TABLE itcq_version ADD COLUMN effects TEXT;
ALTER TABLE itcq_version ADD COLUMN extension TEXT;
-- Schema 1 let results stand under later code without asking whether that code could have changed them.
ALTER TABLE itcq_version ADD COLUMN outdated INTEGER NOT NULL DEFAULT 0;

UPDATE itcq_version SET outdated = 1 WHERE code_hash <> (
    SELECT latest.code_hash FROM itcq_study s JOIN itcq_version latest ON latest.id = s.version_id
    WHERE s.id = itcq_version.study_id
);

-- A file that an earlier itcq took for part of the study, and that the study does not read.
ALTER TABLE itcq_file ADD COLUMN unused INTEGER NOT NULL DEFAULT 0;

-- A result has the fingerprint of its version and method, or else that of its version and no method.
CREATE TABLE itcq_fingerprint (
    version_id INTEGER NOT NULL,
    method TEXT,
    fingerprint TEXT NOT NULL
);

CREATE INDEX itcq_fingerprint_version ON itcq_fingerprint (version_id);

-- The reps that the study's own design asks for, without extensions. NULL means all.
ALTER TABLE itcq_cell ADD COLUMN registered_reps INTEGER;
-- Under a stopping rule a cell is 'open' until it is 'precise', or 'capped' short of its target.
ALTER TABLE itcq_cell ADD COLUMN stopping TEXT;
ALTER TABLE itcq_cell ADD COLUMN expected_reps INTEGER;
-- Time that is in no ended task: the cell's step, and attempts that were interrupted or redone.
ALTER TABLE itcq_cell ADD COLUMN other_cpu_seconds DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE itcq_cell ADD COLUMN other_wall_seconds DOUBLE PRECISION NOT NULL DEFAULT 0;

-- A cell's step is a row of itcq_task with rep 0, whose id is minus the cell's, so that it is claimed first.
-- Until it ends, the cell's tasks are in the state 'waiting'.
CREATE INDEX itcq_task_waiting ON itcq_task (cell_id) WHERE state = 'waiting';

CREATE TABLE itcq_cell_data (
    cell_id INTEGER PRIMARY KEY,
    study_id INTEGER NOT NULL,
    size INTEGER NOT NULL,
    data TEXT,
    error TEXT,
    traceback TEXT
);

-- A checksum of the data that the task's stored results rest on, and the CPU time of generating them.
ALTER TABLE itcq_task ADD COLUMN data_hash BIGINT;
ALTER TABLE itcq_task ADD COLUMN generate_seconds DOUBLE PRECISION;
