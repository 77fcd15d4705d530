-- The store holds what was observed. No row is ever removed, and verdicts are derived on reading.
-- A `uid` stays with its row when one database is merged into another, where the `id` changes.

-- Logs, answers and patches, byte for byte and each stored once.
CREATE TABLE blobs (
    sha256 TEXT PRIMARY KEY,
    bytes  BLOB NOT NULL
) STRICT;

-- One sitting: the arms of one task, measured side by side on one slot.
CREATE TABLE runs (
    id            INTEGER PRIMARY KEY,
    uid           BLOB NOT NULL UNIQUE DEFAULT (randomblob(16)),
    task_id       TEXT NOT NULL,
    human_commit  TEXT NOT NULL,
    task          TEXT NOT NULL,    -- JSON: the whole task, as it ran
    parent_tree   TEXT NOT NULL,
    human_tree    TEXT NOT NULL,
    human_patch   TEXT NOT NULL REFERENCES blobs,
    executor      TEXT NOT NULL,
    base_image    TEXT,
    models        TEXT NOT NULL,    -- JSON: each with its revision
    hardware      TEXT NOT NULL,    -- JSON
    host          TEXT NOT NULL,    -- its name, to be masked in what is published
    planned       TEXT NOT NULL,    -- JSON: the agent, model and index of each sample that it was to settle
    study         TEXT,             -- JSON: for an arm of a study, its place in the study
    max_launches  INTEGER NOT NULL,
    seed          INTEGER NOT NULL,
    is_demo       INTEGER NOT NULL,
    setup_key     TEXT NOT NULL,    -- a hash of all that could change a result
    evalk_version TEXT NOT NULL,
    started_at    TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_task ON runs (task_id, human_commit);
CREATE INDEX runs_by_setup ON runs (setup_key);

CREATE TABLE launches (
    id         INTEGER PRIMARY KEY,
    uid        BLOB NOT NULL UNIQUE DEFAULT (randomblob(16)),
    run_id     INTEGER NOT NULL REFERENCES runs,
    tree       TEXT NOT NULL,       -- the arm
    image      TEXT NOT NULL,       -- what it started from
    phase      TEXT NOT NULL,
    block      INTEGER NOT NULL,
    started_at TEXT NOT NULL,
    duration_s REAL NOT NULL,
    trace      TEXT,                -- JSON: which of the changed functions ran
    telemetry  TEXT NOT NULL,       -- JSON
    cause      TEXT,
    error      TEXT,
    CHECK ((cause IS NULL) = (error IS NULL))
) STRICT;
CREATE INDEX launches_by_arm ON launches (run_id, tree);

-- The commands of a launch: its build, server, rounds and check.
CREATE TABLE steps (
    launch_id     INTEGER NOT NULL REFERENCES launches,
    position      INTEGER NOT NULL,
    role          TEXT NOT NULL,
    command       TEXT NOT NULL,
    ending        TEXT NOT NULL,
    started_s     REAL NOT NULL,    -- since the launch began
    elapsed_s     REAL NOT NULL,    -- by the runner's clock
    log           TEXT NOT NULL REFERENCES blobs,
    omitted_bytes INTEGER NOT NULL, -- cut from the middle of a very long log
    answer        TEXT NOT NULL REFERENCES blobs,
    workload      INTEGER,          -- for a round: the position of its workload in the task
    reading       TEXT,             -- for a round: JSON, as parsed from the log
    power_w       REAL,             -- for a round: the mean power of the GPUs while it measured
    PRIMARY KEY (launch_id, position)
) STRICT;

CREATE TABLE samples (
    id           INTEGER PRIMARY KEY,
    uid          BLOB NOT NULL UNIQUE DEFAULT (randomblob(16)),
    run_id       INTEGER NOT NULL REFERENCES runs,
    item_id      TEXT NOT NULL,
    agent_name   TEXT NOT NULL,
    model_name   TEXT NOT NULL,
    sample_index INTEGER NOT NULL,
    patch        TEXT NOT NULL REFERENCES blobs,
    tree         TEXT,
    repairs      TEXT NOT NULL,     -- JSON
    flags        TEXT NOT NULL,     -- JSON
    overlap      TEXT,              -- JSON: the files and functions that it shares with the human's commit
    status       TEXT NOT NULL,
    cause        TEXT,
    error        TEXT,
    recorded_at  TEXT NOT NULL,
    CHECK ((cause IS NULL) = (error IS NULL))
) STRICT;
CREATE INDEX samples_by_name ON samples (run_id, agent_name, model_name, sample_index);

-- Files from elsewhere, byte for byte. All but tables of results are read again whenever they are shown.
CREATE TABLE imports (
    id          INTEGER PRIMARY KEY,
    kind        TEXT NOT NULL,
    name        TEXT NOT NULL,
    file        TEXT NOT NULL UNIQUE REFERENCES blobs,
    imported_at TEXT NOT NULL
) STRICT;

-- The result rows in those files. For one sample, the row from the latest import stands.
CREATE TABLE imported_rows (
    import_id INTEGER NOT NULL REFERENCES imports,
    sample    TEXT NOT NULL,        -- a hash of its item_id, commit, agent, model and index
    row       TEXT NOT NULL,        -- JSON
    PRIMARY KEY (sample, import_id)
) STRICT;

-- What a model said of a patch. It never changes a verdict.
CREATE TABLE labels (
    id          INTEGER PRIMARY KEY,
    patch       TEXT NOT NULL REFERENCES blobs,
    human_tree  TEXT NOT NULL,
    model       TEXT NOT NULL,
    prompt_key  TEXT NOT NULL,      -- a hash of all that the model was shown
    target      TEXT NOT NULL,
    approach    TEXT NOT NULL,
    reply       TEXT NOT NULL,
    labelled_at TEXT NOT NULL,
    UNIQUE (patch, human_tree, model, prompt_key)
) STRICT;

-- An empty patch has the parent's tree, but not the parent's launches.
CREATE VIEW described_samples AS
SELECT s.*, r.task_id, r.is_demo,
       (SELECT total(duration_s) FROM launches l
        WHERE l.run_id = s.run_id AND l.tree = s.tree AND l.tree <> r.parent_tree) AS duration_s,
       (SELECT max(image) FROM launches l
        WHERE l.run_id = s.run_id AND l.tree = s.tree AND l.tree <> r.parent_tree AND phase <> 'build') AS image
FROM samples s JOIN runs r ON r.id = s.run_id;

-- The result that stands for each sample: its latest, except that a fault of the host never hides a finished result
-- for the same patch.
CREATE VIEW current_samples AS
SELECT * FROM described_samples WHERE id IN (
    SELECT max(id) FROM (
        SELECT s.id, s.status, r.task_id, r.human_commit, s.agent_name, s.model_name, s.sample_index,
               max(s.status <> 'infra_error') OVER (
                   PARTITION BY r.task_id, r.human_commit, s.agent_name, s.model_name, s.sample_index, s.patch
               ) AS patch_is_finished
        FROM samples s JOIN runs r ON r.id = s.run_id
    )
    WHERE status <> 'infra_error' OR NOT patch_is_finished
    GROUP BY task_id, human_commit, agent_name, model_name, sample_index
);
