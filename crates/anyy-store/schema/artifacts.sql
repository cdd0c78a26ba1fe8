CREATE TABLE artifacts (
    id TEXT PRIMARY KEY,
    session_id TEXT REFERENCES sessions ON DELETE CASCADE,  -- NULL until a turn attaches it
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    file TEXT NOT NULL,            -- its content's name in the artifact directory
    picture TEXT,                  -- an image's copy at a size that models accept
    created_at INTEGER NOT NULL
);
CREATE INDEX artifacts_in_session ON artifacts (session_id);
