-- An address is CHANNEL:CHAT or CHANNEL:CHAT:THREAD, with the platform's own ids.

-- Those whom the owner has paired.
CREATE TABLE channel_people (
    channel TEXT NOT NULL,
    user_id TEXT NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,            -- owner or guest
    chat TEXT NOT NULL,            -- their direct chat with the bot
    position TEXT,                 -- where that chat's history goes on after its last stored message
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (channel, user_id)
) WITHOUT ROWID;

-- The direct chats of those who were unpaired, to which jobs that they made must deliver nothing more.
CREATE TABLE channel_unpaired (
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    PRIMARY KEY (channel, chat)
) WITHOUT ROWID;

-- Groups in which every member may talk to Anyy.
CREATE TABLE channel_groups (
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    PRIMARY KEY (channel, chat)
) WITHOUT ROWID;

-- The latest pairing code for each role.
CREATE TABLE channel_codes (
    channel TEXT NOT NULL,
    role TEXT NOT NULL,
    code TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    used_by TEXT,                  -- a user id
    PRIMARY KEY (channel, role)
) WITHOUT ROWID;

-- What an adapter needs in order to resume.
CREATE TABLE channel_cursors (
    channel TEXT PRIMARY KEY,
    cursor TEXT
) WITHOUT ROWID;

-- The session that each chat or thread is in now.
CREATE TABLE channel_sessions (
    address TEXT PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    owner_present INTEGER NOT NULL DEFAULT 0  -- the latest message is the owner's
) WITHOUT ROWID;
CREATE INDEX channel_sessions_by_session ON channel_sessions (session_id);

-- A row is written before the platform is told that it arrived, and kept for days so that a repeat is known.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    key TEXT NOT NULL,
    chat TEXT NOT NULL,
    body TEXT,                     -- JSON; NULL once handled
    created_at INTEGER NOT NULL,
    UNIQUE (channel, key)
);
CREATE INDEX inbox_waiting ON inbox (channel, chat, id) WHERE body IS NOT NULL;

-- Each row is a message on its way, and afterwards its receipt. A chat's rows leave in order of seq.
CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    key TEXT UNIQUE,               -- the sender's name for it, so that a repeat is dropped
    channel TEXT NOT NULL,         -- or terminal
    chat TEXT NOT NULL,
    thread TEXT,
    session_id TEXT,               -- where it comes from
    approval_id TEXT,              -- what its buttons answer, until they have been taken off
    body TEXT NOT NULL,            -- JSON: text, artifacts and buttons
    status TEXT NOT NULL,          -- queued, sent or failed
    message_ids TEXT NOT NULL DEFAULT '[]',  -- JSON: the platform's id for each part sent so far
    attempts INTEGER NOT NULL DEFAULT 0,     -- failures since the last part was sent
    error TEXT,
    not_before INTEGER NOT NULL DEFAULT 0,   -- the end of a rate limit
    created_at INTEGER NOT NULL,
    finished_at INTEGER
);
CREATE INDEX outbox_queued ON outbox (channel, chat, seq) WHERE status = 'queued';
CREATE INDEX outbox_with_buttons ON outbox (approval_id) WHERE approval_id IS NOT NULL;
