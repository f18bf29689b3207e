-- Written by itcq 0.1.0. The text of the built-in study's files is left out.
BEGIN TRANSACTION;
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
INSERT INTO "itcq_cell" VALUES(1,1,'{"n":5}',10,4,0,9.66118999999987515536e-04,1.00042199937888653948e-03);
INSERT INTO "itcq_cell" VALUES(2,1,'{"n":20}',10,6,0,1.05328459999999984875e-02,1.22664059990711393766e-02);
INSERT INTO "itcq_cell" VALUES(3,3,'{"Q":32,"S":16,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":true}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(4,3,'{"Q":512,"S":16,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":true}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(5,3,'{"Q":32,"S":16,"effects":"random","experiment":"E1","outcome":"binomial","p":2,"regression":true}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(6,3,'{"Q":512,"S":16,"effects":"random","experiment":"E1","outcome":"binomial","p":2,"regression":true}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(7,3,'{"Q":32,"S":16,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":false}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(8,3,'{"Q":512,"S":16,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":false}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(9,3,'{"Q":128,"S":16,"effects":"fixed","experiment":"E1","outcome":"mspline","p":5,"regression":true}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(10,3,'{"Q":512,"S":16,"effects":"fixed","experiment":"E1","outcome":"mspline","p":5,"regression":true}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(11,3,'{"Q":128,"S":4,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":true}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(12,3,'{"Q":32,"S":16,"effects":"fixed","experiment":"E2","outcome":"binomial","p":2,"regression":true}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(13,3,'{"Q":512,"S":16,"effects":"fixed","experiment":"E2","outcome":"binomial","p":2,"regression":true}',2,1,0,3.206021886,3.25466602300002705305e+00);
INSERT INTO "itcq_cell" VALUES(14,3,'{"Q":32,"S":16,"effects":"random","experiment":"E2","outcome":"binomial","p":2,"regression":true}',2,0,0,0.0,0.0);
INSERT INTO "itcq_cell" VALUES(15,3,'{"Q":512,"S":16,"effects":"random","experiment":"E2","outcome":"binomial","p":2,"regression":true}',2,0,0,0.0,0.0);
CREATE TABLE itcq_column (
    study_id INTEGER NOT NULL,
    role TEXT NOT NULL,  -- factors or metrics
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,  -- bool, int, float, str or NoneType
    retired INTEGER NOT NULL,  -- whether only superseded results use it
    PRIMARY KEY (study_id, role, number)
);
INSERT INTO "itcq_column" VALUES(1,'factors',1,'n','int',0);
INSERT INTO "itcq_column" VALUES(1,'metrics',1,'estimate','float',0);
INSERT INTO "itcq_column" VALUES(1,'metrics',2,'se','float',0);
INSERT INTO "itcq_column" VALUES(1,'metrics',3,'df','int',0);
INSERT INTO "itcq_column" VALUES(1,'metrics',4,'truth','int',0);
INSERT INTO "itcq_column" VALUES(1,'metrics',5,'estimand','str',0);
INSERT INTO "itcq_column" VALUES(3,'factors',1,'experiment','str',0);
INSERT INTO "itcq_column" VALUES(3,'factors',2,'outcome','str',0);
INSERT INTO "itcq_column" VALUES(3,'factors',3,'effects','str',0);
INSERT INTO "itcq_column" VALUES(3,'factors',4,'S','int',0);
INSERT INTO "itcq_column" VALUES(3,'factors',5,'p','int',0);
INSERT INTO "itcq_column" VALUES(3,'factors',6,'regression','bool',0);
INSERT INTO "itcq_column" VALUES(3,'factors',7,'Q','int',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',1,'G','float',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',2,'fit_cpu','float',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',3,'leapfrogs','int',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',4,'leapfrogs_sampling','int',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',5,'ess_bulk','float',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',6,'ess_tail','float',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',7,'rhat','float',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',8,'divergence_rate','float',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',9,'treedepth','float',0);
INSERT INTO "itcq_column" VALUES(3,'metrics',10,'processor','str',0);
CREATE TABLE itcq_environment (
    study_id INTEGER NOT NULL,
    worker_id INTEGER NOT NULL,
    versions TEXT NOT NULL,
    PRIMARY KEY (study_id, worker_id)
);
INSERT INTO "itcq_environment" VALUES(1,1,'{"itcq": "0.1.0", "numpy": "2.4.6", "platformdirs": "4.16.0", "psutil": "7.2.2", "python": "3.11.7"}');
INSERT INTO "itcq_environment" VALUES(3,2,'{"annotated_types": "0.9.0", "cmdstan": "2.39.0", "cmdstanpy": "2.0.0", "dateutil": "4.0.0", "filelock": "4.7.0", "itcq": "0.1.0", "numpy": "2.4.6", "pandas": "3.1.2", "platformdirs": "4.16.0", "psutil": "7.2.2", "pydantic": "2.14.4", "pydantic_core": "2.50.5", "python": "3.11.7", "scipy": "1.17.1", "stanio": "0.5.1", "tqdm": "4.70.2"}');
CREATE TABLE itcq_factors_1 (cell_id INTEGER PRIMARY KEY, c1 BIGINT);
INSERT INTO "itcq_factors_1" VALUES(1,5);
INSERT INTO "itcq_factors_1" VALUES(2,20);
CREATE TABLE itcq_factors_3 (cell_id INTEGER PRIMARY KEY, c1 TEXT, c2 TEXT, c3 TEXT, c4 BIGINT, c5 BIGINT, c6 SMALLINT, c7 BIGINT);
INSERT INTO "itcq_factors_3" VALUES(3,'E1','binomial','fixed',16,2,1,32);
INSERT INTO "itcq_factors_3" VALUES(4,'E1','binomial','fixed',16,2,1,512);
INSERT INTO "itcq_factors_3" VALUES(5,'E1','binomial','random',16,2,1,32);
INSERT INTO "itcq_factors_3" VALUES(6,'E1','binomial','random',16,2,1,512);
INSERT INTO "itcq_factors_3" VALUES(7,'E1','binomial','fixed',16,2,0,32);
INSERT INTO "itcq_factors_3" VALUES(8,'E1','binomial','fixed',16,2,0,512);
INSERT INTO "itcq_factors_3" VALUES(9,'E1','mspline','fixed',16,5,1,128);
INSERT INTO "itcq_factors_3" VALUES(10,'E1','mspline','fixed',16,5,1,512);
INSERT INTO "itcq_factors_3" VALUES(11,'E1','binomial','fixed',4,2,1,128);
INSERT INTO "itcq_factors_3" VALUES(12,'E2','binomial','fixed',16,2,1,32);
INSERT INTO "itcq_factors_3" VALUES(13,'E2','binomial','fixed',16,2,1,512);
INSERT INTO "itcq_factors_3" VALUES(14,'E2','binomial','random',16,2,1,32);
INSERT INTO "itcq_factors_3" VALUES(15,'E2','binomial','random',16,2,1,512);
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
CREATE TABLE itcq_file (
    version_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    hash TEXT NOT NULL,
    content TEXT,
    PRIMARY KEY (version_id, name)
);
INSERT INTO "itcq_file" VALUES(2,'pair.py','c8b9ed69860c030d721632263fddd5696cb3dd0251578bd8b82ef6dc17e8e365','"""A study that itcq 0.1.0 ran halfway for the dumps here, and to its end for pair.csv and performance.json.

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
INSERT INTO "itcq_file" VALUES(4,'../../stan/mlnmr.stan','40bdb41cccc31b805be8ca2d510b938cfdb06265652b30f7e80f306685cbd676',NULL);
INSERT INTO "itcq_file" VALUES(4,'__init__.py','2d232f4c1b1957d665d2c00d3cb62232fbdaed8727130ccc7f6182b65e94e674',NULL);
INSERT INTO "itcq_file" VALUES(4,'data.py','c286f7912be01f9f46088048a999d89eae57d59eacc2282ad546d0cbbf8198e8',NULL);
INSERT INTO "itcq_file" VALUES(4,'decision.py','f90b87e7fe92e1db2d1916ae43e3deeedbac7bb52b3991fd05a8d0adab6bddfd',NULL);
INSERT INTO "itcq_file" VALUES(4,'design.py','d91a0689f27aec00acf8cbb3bab3cc7162bb9e2e7fc57109346c83c7b0428fb5',NULL);
INSERT INTO "itcq_file" VALUES(4,'estimates.py','e922fc09af4062fdb07337a2e8ddd67f6c66fb356a62ac2d24399ba4ce6543e0',NULL);
INSERT INTO "itcq_file" VALUES(4,'figures.py','70fe687beedced9d4e52539e59d51bf65da050c55ccc031e427a1e51fed6fe9f',NULL);
INSERT INTO "itcq_file" VALUES(4,'measure.py','0e23d41f0fc6c89e782df6bb857a316b89b3f370985dda3e9d392c3f47fe7a09',NULL);
INSERT INTO "itcq_file" VALUES(4,'model.py','729ae1cbef56d6d1fb8f3dbba40a006f5103b339da47431f1a49c0b3a8dd4620',NULL);
INSERT INTO "itcq_file" VALUES(4,'protocol.py','3cf83e5ae75cb9bbed4f9c3460f1c850b15daa8f370529afb7fc1c3413111859',NULL);
INSERT INTO "itcq_file" VALUES(4,'tables.py','287d0872795cdba0fff23f18d1f3a3d47e361bfc83041ca142aaf515c0d00225',NULL);
INSERT INTO "itcq_file" VALUES(4,'toolchain.py','f1edd822c13e06534cb764b8274dadfe0a8d40b8dda478fe2f06f250b28ed149',NULL);
CREATE TABLE itcq_meta (
    schema_version INTEGER NOT NULL,
    last_id INTEGER NOT NULL  -- of studies and versions, which workers remember and so are never reused
);
INSERT INTO "itcq_meta" VALUES(1,4);
CREATE TABLE itcq_metrics_1 (
    task_id INTEGER NOT NULL, ordinal INTEGER NOT NULL, cell_id INTEGER NOT NULL, rep INTEGER NOT NULL,
    version_id INTEGER NOT NULL, superseded_by INTEGER, method TEXT, error TEXT,
    cpu_seconds DOUBLE PRECISION, load_average DOUBLE PRECISION, c1, c2, c3 BIGINT, c4 BIGINT, c5 TEXT);
INSERT INTO "itcq_metrics_1" VALUES(1,0,2,1,2,NULL,'mean',NULL,9.26597699999999468989e-03,2.181640625,2.82824947164183049252e-01,1.90759351611555577621e-01,2,0,'low');
INSERT INTO "itcq_metrics_1" VALUES(1,1,2,1,2,NULL,'median',NULL,9.26597699999999468989e-03,2.181640625,-1.10767073719547082255e-01,NULL,NULL,0,NULL);
INSERT INTO "itcq_metrics_1" VALUES(2,0,2,4,2,NULL,'mean',NULL,3.71113000000006243439e-04,2.181640625,-9.60622394886060347596e-03,2.17802741523248438726e-01,2,0,'high');
INSERT INTO "itcq_metrics_1" VALUES(2,1,2,4,2,NULL,'median',NULL,3.71113000000006243439e-04,2.181640625,-1.12388943847212607884e+00,NULL,NULL,0,NULL);
INSERT INTO "itcq_metrics_1" VALUES(3,0,1,2,2,NULL,'mean',NULL,2.40547999999993211694e-04,2.181640625,3.96352083047084968736e-01,3.62084183085099431398e-01,2,0,'high');
INSERT INTO "itcq_metrics_1" VALUES(3,1,1,2,2,NULL,'median',NULL,2.40547999999993211694e-04,2.181640625,1.29226957354776805786e+00,NULL,NULL,0,NULL);
INSERT INTO "itcq_metrics_1" VALUES(4,0,2,10,2,NULL,'mean',NULL,2.05365999999998494196e-04,2.181640625,-3.53807367067319744613e-01,2.19526940546038940027e-01,2,0,'low');
INSERT INTO "itcq_metrics_1" VALUES(4,1,2,10,2,NULL,'median',NULL,2.05365999999998494196e-04,2.181640625,1.07212006785349922566e+00,NULL,NULL,0,NULL);
INSERT INTO "itcq_metrics_1" VALUES(5,0,2,6,2,NULL,'mean',NULL,2.85044999999997661355e-04,2.181640625,-2.72103718227447666233e-01,2.47165815963812401934e-01,2,0,'high');
INSERT INTO "itcq_metrics_1" VALUES(5,1,2,6,2,NULL,'median',NULL,2.85044999999997661355e-04,2.181640625,-1.235108184883695559e+00,NULL,NULL,0,NULL);
INSERT INTO "itcq_metrics_1" VALUES(6,0,1,8,2,NULL,'mean',NULL,2.73506999999992284067e-04,2.181640625,-3.86256666765543137803e-03,3.17181025881309530678e-01,2,0,'low');
INSERT INTO "itcq_metrics_1" VALUES(6,1,1,8,2,NULL,'median',NULL,2.73506999999992284067e-04,2.181640625,-8.08550255095096481738e-01,NULL,NULL,0,NULL);
INSERT INTO "itcq_metrics_1" VALUES(7,0,2,5,2,NULL,'mean',NULL,2.17554000000008684878e-04,2.181640625,4.39492460530653494821e-01,1.87667313797702600686e-01,2,0,'low');
INSERT INTO "itcq_metrics_1" VALUES(7,1,2,5,2,NULL,'median',NULL,2.17554000000008684878e-04,2.181640625,-2.33482608725331708399e+00,NULL,NULL,0,NULL);
INSERT INTO "itcq_metrics_1" VALUES(8,0,2,7,2,NULL,'mean',NULL,1.87790999999992713753e-04,2.181640625,8.39520718817094308006e-02,0.205773635847682,2,0,'low');
INSERT INTO "itcq_metrics_1" VALUES(8,1,2,7,2,NULL,'median',NULL,1.87790999999992713753e-04,2.181640625,-1.26969708823071192327e+00,NULL,NULL,0,NULL);
INSERT INTO "itcq_metrics_1" VALUES(9,0,1,4,2,NULL,'mean',NULL,2.34550000000000036237e-04,2.181640625,-5.06890204573088087869e-01,5.31867047790500535597e-01,2,0,'low');
INSERT INTO "itcq_metrics_1" VALUES(9,1,1,4,2,NULL,'median',NULL,2.34550000000000036237e-04,2.181640625,-1.92467552771679129008e+00,NULL,NULL,0,NULL);
INSERT INTO "itcq_metrics_1" VALUES(10,0,1,6,2,NULL,'mean',NULL,2.17514000000001983536e-04,2.181640625,3.47748086364148556448e-01,1.41711173260490319592e-01,2,0,'high');
INSERT INTO "itcq_metrics_1" VALUES(10,1,1,6,2,NULL,'median',NULL,2.17514000000001983536e-04,2.181640625,5.93568991218667130205e-01,NULL,NULL,0,NULL);
CREATE TABLE itcq_metrics_3 (
    task_id INTEGER NOT NULL, ordinal INTEGER NOT NULL, cell_id INTEGER NOT NULL, rep INTEGER NOT NULL,
    version_id INTEGER NOT NULL, superseded_by INTEGER, method TEXT, error TEXT,
    cpu_seconds DOUBLE PRECISION, load_average DOUBLE PRECISION, c1, c2, c3 BIGINT, c4 BIGINT, c5, c6, c7, c8, c9, c10 TEXT);
INSERT INTO "itcq_metrics_3" VALUES(21,0,13,2,4,NULL,NULL,NULL,3.206021886,2.24755859375,2.36922763006826890834e+01,3.11168,34131,16488,695.923,819.11,1.00003,0.0,3.951,'AMD EPYC (cpu family 26, model 2)');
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
INSERT INTO "itcq_study" VALUES(1,'pair',0,'pair.py',2,20,NULL,NULL);
INSERT INTO "itcq_study" VALUES(3,'sfw06-pilot',1,'sfw06',4,46,NULL,NULL);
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
INSERT INTO "itcq_task" VALUES(1,1,2,1,'done',1,0,1,2,1.79909549087868714332e+09,1.08566729995800415053e-02,9.26597699999999468989e-03,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(2,1,2,4,'done',1,0,1,2,1.79909549089689850803e+09,3.64384000022255349904e-04,3.71113000000006243439e-04,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(3,1,1,2,'done',1,0,1,2,1.79909549089735913271e+09,2.13147999602369964122e-04,2.40547999999993211694e-04,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(4,1,2,10,'done',1,0,1,2,1.79909549089758944513e+09,2.83251999462663661688e-04,2.05365999999998494196e-04,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(5,1,2,6,'done',1,0,1,2,1.7990954908978908062e+09,3.94788999983575195074e-04,2.85044999999997661355e-04,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(6,1,1,8,'done',1,0,1,2,1.79909549089976906772e+09,2.67127999904914759099e-04,2.73506999999992284067e-04,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(7,1,2,5,'done',1,0,1,2,1.7990954909001207352e+09,1.94199999896227382123e-04,2.17554000000008684878e-04,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(8,1,2,7,'done',1,0,1,2,1.79909549090033030506e+09,1.73108000126376282423e-04,1.87790999999992713753e-04,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(9,1,1,4,'done',1,0,1,2,1.79909549090051555631e+09,3.05995999951846897602e-04,2.34550000000000036237e-04,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(10,1,1,6,'done',1,0,1,2,1.7990954909008865356e+09,2.14149999919754918664e-04,2.17514000000001983536e-04,2.181640625,NULL,NULL);
INSERT INTO "itcq_task" VALUES(11,1,2,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(12,1,1,5,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(13,1,1,3,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(14,1,1,10,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(15,1,2,9,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(16,1,1,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(17,1,1,9,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(18,1,2,3,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(19,1,2,8,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(20,1,1,7,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(21,3,13,2,'done',1,0,2,4,1.79909549239379405976e+09,3.25466602300002705305e+00,3.206021886,2.24755859375,NULL,NULL);
INSERT INTO "itcq_task" VALUES(22,3,10,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(23,3,4,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(24,3,11,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(25,3,8,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(26,3,11,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(27,3,5,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(28,3,15,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(29,3,6,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(30,3,8,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(31,3,9,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(32,3,7,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(33,3,10,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(34,3,7,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(35,3,6,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(36,3,13,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(37,3,5,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(38,3,3,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(39,3,9,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(40,3,4,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(41,3,3,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(42,3,14,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(43,3,15,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(44,3,12,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(45,3,12,1,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "itcq_task" VALUES(46,3,14,2,'pending',0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO "itcq_version" VALUES(2,1,1.7990954905230178833e+09,'6d6fb9b0aebe39a88263d4d102c5fd0fa20a0bd9477ae8aafeb937d2141f4968','811e417e6e1fd6df6d6e0d97358adc71bffde3d54f4f48f0956c645d9af29c9d','0.1.0',NULL,0,0,0,'','{"protocol": {"title": "", "aims": "", "design": "", "estimands": "", "methods": "", "performance": ""}, "departures": [], "reference": null, "min_complete": 0.9}','{"seed":3,"cells":[{"cell":{"n":5},"repeats":10},{"cell":{"n":20},"repeats":10}]}');
INSERT INTO "itcq_version" VALUES(4,3,1.79909549129899454114e+09,'62566556faca7120821bf4f713b08a59cbcce1d5ad11ed9a74c2297f28157d69','be481075611eecf4e80cd7ae8500b78c933264164f7dbe4d0e70d0c2fdebb854','0.1.0',NULL,0,0,0,'','{"protocol": {"title": "SFW-06: what limits the speed of ML-NMR", "aims": "Multilevel network meta-regression (ML-NMR) averages each aggregate arm''s likelihood over Q integration points. The claim is that this arithmetic sets the cost of a fit. The refuting sentence is that the cost of an effective draw depends on the sampler''s geometry instead, so that integration rows are the wrong measure of a problem''s size. A verdict on cost belongs to one implementation, here itcq''s Stan program.", "design": "Each task simulates a network: one study of P against A with individual data and 200 people an arm, and S studies of P against B with 100 an arm that report only summaries of their covariates. The p covariates are independent normals with SD 1, whose mean is 0 in the first study and spaced evenly from \u22121 to 1 over the others. The linear predictor is \u22120.5 plus 0.3 times their sum, plus \u22120.3 + 0.2 x1 on A or \u22120.5 + 0.3 x1 on B. Outcomes are binary with a logit link, or Weibull times of shape 1.3 censored uniformly between 5 and 40. E1 crosses the outcome, fixed or random effects, S of 4 or 16, p of 2 or 5 and Q from 32 to 512, and adds two null cells with no regression: 82 cells of 5 repeats. E2 has 8 cells of 3 repeats: binomial, S = 16, p = 2 at Q = 32, 128 and 512 with both kinds of effects, and fixed-effect survival, S = 4, p = 2 at Q = 32 and 128.", "estimands": "CPU per effective draw is t_grad times G. t_grad is the user CPU of one gradient of the log density. G is the number of leapfrog steps after warm-up for each bulk effective draw of the contrast of B with A at x1 = 0.5. Their elasticities in Q, e_g and e_G, are slopes of log on log, and add up to e_C. The switch point Q* = a / c, from t_grad = a + cQ, is where integration becomes half of a gradient.", "methods": "The regression has all p covariates, and x1 modifies each treatment''s effect. Survival has proportional hazards and a cubic M-spline baseline for each study, with 7 internal knots. The points come from a Sobol'' sequence. E1 repeats the gradient at one point near the origin until it has used at least 1 CPU second. E2 runs 2 chains of NUTS in turn, each with 500 warm-up and 500 kept draws, at a target acceptance of 0.8 for fixed effects and 0.95 for random effects.", "performance": "Integration rows bind if e_C is at least 0.7 for both fixed and random effects in the binomial cells with S = 16 and p = 2. The claim is refuted if both are at most 0.3, and otherwise the result is mixed. An e_G of \u22120.2 or less is the falsifier. Whole fits must scale within 0.2 of e_C. The positive control needs an e_g of at least 0.85 in the largest survival cells, and the null control a ratio of 0.8 to 1.25 between Q = 512 and Q = 32. The same band tests whether S and Q matter only through their product. Wherever Q* exceeds the default of 64, the refuting sentence holds at the default, whatever e_C is. MCSEs come from the variation between a cell''s repeats. With 3 or 5 of those an MCSE is itself rough, and intervals of \u00b11.96 MCSE are too narrow."}, "departures": ["The subject is itcq''s own Stan program under CmdStan, not multinma 0.9.1 under rstan. Its posterior and parameters are those of multinma 0.8.0, so the geometry is the same, but its arithmetic is cheaper, and the verdict need not carry over to multinma. The study sfw06-multinma measures multinma itself.", "t_grad is timed over the steps of one static HMC trajectory, less a run of one step. So it includes a leapfrog''s update of position and momentum, but no call from R, which takes about 18 microseconds and flattens multinma''s slope.", "The Sobol'' points are SciPy''s, which equal multinma''s only for the first two covariates. Every E2 cell has two, and E1''s work does not depend on the points'' values.", "Random numbers for the networks come from NumPy, not R, so they differ from those of the protocol''s own code.", "The contrast is taken at x1 = 0.5 on the covariate''s own scale. The protocol''s code took it on the centred scale, whose origin is close to zero here.", "The protocol does not say which effects the positive control has: it uses fixed effects.", "The protocol does not say how a + cQ is fitted. It is weighted by the inverse square of each cell''s mean, because timing noise is multiplicative and an unweighted intercept can come out negative.", "Not a departure, but the protocol made two choices after trial runs: one effect modifier and wider study means, since fuller models diverged; and the null control''s band, since one timing gave a ratio of 0.86."], "reference": null, "min_complete": 0.9, "planned": "{\"seed\":20261606,\"cells\":[{\"cell\":{\"Q\":32,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":4,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":64,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":256,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"random\",\"experiment\":\"E1\",\"outcome\":\"mspline\",\"p\":5,\"regression\":true},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":false},\"repeats\":5},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E1\",\"outcome\":\"binomial\",\"p\":2,\"regression\":false},\"repeats\":5},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E2\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":3},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E2\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":3},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"fixed\",\"experiment\":\"E2\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":3},{\"cell\":{\"Q\":32,\"S\":16,\"effects\":\"random\",\"experiment\":\"E2\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":3},{\"cell\":{\"Q\":128,\"S\":16,\"effects\":\"random\",\"experiment\":\"E2\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":3},{\"cell\":{\"Q\":512,\"S\":16,\"effects\":\"random\",\"experiment\":\"E2\",\"outcome\":\"binomial\",\"p\":2,\"regression\":true},\"repeats\":3},{\"cell\":{\"Q\":32,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E2\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":3},{\"cell\":{\"Q\":128,\"S\":4,\"effects\":\"fixed\",\"experiment\":\"E2\",\"outcome\":\"mspline\",\"p\":2,\"regression\":true},\"repeats\":3}]}"}','{"seed":20261606,"cells":[{"cell":{"Q":32,"S":16,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":true},"repeats":2},{"cell":{"Q":512,"S":16,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":true},"repeats":2},{"cell":{"Q":32,"S":16,"effects":"random","experiment":"E1","outcome":"binomial","p":2,"regression":true},"repeats":2},{"cell":{"Q":512,"S":16,"effects":"random","experiment":"E1","outcome":"binomial","p":2,"regression":true},"repeats":2},{"cell":{"Q":32,"S":16,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":false},"repeats":2},{"cell":{"Q":512,"S":16,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":false},"repeats":2},{"cell":{"Q":128,"S":16,"effects":"fixed","experiment":"E1","outcome":"mspline","p":5,"regression":true},"repeats":2},{"cell":{"Q":512,"S":16,"effects":"fixed","experiment":"E1","outcome":"mspline","p":5,"regression":true},"repeats":2},{"cell":{"Q":128,"S":4,"effects":"fixed","experiment":"E1","outcome":"binomial","p":2,"regression":true},"repeats":2},{"cell":{"Q":32,"S":16,"effects":"fixed","experiment":"E2","outcome":"binomial","p":2,"regression":true},"repeats":2},{"cell":{"Q":512,"S":16,"effects":"fixed","experiment":"E2","outcome":"binomial","p":2,"regression":true},"repeats":2},{"cell":{"Q":32,"S":16,"effects":"random","experiment":"E2","outcome":"binomial","p":2,"regression":true},"repeats":2},{"cell":{"Q":512,"S":16,"effects":"random","experiment":"E2","outcome":"binomial","p":2,"regression":true},"repeats":2}]}');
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
INSERT INTO "itcq_worker" VALUES(1,'eca0f67b242f4a57bc7f8d6bec22938e','host','host',3226,'AMD EPYC (cpu family 26, model 2)','stopped',1.79909549075001335143e+09,1.7990954909420058727e+09,2.181640625,NULL);
INSERT INTO "itcq_worker" VALUES(2,'da78cc3a3dcf406fa8521129ada92c76','host','host',3232,'AMD EPYC (cpu family 26, model 2)','stopped',1.7990954915230126381e+09,1.79909549582799816128e+09,2.24755859375,NULL);
CREATE INDEX itcq_cell_study ON itcq_cell (study_id);
CREATE INDEX itcq_task_pending ON itcq_task (study_id, id) WHERE state = 'pending';
CREATE INDEX itcq_task_running ON itcq_task (worker_id) WHERE state = 'running';
CREATE INDEX itcq_task_warned ON itcq_task (study_id) WHERE warnings IS NOT NULL;
CREATE INDEX itcq_worker_alive ON itcq_worker (id) WHERE state = 'alive';
CREATE INDEX itcq_failure_time ON itcq_failure (failed_at);
CREATE VIEW itcq_clock AS SELECT (julianday('now') - 2440587.5) * 86400 AS now;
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
CREATE VIEW "results_pair" AS SELECT task_id, itcq_factors_1.c1 AS "n", rep, method, itcq_metrics_1.c3 AS "df", itcq_metrics_1.c5 AS "estimand", itcq_metrics_1.c1 AS "estimate", itcq_metrics_1.c2 AS "se", itcq_metrics_1.c4 AS "truth", error, cpu_seconds, load_average FROM itcq_metrics_1 JOIN itcq_factors_1 USING (cell_id) WHERE superseded_by IS NULL;
CREATE VIEW "superseded_pair" AS SELECT task_id, itcq_factors_1.c1 AS "n", rep, method, itcq_metrics_1.c3 AS "df", itcq_metrics_1.c5 AS "estimand", itcq_metrics_1.c1 AS "estimate", itcq_metrics_1.c2 AS "se", itcq_metrics_1.c4 AS "truth", error, cpu_seconds, load_average, (SELECT code_hash FROM itcq_version v WHERE v.id = itcq_metrics_1.version_id) AS code_hash FROM itcq_metrics_1 JOIN itcq_factors_1 USING (cell_id) WHERE superseded_by IS NOT NULL;
CREATE UNIQUE INDEX itcq_metrics_3_task ON itcq_metrics_3 (task_id, ordinal) WHERE superseded_by IS NULL;
CREATE VIEW "results_sfw06_pilot" AS SELECT task_id, itcq_factors_3.c1 AS "experiment", itcq_factors_3.c2 AS "outcome", itcq_factors_3.c3 AS "effects", itcq_factors_3.c4 AS "S", itcq_factors_3.c5 AS "p", itcq_factors_3.c6 AS "regression", itcq_factors_3.c7 AS "Q", rep, method, itcq_metrics_3.c1 AS "G", itcq_metrics_3.c8 AS "divergence_rate", itcq_metrics_3.c5 AS "ess_bulk", itcq_metrics_3.c6 AS "ess_tail", itcq_metrics_3.c2 AS "fit_cpu", itcq_metrics_3.c3 AS "leapfrogs", itcq_metrics_3.c4 AS "leapfrogs_sampling", itcq_metrics_3.c10 AS "processor", itcq_metrics_3.c7 AS "rhat", itcq_metrics_3.c9 AS "treedepth", error, cpu_seconds, load_average FROM itcq_metrics_3 JOIN itcq_factors_3 USING (cell_id) WHERE superseded_by IS NULL;
CREATE VIEW "superseded_sfw06_pilot" AS SELECT task_id, itcq_factors_3.c1 AS "experiment", itcq_factors_3.c2 AS "outcome", itcq_factors_3.c3 AS "effects", itcq_factors_3.c4 AS "S", itcq_factors_3.c5 AS "p", itcq_factors_3.c6 AS "regression", itcq_factors_3.c7 AS "Q", rep, method, itcq_metrics_3.c1 AS "G", itcq_metrics_3.c8 AS "divergence_rate", itcq_metrics_3.c5 AS "ess_bulk", itcq_metrics_3.c6 AS "ess_tail", itcq_metrics_3.c2 AS "fit_cpu", itcq_metrics_3.c3 AS "leapfrogs", itcq_metrics_3.c4 AS "leapfrogs_sampling", itcq_metrics_3.c10 AS "processor", itcq_metrics_3.c7 AS "rhat", itcq_metrics_3.c9 AS "treedepth", error, cpu_seconds, load_average, (SELECT code_hash FROM itcq_version v WHERE v.id = itcq_metrics_3.version_id) AS code_hash FROM itcq_metrics_3 JOIN itcq_factors_3 USING (cell_id) WHERE superseded_by IS NOT NULL;
COMMIT;
