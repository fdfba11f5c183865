-- How often a record's analysis has been put off, since a store or the cache failed.
ALTER TABLE records ADD COLUMN setbacks BIGINT NOT NULL DEFAULT 0;
