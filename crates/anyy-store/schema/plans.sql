-- Changes that were made to files. A plan outlives its session, so that it can still be undone.
CREATE TABLE plans (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workspace TEXT NOT NULL,
    host TEXT,                     -- where it was applied, if not here; that machine keeps what undo needs
    session_id TEXT,
    call_id TEXT,
    tool TEXT NOT NULL,
    summary TEXT NOT NULL,
    headline TEXT NOT NULL,
    status TEXT NOT NULL,          -- applying, applied, undone or expired
    undoes TEXT,                   -- the plan that this one took back
    bytes INTEGER NOT NULL,        -- what keeping it costs
    created_at INTEGER NOT NULL
);
CREATE INDEX plans_in_workspace ON plans (workspace, seq);
CREATE INDEX plans_under_way ON plans (id) WHERE status = 'applying';

-- The bulk of a plan, until it expires.
CREATE TABLE plan_contents (
    plan_id TEXT PRIMARY KEY REFERENCES plans (id) ON DELETE CASCADE,
    uncovered TEXT NOT NULL,       -- JSON: paths that a command changed and undo cannot restore
    preview TEXT NOT NULL,         -- JSON
    changes TEXT NOT NULL          -- JSON
);
