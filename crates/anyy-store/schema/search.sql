-- The full-text index. It holds nothing that cannot be made again from `messages`, and a rebuild runs this file again.

-- A row's id is its message's. It stores no text, only where each word is.
CREATE VIRTUAL TABLE message_index USING fts5 (
    words,
    content = '',
    contentless_delete = 1,
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
);

CREATE TRIGGER message_index_delete AFTER DELETE ON messages WHEN old.role IN ('user', 'assistant') BEGIN
    DELETE FROM message_index WHERE rowid = old.id;
END;

CREATE TABLE message_index_mark (last_indexed INTEGER NOT NULL);
INSERT INTO message_index_mark VALUES (0);
