-- `room` is the shared chat that a row was made in, and that alone sees it beside the owner. NULL is the owner's own.
-- `outside` names the outside text that the session had read when the model wrote the row.

CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,            -- profile, preference, fact or note
    content TEXT NOT NULL,
    source TEXT NOT NULL,          -- owner, an import's name, or the session that wrote it
    room TEXT,
    outside TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL,
    notes TEXT NOT NULL DEFAULT '',
    status TEXT NOT NULL,          -- open, in_progress, done or cancelled
    priority TEXT NOT NULL,        -- low, normal or high
    due_at INTEGER,
    all_day INTEGER NOT NULL DEFAULT 0,
    remind_at INTEGER,
    room TEXT,
    address TEXT,                  -- the chat that its reminder goes to
    outside TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    task_id INTEGER REFERENCES tasks ON DELETE CASCADE,  -- the task that it reminds of
    definition TEXT NOT NULL,      -- JSON
    room TEXT,
    paused INTEGER NOT NULL DEFAULT 0,
    next_at INTEGER,               -- the first occurrence that is not claimed; NULL if paused or finished
    created_at INTEGER NOT NULL
);
CREATE INDEX jobs_due ON jobs (next_at) WHERE next_at IS NOT NULL;
CREATE INDEX jobs_of_task ON jobs (task_id) WHERE task_id IS NOT NULL;

-- An occurrence is claimed by adding its row here and moving `next_at` on, in one transaction.
CREATE TABLE job_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    due_at INTEGER NOT NULL,
    late INTEGER NOT NULL DEFAULT 0,
    -- How the work went: queued, running, completed, silent, failed, cancelled, missed or skipped.
    status TEXT NOT NULL,
    output TEXT,
    session_id TEXT,
    notice_id TEXT,                -- the outbox's record of how the delivery went
    finished_at INTEGER
);
CREATE INDEX job_runs_of_job ON job_runs (job_id, id);
CREATE INDEX job_runs_open ON job_runs (status) WHERE finished_at IS NULL;
