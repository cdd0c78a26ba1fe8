-- Each included MCP tool as it was when the owner included it.
CREATE TABLE mcp_pins (
    server TEXT NOT NULL,
    tool TEXT NOT NULL,            -- the server's own name for it
    fingerprint TEXT NOT NULL,     -- empty if the server did not offer it then
    PRIMARY KEY (server, tool)
) WITHOUT ROWID;

-- OAuth logins. One is used only for the address that it was made for.
CREATE TABLE mcp_logins (
    server TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    client_secret TEXT,
    challenge TEXT,                -- the server's WWW-Authenticate header, which says where its metadata is
    wanted_scope TEXT,             -- what a refused call asked for; the next login adds it
    credentials TEXT NOT NULL      -- JSON: client id, tokens and issuer
);
