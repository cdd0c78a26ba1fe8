//! The SQLite schema, its migrations, search and the audit chain.
