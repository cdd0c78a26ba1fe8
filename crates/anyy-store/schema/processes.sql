-- Commands that run in the background. A row without an end whose command is not running lost its gateway.
CREATE TABLE shell_jobs (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    workspace TEXT NOT NULL,
    command TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ending TEXT,                   -- JSON: how it ended, and what the model is told about that
    unread INTEGER NOT NULL DEFAULT 0, -- how many characters at the end of the log no poll has returned
    log TEXT NOT NULL DEFAULT ''   -- written at its end, masked
);
CREATE INDEX shell_jobs_of_session ON shell_jobs (session_id);
