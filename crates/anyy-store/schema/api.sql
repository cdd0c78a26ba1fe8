-- Where each conversation of the OpenAI-compatible endpoint stands. Its clients name no session: they send the whole
-- history again.
CREATE TABLE api_conversations (
    session_id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    history TEXT,                  -- a hash of the messages as the client has them; NULL while a reply is under way
    instructions TEXT NOT NULL     -- a hash of the system messages that the session was last given
) WITHOUT ROWID;
CREATE INDEX api_conversations_by_history ON api_conversations (history);
