-- What `anyy import` has brought into the database. A row outlives its target, so that what the owner has deleted
-- does not come back with the next import.
CREATE TABLE imports (
    agent TEXT NOT NULL,           -- hermes or openclaw
    kind TEXT NOT NULL,            -- memory, job or conversation
    key TEXT NOT NULL,             -- its id there, or the hash of a memory
    target TEXT NOT NULL,          -- its id here
    until INTEGER,                 -- a conversation's latest imported time
    messages INTEGER,              -- and how many messages its session had then
    PRIMARY KEY (agent, kind, key, target)
) WITHOUT ROWID;
