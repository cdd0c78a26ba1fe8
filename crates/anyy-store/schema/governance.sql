-- Approvals and questions: whatever waits for the owner.
CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    call_id TEXT NOT NULL,
    status TEXT NOT NULL,          -- pending, approved, denied, answered, expired or cancelled
    -- How far it has been acted on: parked (its turn waits), detached (the turn went on), live (a running tool
    -- waits), claimed (the replay began) or settled (its outcome is recorded).
    stage TEXT NOT NULL,
    in_turn INTEGER NOT NULL,      -- its outcome is the result of a turn's open call
    shown TEXT NOT NULL,           -- JSON: what the owner sees
    replay TEXT,                   -- JSON: the call and plan to run; NULL for questions and once settled
    replay_hash TEXT,
    reply TEXT,                    -- the owner's reason or answer
    decided_by TEXT,
    created_at INTEGER NOT NULL,
    decided_at INTEGER
);
CREATE INDEX approvals_in_session ON approvals (session_id);
CREATE INDEX approvals_open ON approvals (created_at) WHERE stage != 'settled';

CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    holder TEXT NOT NULL,          -- session:ID, workspace:PATH or job:ID
    scope TEXT NOT NULL,           -- JSON
    created_at INTEGER NOT NULL,
    UNIQUE (holder, scope)
);

-- Each row's hash covers its fields and the hash of the row before it.
CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    category TEXT NOT NULL,
    event TEXT NOT NULL,
    session_id TEXT,
    tool TEXT,
    detail TEXT NOT NULL,          -- JSON
    hash TEXT NOT NULL
);
CREATE INDEX audit_by_category ON audit (category, seq);

-- The latest tool calls, for latency figures.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    status TEXT NOT NULL,
    micros INTEGER NOT NULL
);
