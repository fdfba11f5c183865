-- What agents last said. Lists splice the JSON texts without parsing them.
CREATE TABLE nodes (
    name TEXT PRIMARY KEY,
    joined_us BIGINT NOT NULL,
    seen_us BIGINT,
    offline_us BIGINT NOT NULL, -- when it is offline, unless it reports again
    health TEXT NOT NULL DEFAULT 'offline',
    process_count BIGINT NOT NULL DEFAULT 0,
    pod_count BIGINT NOT NULL DEFAULT 0,
    admin_labels TEXT NOT NULL DEFAULT '{}',
    -- These are as in node_report.h.
    hash BIGINT NOT NULL DEFAULT 0,
    version TEXT NOT NULL DEFAULT 'null',
    reasons TEXT NOT NULL DEFAULT '[]',
    watch TEXT NOT NULL DEFAULT 'null',
    tenants TEXT NOT NULL DEFAULT '',
    places TEXT NOT NULL DEFAULT '',
    own_labels TEXT NOT NULL DEFAULT '{}',
    gpus TEXT NOT NULL DEFAULT '',
    processes TEXT NOT NULL DEFAULT '[]',
    pods TEXT NOT NULL DEFAULT '[]'
);

CREATE TABLE records (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    created_us BIGINT NOT NULL,
    finished_us BIGINT,
    author TEXT NOT NULL,
    parameters_json TEXT NOT NULL,
    namespaces_json TEXT NOT NULL, -- empty if it is node-wide
    node_count BIGINT NOT NULL,
    revision BIGINT NOT NULL DEFAULT 0, -- a late result raises it
    claimed_us BIGINT NOT NULL DEFAULT 0, -- until when a replica may analyse it
    claims BIGINT NOT NULL DEFAULT 0,
    reason TEXT,
    title TEXT,
    verdict TEXT,
    notes_json TEXT, -- further members of its object
    report_json TEXT
);
CREATE INDEX records_by_status ON records (status, id);

CREATE TABLE record_namespaces (
    record TEXT NOT NULL,
    namespace TEXT NOT NULL,
    PRIMARY KEY (record, namespace)
);

-- Records whose blobs may still exist.
CREATE TABLE deleted_records (
    id TEXT PRIMARY KEY,
    sweep_us BIGINT NOT NULL
);

-- One node's share of a record. An upload, whose node is '', and a fallback are tasks too.
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    record TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    node TEXT NOT NULL,
    type TEXT NOT NULL,
    status TEXT NOT NULL, -- pending, running, completed, failed or cancelled
    is_open BIGINT NOT NULL, -- 1 while it is pending or running
    start_us BIGINT NOT NULL,
    lease_us BIGINT NOT NULL,
    deadline_us BIGINT NOT NULL,
    job_has_ended BIGINT NOT NULL DEFAULT 0, -- 1 if its result yields to a fallback
    reason TEXT,
    file TEXT NOT NULL,
    parts BIGINT,
    bytes BIGINT,
    spec_json TEXT NOT NULL
);
CREATE UNIQUE INDEX tasks_by_record ON tasks (record, ordinal, type);
CREATE INDEX open_tasks_by_node ON tasks (node) WHERE is_open = 1;
CREATE INDEX open_tasks_by_record ON tasks (record) WHERE is_open = 1;

CREATE TABLE task_parts (
    task TEXT NOT NULL,
    number BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    PRIMARY KEY (task, number)
);

-- How a replica learns that agents which wait on it have news.
CREATE TABLE wakeups (
    serial BIGINT PRIMARY KEY,
    replica TEXT NOT NULL,
    nodes_json TEXT -- NULL for all
);

CREATE TABLE fleet_counters (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
