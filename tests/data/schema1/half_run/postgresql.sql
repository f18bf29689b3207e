-- Written by itcq 0.1.0.
CREATE FUNCTION public.datetime(double precision, text) RETURNS timestamp with time zone
    LANGUAGE sql IMMUTABLE
    AS $_$SELECT to_timestamp(floor($1))$_$;
CREATE TABLE public.itcq_cell (
    id integer NOT NULL,
    study_id integer NOT NULL,
    cell text NOT NULL,
    tasks integer DEFAULT 0 NOT NULL,
    done integer DEFAULT 0 NOT NULL,
    failed integer DEFAULT 0 NOT NULL,
    cpu_seconds double precision DEFAULT 0 NOT NULL,
    wall_seconds double precision DEFAULT 0 NOT NULL
);
CREATE TABLE public.itcq_failure (
    study_id integer NOT NULL,
    task_id integer NOT NULL,
    attempt integer NOT NULL,
    worker_id integer NOT NULL,
    version_id integer NOT NULL,
    failed_at double precision NOT NULL,
    method text,
    kind text NOT NULL,
    error text NOT NULL,
    traceback text
);
CREATE TABLE public.itcq_study (
    id integer NOT NULL,
    name text NOT NULL,
    pilot integer NOT NULL,
    source text NOT NULL,
    version_id integer NOT NULL,
    last_task_id integer DEFAULT 0 NOT NULL,
    blocked text,
    findings text
);
CREATE TABLE public.itcq_task (
    id integer NOT NULL,
    study_id integer NOT NULL,
    cell_id integer NOT NULL,
    rep integer NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    worker_id integer,
    version_id integer,
    started_at double precision,
    wall_seconds double precision,
    cpu_seconds double precision,
    load_average double precision,
    error text,
    warnings text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='200000', vacuum_index_cleanup='on');
CREATE TABLE public.itcq_version (
    id integer NOT NULL,
    study_id integer NOT NULL,
    created_at double precision NOT NULL,
    code_hash text NOT NULL,
    design_hash text NOT NULL,
    itcq_version text NOT NULL,
    reason text,
    rerun integer NOT NULL,
    rules_changed integer NOT NULL,
    tasks_done integer NOT NULL,
    changes text NOT NULL,
    about text NOT NULL,
    design text NOT NULL
);
CREATE VIEW public.failures AS
 SELECT f.task_id,
    s.name AS study,
    c.cell,
    t.rep,
    f.method,
    f.attempt,
    f.kind,
    f.error,
    f.traceback,
    t.state AS task_state,
    f.worker_id AS worker,
    public.datetime(f.failed_at, 'unixepoch'::text) AS failed_at,
    v.code_hash
   FROM ((((public.itcq_failure f
     JOIN public.itcq_study s ON ((s.id = f.study_id)))
     JOIN public.itcq_version v ON ((v.id = f.version_id)))
     LEFT JOIN public.itcq_task t ON ((t.id = f.task_id)))
     LEFT JOIN public.itcq_cell c ON ((c.id = t.cell_id)));
CREATE VIEW public.itcq_clock AS
 SELECT (EXTRACT(epoch FROM clock_timestamp()))::double precision AS now;
CREATE TABLE public.itcq_column (
    study_id integer NOT NULL,
    role text NOT NULL,
    number integer NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    retired integer NOT NULL
);
CREATE TABLE public.itcq_environment (
    study_id integer NOT NULL,
    worker_id integer NOT NULL,
    versions text NOT NULL
);
CREATE TABLE public.itcq_factors_1 (
    cell_id integer NOT NULL,
    c1 bigint
);
CREATE TABLE public.itcq_file (
    version_id integer NOT NULL,
    name text NOT NULL,
    hash text NOT NULL,
    content text
);
CREATE TABLE public.itcq_meta (
    schema_version integer NOT NULL,
    last_id integer NOT NULL
);
CREATE TABLE public.itcq_metrics_1 (
    task_id integer NOT NULL,
    ordinal integer NOT NULL,
    cell_id integer NOT NULL,
    rep integer NOT NULL,
    version_id integer NOT NULL,
    superseded_by integer,
    method text,
    error text,
    cpu_seconds double precision,
    load_average double precision,
    c1 double precision,
    c2 double precision,
    c3 bigint,
    c4 bigint,
    c5 text
);
CREATE TABLE public.itcq_worker (
    id integer NOT NULL,
    token text NOT NULL,
    supervisor_host text NOT NULL,
    host text NOT NULL,
    pid integer NOT NULL,
    processor text NOT NULL,
    state text NOT NULL,
    started_at double precision NOT NULL,
    heartbeat_at double precision NOT NULL,
    load_average double precision,
    task_id integer
);
CREATE VIEW public.progress AS
 SELECT s.name AS study,
    (((c.tasks - c.done) - c.failed) - COALESCE(r.running, (0)::bigint)) AS pending,
    COALESCE(r.running, (0)::bigint) AS running,
    c.done,
    c.failed
   FROM ((public.itcq_study s
     JOIN ( SELECT itcq_cell.study_id,
            sum(itcq_cell.tasks) AS tasks,
            sum(itcq_cell.done) AS done,
            sum(itcq_cell.failed) AS failed
           FROM public.itcq_cell
          GROUP BY itcq_cell.study_id) c ON ((c.study_id = s.id)))
     LEFT JOIN ( SELECT itcq_task.study_id,
            count(*) AS running
           FROM public.itcq_task
          WHERE (itcq_task.state = 'running'::text)
          GROUP BY itcq_task.study_id) r ON ((r.study_id = s.id)));
CREATE VIEW public.results_pair AS
 SELECT itcq_metrics_1.task_id,
    itcq_factors_1.c1 AS n,
    itcq_metrics_1.rep,
    itcq_metrics_1.method,
    itcq_metrics_1.c3 AS df,
    itcq_metrics_1.c5 AS estimand,
    itcq_metrics_1.c1 AS estimate,
    itcq_metrics_1.c2 AS se,
    itcq_metrics_1.c4 AS truth,
    itcq_metrics_1.error,
    itcq_metrics_1.cpu_seconds,
    itcq_metrics_1.load_average
   FROM (public.itcq_metrics_1
     JOIN public.itcq_factors_1 USING (cell_id))
  WHERE (itcq_metrics_1.superseded_by IS NULL);
CREATE VIEW public.superseded_pair AS
 SELECT itcq_metrics_1.task_id,
    itcq_factors_1.c1 AS n,
    itcq_metrics_1.rep,
    itcq_metrics_1.method,
    itcq_metrics_1.c3 AS df,
    itcq_metrics_1.c5 AS estimand,
    itcq_metrics_1.c1 AS estimate,
    itcq_metrics_1.c2 AS se,
    itcq_metrics_1.c4 AS truth,
    itcq_metrics_1.error,
    itcq_metrics_1.cpu_seconds,
    itcq_metrics_1.load_average,
    ( SELECT v.code_hash
           FROM public.itcq_version v
          WHERE (v.id = itcq_metrics_1.version_id)) AS code_hash
   FROM (public.itcq_metrics_1
     JOIN public.itcq_factors_1 USING (cell_id))
  WHERE (itcq_metrics_1.superseded_by IS NOT NULL);
CREATE VIEW public.tasks AS
 SELECT t.id,
    s.name AS study,
    c.cell,
    t.rep,
    t.id AS "position",
    t.state,
    t.attempts,
    t.error,
    t.warnings,
    t.worker_id AS worker,
    w.host,
    public.datetime(t.started_at, 'unixepoch'::text) AS started_at,
    public.datetime((t.started_at + t.wall_seconds), 'unixepoch'::text) AS finished_at,
    t.wall_seconds,
    t.cpu_seconds,
    t.load_average,
    v.code_hash
   FROM ((((public.itcq_task t
     JOIN public.itcq_study s ON ((s.id = t.study_id)))
     JOIN public.itcq_cell c ON ((c.id = t.cell_id)))
     LEFT JOIN public.itcq_worker w ON ((w.id = t.worker_id)))
     LEFT JOIN public.itcq_version v ON ((v.id = t.version_id)));
CREATE VIEW public.versions AS
 SELECT s.name AS study,
    row_number() OVER (PARTITION BY s.id ORDER BY v.id) AS version,
    public.datetime(v.created_at, 'unixepoch'::text) AS created_at,
    v.reason,
    v.rerun,
    v.rules_changed,
    v.tasks_done,
    v.changes,
    v.code_hash
   FROM (public.itcq_version v
     JOIN public.itcq_study s ON ((s.id = v.study_id)));
CREATE VIEW public.workers AS
 SELECT w.id,
    w.host,
    w.pid,
        CASE
            WHEN ((w.state = 'alive'::text) AND ((itcq_clock.now - w.heartbeat_at) > (10)::double precision)) THEN 'silent'::text
            ELSE w.state
        END AS state,
    w.task_id,
    s.name AS study,
    w.load_average,
    public.datetime(w.started_at, 'unixepoch'::text) AS started_at,
    public.datetime(w.heartbeat_at, 'unixepoch'::text) AS heartbeat_at,
    w.processor
   FROM (((public.itcq_worker w
     CROSS JOIN public.itcq_clock)
     LEFT JOIN public.itcq_task t ON ((t.id = w.task_id)))
     LEFT JOIN public.itcq_study s ON ((s.id = t.study_id)));
INSERT INTO public.itcq_cell VALUES (1, 1, '{"n":5}', 10, 4, 0, 0.0010567040000000194, 0.0010885629999393132);
INSERT INTO public.itcq_cell VALUES (2, 1, '{"n":20}', 10, 6, 0, 0.006919438999999972, 0.006823669000368682);
INSERT INTO public.itcq_column VALUES (1, 'factors', 1, 'n', 'int', 0);
INSERT INTO public.itcq_column VALUES (1, 'metrics', 1, 'estimate', 'float', 0);
INSERT INTO public.itcq_column VALUES (1, 'metrics', 2, 'se', 'float', 0);
INSERT INTO public.itcq_column VALUES (1, 'metrics', 3, 'df', 'int', 0);
INSERT INTO public.itcq_column VALUES (1, 'metrics', 4, 'truth', 'int', 0);
INSERT INTO public.itcq_column VALUES (1, 'metrics', 5, 'estimand', 'str', 0);
INSERT INTO public.itcq_environment VALUES (1, 1, '{"itcq": "0.1.0", "numpy": "2.4.6", "platformdirs": "4.16.0", "psutil": "7.2.2", "python": "3.11.7"}');
INSERT INTO public.itcq_factors_1 VALUES (1, 5);
INSERT INTO public.itcq_factors_1 VALUES (2, 20);
INSERT INTO public.itcq_file VALUES (2, 'pair.py', 'c8b9ed69860c030d721632263fddd5696cb3dd0251578bd8b82ef6dc17e8e365', '"""A study that itcq 0.1.0 ran halfway for the dumps here, and to its end for pair.csv and performance.json.

Editing it would change its hash.
"""

import numpy as np

from itcq import Study, compare, grid

JITTER = np.random.default_rng(3)


def generate(cell, rng):
    return rng.normal(size=cell["n"]) + np.random.random() / 100


def mean(data, cell, rng):
    kind = "high" if data[0] > 0 else "low"
    return {
        "estimate": data.mean(),
        "se": data.std() / len(data) ** 0.5,
        "df": 2,
        "truth": 0,
        "estimand": kind,
    }


def median(data, cell, rng):
    return {"estimate": np.median(data) + rng.normal() + JITTER.normal(), "truth": 0}


study = Study("pair", grid(n=[5, 20]), 10, 3, compare(generate, {"mean": mean, "median": median}))
');
INSERT INTO public.itcq_meta VALUES (1, 2);
INSERT INTO public.itcq_metrics_1 VALUES (1, 0, 2, 1, 2, NULL, 'mean', NULL, 0.005704966999999991, 2.24755859375, 0.28282494716418305, 0.19075935161155558, 2, 0, 'low');
INSERT INTO public.itcq_metrics_1 VALUES (1, 1, 2, 1, 2, NULL, 'median', NULL, 0.005704966999999991, 2.24755859375, -0.11076707371954708, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_metrics_1 VALUES (2, 0, 2, 4, 2, NULL, 'mean', NULL, 0.00042649599999999843, 2.24755859375, -0.009606223948860603, 0.21780274152324844, 2, 0, 'high');
INSERT INTO public.itcq_metrics_1 VALUES (2, 1, 2, 4, 2, NULL, 'median', NULL, 0.00042649599999999843, 2.24755859375, -1.123889438472126, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_metrics_1 VALUES (3, 0, 1, 2, 2, NULL, 'mean', NULL, 0.00023130400000000162, 2.24755859375, 0.39635208304708497, 0.36208418308509943, 2, 0, 'high');
INSERT INTO public.itcq_metrics_1 VALUES (3, 1, 1, 2, 2, NULL, 'median', NULL, 0.00023130400000000162, 2.24755859375, 1.292269573547768, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_metrics_1 VALUES (4, 0, 2, 10, 2, NULL, 'mean', NULL, 0.000180198999999992, 2.24755859375, -0.35380736706731974, 0.21952694054603894, 2, 0, 'low');
INSERT INTO public.itcq_metrics_1 VALUES (4, 1, 2, 10, 2, NULL, 'median', NULL, 0.000180198999999992, 2.24755859375, 1.0721200678534992, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_metrics_1 VALUES (5, 0, 2, 6, 2, NULL, 'mean', NULL, 0.00016491600000000106, 2.24755859375, -0.27210371822744767, 0.2471658159638124, 2, 0, 'high');
INSERT INTO public.itcq_metrics_1 VALUES (5, 1, 2, 6, 2, NULL, 'median', NULL, 0.00016491600000000106, 2.24755859375, -1.2351081848836956, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_metrics_1 VALUES (6, 0, 1, 8, 2, NULL, 'mean', NULL, 0.00045189400000000823, 2.24755859375, -0.0038625666676554314, 0.31718102588130953, 2, 0, 'low');
INSERT INTO public.itcq_metrics_1 VALUES (6, 1, 1, 8, 2, NULL, 'median', NULL, 0.00045189400000000823, 2.24755859375, -0.8085502550950965, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_metrics_1 VALUES (7, 0, 2, 5, 2, NULL, 'mean', NULL, 0.0002478199999999958, 2.24755859375, 0.4394924605306535, 0.1876673137977026, 2, 0, 'low');
INSERT INTO public.itcq_metrics_1 VALUES (7, 1, 2, 5, 2, NULL, 'median', NULL, 0.0002478199999999958, 2.24755859375, -2.334826087253317, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_metrics_1 VALUES (8, 0, 2, 7, 2, NULL, 'mean', NULL, 0.00019504099999999303, 2.24755859375, 0.08395207188170943, 0.205773635847682, 2, 0, 'low');
INSERT INTO public.itcq_metrics_1 VALUES (8, 1, 2, 7, 2, NULL, 'median', NULL, 0.00019504099999999303, 2.24755859375, -1.269697088230712, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_metrics_1 VALUES (9, 0, 1, 4, 2, NULL, 'mean', NULL, 0.00015956799999999882, 2.24755859375, -0.5068902045730881, 0.5318670477905005, 2, 0, 'low');
INSERT INTO public.itcq_metrics_1 VALUES (9, 1, 1, 4, 2, NULL, 'median', NULL, 0.00015956799999999882, 2.24755859375, -1.9246755277167913, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_metrics_1 VALUES (10, 0, 1, 6, 2, NULL, 'mean', NULL, 0.00021393800000001073, 2.24755859375, 0.34774808636414856, 0.14171117326049032, 2, 0, 'high');
INSERT INTO public.itcq_metrics_1 VALUES (10, 1, 1, 6, 2, NULL, 'median', NULL, 0.00021393800000001073, 2.24755859375, 0.5935689912186671, NULL, NULL, 0, NULL);
INSERT INTO public.itcq_study VALUES (1, 'pair', 0, '/moved/pair.py', 2, 20, NULL, NULL);
INSERT INTO public.itcq_task VALUES (11, 1, 2, 2, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (12, 1, 1, 5, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (13, 1, 1, 3, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (14, 1, 1, 10, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (15, 1, 2, 9, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (16, 1, 1, 1, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (17, 1, 1, 9, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (18, 1, 2, 3, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (19, 1, 2, 8, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (20, 1, 1, 7, 'pending', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.itcq_task VALUES (1, 1, 2, 1, 'done', 1, 0, 1, 2, 1799095498.3022594, 0.005696165999324876, 0.005704966999999991, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_task VALUES (2, 1, 2, 4, 'done', 1, 0, 1, 2, 1799095498.3319025, 0.0004179640000074869, 0.00042649599999999843, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_task VALUES (3, 1, 1, 2, 'done', 1, 0, 1, 2, 1799095498.3323543, 0.00019846600025630323, 0.00023130400000000162, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_task VALUES (4, 1, 2, 10, 'done', 1, 0, 1, 2, 1799095498.3325672, 0.00016600800063315546, 0.000180198999999992, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_task VALUES (5, 1, 2, 6, 'done', 1, 0, 1, 2, 1799095498.3327465, 0.00015109499963728013, 0.00016491600000000106, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_task VALUES (6, 1, 1, 8, 'done', 1, 0, 1, 2, 1799095498.3592722, 0.0004400059997351491, 0.00045189400000000823, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_task VALUES (7, 1, 2, 5, 'done', 1, 0, 1, 2, 1799095498.3598278, 0.0002134790001946385, 0.0002478199999999958, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_task VALUES (8, 1, 2, 7, 'done', 1, 0, 1, 2, 1799095498.360058, 0.00017895700057124486, 0.00019504099999999303, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_task VALUES (9, 1, 1, 4, 'done', 1, 0, 1, 2, 1799095498.3602495, 0.0001473399997848901, 0.00015956799999999882, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_task VALUES (10, 1, 1, 6, 'done', 1, 0, 1, 2, 1799095498.3604069, 0.00030275100016297074, 0.00021393800000001073, 2.24755859375, NULL, NULL);
INSERT INTO public.itcq_version VALUES (2, 1, 1799095497.923597, '6d6fb9b0aebe39a88263d4d102c5fd0fa20a0bd9477ae8aafeb937d2141f4968', '811e417e6e1fd6df6d6e0d97358adc71bffde3d54f4f48f0956c645d9af29c9d', '0.1.0', NULL, 0, 0, 0, '', '{"protocol": {"title": "", "aims": "", "design": "", "estimands": "", "methods": "", "performance": ""}, "departures": [], "reference": null, "min_complete": 0.9}', '{"seed":3,"cells":[{"cell":{"n":5},"repeats":10},{"cell":{"n":20},"repeats":10}]}');
INSERT INTO public.itcq_worker VALUES (1, '54d6a1fe0765435db1831f6b96760d8a', 'host', 'host', 3280, 'AMD EPYC (cpu family 26, model 2)', 'stopped', 1799095498.211395, 1799095498.404537, 2.24755859375, NULL);
ALTER TABLE ONLY public.itcq_cell
    ADD CONSTRAINT itcq_cell_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.itcq_column
    ADD CONSTRAINT itcq_column_pkey PRIMARY KEY (study_id, role, number);
ALTER TABLE ONLY public.itcq_environment
    ADD CONSTRAINT itcq_environment_pkey PRIMARY KEY (study_id, worker_id);
ALTER TABLE ONLY public.itcq_factors_1
    ADD CONSTRAINT itcq_factors_1_pkey PRIMARY KEY (cell_id);
ALTER TABLE ONLY public.itcq_file
    ADD CONSTRAINT itcq_file_pkey PRIMARY KEY (version_id, name);
ALTER TABLE ONLY public.itcq_study
    ADD CONSTRAINT itcq_study_name_key UNIQUE (name);
ALTER TABLE ONLY public.itcq_study
    ADD CONSTRAINT itcq_study_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.itcq_task
    ADD CONSTRAINT itcq_task_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.itcq_version
    ADD CONSTRAINT itcq_version_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.itcq_worker
    ADD CONSTRAINT itcq_worker_pkey PRIMARY KEY (id);
CREATE INDEX itcq_cell_study ON public.itcq_cell USING btree (study_id);
CREATE INDEX itcq_failure_time ON public.itcq_failure USING btree (failed_at);
CREATE UNIQUE INDEX itcq_metrics_1_task ON public.itcq_metrics_1 USING btree (task_id, ordinal) WHERE (superseded_by IS NULL);
CREATE INDEX itcq_task_pending ON public.itcq_task USING btree (study_id, id) WHERE (state = 'pending'::text);
CREATE INDEX itcq_task_running ON public.itcq_task USING btree (worker_id) WHERE (state = 'running'::text);
CREATE INDEX itcq_task_warned ON public.itcq_task USING btree (study_id) WHERE (warnings IS NOT NULL);
CREATE INDEX itcq_worker_alive ON public.itcq_worker USING btree (id) WHERE (state = 'alive'::text);
