CREATE TABLE tailrace_entries (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL);
CREATE VIEW tailrace_format AS SELECT 1 AS version
