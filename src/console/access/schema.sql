CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    namespaces_json TEXT, -- NULL for all
    node TEXT, -- of an agent
    is_from_file BIGINT NOT NULL DEFAULT 0,
    created_us BIGINT NOT NULL,
    expires_us BIGINT,
    revoked_us BIGINT
);
CREATE UNIQUE INDEX tokens_by_node ON tokens (node) WHERE revoked_us IS NULL;

-- Browsers that have signed in.
CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    token TEXT NOT NULL,
    expires_us BIGINT NOT NULL
);

CREATE TABLE audit (
    id TEXT PRIMARY KEY,
    time_us BIGINT NOT NULL,
    author TEXT,
    token TEXT,
    action TEXT NOT NULL,
    subject TEXT,
    status BIGINT, -- NULL until it has been answered
    address TEXT
);
CREATE INDEX audit_by_time ON audit (time_us);
