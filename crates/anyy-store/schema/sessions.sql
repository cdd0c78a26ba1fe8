-- Times are Unix milliseconds throughout the schema.

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL DEFAULT '',
    origin TEXT NOT NULL,          -- the surface that made it: cli, dashboard, channel, automation, child, call...
    audience TEXT NOT NULL,        -- owner or shared
    address TEXT,                  -- the chat that its notices go to
    workspace TEXT NOT NULL,
    cwd TEXT,                      -- where its shell stands, if not in the workspace
    toolsets TEXT,                 -- JSON list; NULL when it stores none
    skills TEXT NOT NULL DEFAULT '[]',
    model TEXT,
    host TEXT,
    job TEXT,                      -- the automation that it runs for
    parent_id TEXT REFERENCES sessions ON DELETE CASCADE,
    outside TEXT,                  -- the first outside text that it read
    prompt TEXT,                   -- the system prompt, fixed until the next compaction
    summary TEXT,                  -- stands for the messages before context_from
    context_from INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
);
CREATE INDEX sessions_recent ON sessions (updated_at);
CREATE INDEX sessions_children ON sessions (parent_id) WHERE parent_id IS NOT NULL;

-- Rows are only ever added, or deleted with their session. Ids are never reused.
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    role TEXT NOT NULL,            -- user, assistant, tool, or note for what the runtime adds
    text TEXT NOT NULL,            -- for people and search; a tool result at its stored budget
    body TEXT NOT NULL,            -- JSON: the provider-neutral message that the model gets
    meta TEXT,                     -- JSON: a result's call, status and metadata; a user message's attachments
    created_at INTEGER NOT NULL
);
CREATE INDEX messages_in_session ON messages (session_id, id);

-- What was sent to a session. A row is taken in the transaction that makes it a message.
CREATE TABLE inputs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key TEXT UNIQUE,               -- the sender's name for it, so that a repeat is dropped
    body TEXT,                     -- JSON; NULL once taken
    created_at INTEGER NOT NULL
);
CREATE INDEX inputs_in_session ON inputs (session_id, body IS NULL);

-- The turn that a session is in. The row goes when the turn ends.
CREATE TABLE turns (
    session_id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    waiting INTEGER NOT NULL DEFAULT 0,
    denied INTEGER NOT NULL DEFAULT 0,  -- the owner refused something, so grants allow nothing
    stopped_at_input INTEGER,      -- set by a stop: the last input that it covers
    state TEXT NOT NULL            -- JSON
) WITHOUT ROWID;

-- Links that a session saw verbatim, and hosts that its user named.
CREATE TABLE vouched (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    target TEXT NOT NULL,
    PRIMARY KEY (session_id, target)
) WITHOUT ROWID;

CREATE TABLE children (
    session_id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    parent_id TEXT NOT NULL,
    joined_by TEXT,                -- the call that waits for it; NULL when it reports on its own
    parent_toolsets TEXT,          -- JSON: the explicit list of the turn that started it
    goal TEXT NOT NULL,
    status TEXT NOT NULL,          -- running, completed, failed or cancelled
    result TEXT
);
CREATE INDEX children_of ON children (parent_id);

CREATE TABLE usage (
    session_id TEXT NOT NULL,      -- outlives the session, so that deleting one refunds nothing
    day TEXT NOT NULL,
    model TEXT NOT NULL,
    job TEXT,
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    PRIMARY KEY (session_id, day, model)
) WITHOUT ROWID;
CREATE INDEX usage_by_day ON usage (day);
