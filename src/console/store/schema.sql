-- One row, with the id that the file console/id in the blob store has too.
CREATE TABLE console (
    one BIGINT PRIMARY KEY,
    id TEXT NOT NULL,
    is_paired BIGINT NOT NULL DEFAULT 0 -- the file has been written
);

-- When each sweep is next due. The replica that moves that time on does the sweep.
CREATE TABLE sweeps (
    name TEXT PRIMARY KEY,
    due_us BIGINT NOT NULL
);
