CREATE TABLE configs (
    name TEXT PRIMARY KEY,
    created_us BIGINT NOT NULL,
    changed_us BIGINT NOT NULL,
    author TEXT NOT NULL,
    body_json TEXT NOT NULL
);

CREATE TABLE plans (
    name TEXT PRIMARY KEY,
    created_us BIGINT NOT NULL,
    changed_us BIGINT NOT NULL,
    author TEXT NOT NULL,
    body_json TEXT NOT NULL,
    config TEXT NOT NULL
);

-- A request to a node's History API, for as long as its caller waits.
CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    node TEXT NOT NULL,
    deadline_us BIGINT NOT NULL,
    spec_json TEXT NOT NULL,
    is_taken BIGINT NOT NULL DEFAULT 0,
    status BIGINT, -- NULL until it is answered
    answer TEXT -- by zstd, in base64
);
CREATE INDEX questions_by_node ON questions (node);

-- One stall of one job, however many nodes report it.
CREATE TABLE stalls (
    record TEXT PRIMARY KEY,
    node TEXT NOT NULL, -- the first to report it
    created_us BIGINT NOT NULL,
    job TEXT NOT NULL, -- this and the next four are as in stalled_job.h
    time_us BIGINT NOT NULL,
    end_us BIGINT NOT NULL,
    report_json TEXT NOT NULL,
    members_json TEXT NOT NULL,
    ended_json TEXT NOT NULL DEFAULT '{}',
    is_announced BIGINT NOT NULL DEFAULT 0,
    tend_us BIGINT -- when it is next looked at; NULL for never
);
CREATE INDEX stalls_by_job ON stalls (job, end_us);
CREATE INDEX stalls_by_node ON stalls (node, created_us);
CREATE INDEX stalls_to_tend ON stalls (tend_us) WHERE tend_us IS NOT NULL;

CREATE TABLE stall_reports (
    node TEXT NOT NULL,
    incident TEXT NOT NULL,
    record TEXT NOT NULL,
    received_us BIGINT NOT NULL,
    title TEXT NOT NULL,
    location TEXT,
    PRIMARY KEY (node, incident)
);
CREATE INDEX stall_reports_by_record ON stall_reports (record);

CREATE TABLE webhooks (
    record TEXT PRIMARY KEY,
    created_us BIGINT NOT NULL,
    body TEXT NOT NULL,
    status TEXT NOT NULL, -- pending, delivered or failed
    attempts BIGINT NOT NULL DEFAULT 0,
    reason TEXT, -- why the last one failed
    due_us BIGINT NOT NULL
);
CREATE INDEX pending_webhooks ON webhooks (due_us) WHERE status = 'pending';
