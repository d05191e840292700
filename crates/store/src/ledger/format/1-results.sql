-- Format 1: results, answers, usage and retention.

-- One row for each original. `used_ms` is the time of its last use. A pinned result is one that a
-- conversation depends on. `unkept` is null unless the store failed to take some of the bytes.
CREATE TABLE results (
    sequence     INTEGER PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    tool         TEXT NOT NULL,
    label        TEXT NOT NULL,
    directory    TEXT NOT NULL,
    created_ms   BIGINT NOT NULL,
    used_ms      BIGINT NOT NULL,            -- retention counts from here
    pinned       BIGINT NOT NULL DEFAULT 0,  -- kept longer, and outside the store's cap
    declined     BIGINT NOT NULL DEFAULT 0,  -- read_result does not serve it
    open         BIGINT NOT NULL,            -- a supervisor may still append
    stdout_bytes BIGINT NOT NULL,
    stderr_bytes BIGINT NOT NULL,
    disk_bytes   BIGINT NOT NULL,
    checksum     BIGINT,                     -- of a closed original that has no gap
    unkept       TEXT,                       -- why the store stopped taking its bytes
    cursor       BIGINT NOT NULL DEFAULT 0,  -- where the last answer ended
    run          TEXT,                       -- a command's state, as JSON
    leader       TEXT                        -- identifies a command's first process
);
CREATE INDEX open_results ON results (sequence) WHERE open = 1;

-- The ids of removed results, so that an error can tell them from ids that never existed.
CREATE TABLE removed (
    id         TEXT PRIMARY KEY,
    purged     BIGINT NOT NULL,
    removed_ms BIGINT NOT NULL
);

-- A fingerprint of each answer that toolspool gave, so that the gateway can recognise the answer.
CREATE TABLE answers (
    result TEXT NOT NULL REFERENCES results (id) ON DELETE CASCADE,
    digest BLOB NOT NULL,
    bytes  BIGINT NOT NULL,
    page   BIGINT NOT NULL,
    budget BIGINT NOT NULL,
    kept   TEXT,
    PRIMARY KEY (result, digest)
) WITHOUT ROWID;

-- Byte counts by day and tool, which outlive the results that they count. The counts of one day and
-- tool may be split over several rows, so that concurrent writers do not all wait for one row's
-- lock. These rows are called shards, and `lane` is the number of the shard.
CREATE TABLE usage (
    day       BIGINT NOT NULL,
    tool      TEXT NOT NULL,
    answers   BIGINT NOT NULL,
    produced  BIGINT NOT NULL,
    shown     BIGINT NOT NULL,
    read_back BIGINT NOT NULL,
    lane      BIGINT NOT NULL DEFAULT 0,  -- writers that would wait for one row add to several
    PRIMARY KEY (day, tool, lane)
) WITHOUT ROWID;

-- The state of retention, in a single row. `capped_bytes` is at least the size of the results that
-- are closed and not pinned, and each sweep makes it exact. `boot` and `uptime_ms` are the machine's
-- boot id and uptime at the last sweep. `name` is a random number that keeps this store's usage
-- apart from other stores' when it is copied to a shared store.
CREATE TABLE upkeep (
    swept_ms     BIGINT NOT NULL,
    capped_bytes BIGINT NOT NULL,
    boot         TEXT,                       -- the boot and its age at the last sweep
    uptime_ms    BIGINT NOT NULL DEFAULT 0,
    leap_ms      BIGINT NOT NULL DEFAULT 0,  -- how far the wall clock has leapt forward, and when it last did
    leapt_ms     BIGINT NOT NULL DEFAULT 0,
    name         BIGINT NOT NULL DEFAULT 0   -- tells an embedded store's usage from others' after a migration
);
INSERT INTO upkeep (swept_ms, capped_bytes) VALUES (0, 0);
