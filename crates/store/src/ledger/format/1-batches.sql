-- Format 1: the guard's tables.

-- A batch is the results of one round of tool calls.
CREATE TABLE batches (
    sequence   INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    state      TEXT NOT NULL,
    api        TEXT NOT NULL,
    previous   TEXT,             -- the batch before it in its conversation
    created_ms BIGINT NOT NULL,
    used_ms    BIGINT NOT NULL   -- retention counts from here
);

-- The results of each batch. A row holds none of the result's text. It outlives the original, so
-- that a purge never lets a withheld result through.
--
-- If the result is one of toolspool's own answers, `subject` is the result that the answer is
-- about. If `declines` is set, read_result refuses `original`, `attachments` and `subject` while
-- the batch is withheld.
CREATE TABLE batch_results (
    identity    BLOB PRIMARY KEY,
    batch       TEXT NOT NULL REFERENCES batches (id) ON DELETE CASCADE,
    ordinal     BIGINT NOT NULL,
    call_id     TEXT NOT NULL,
    tool        TEXT NOT NULL,
    failed      BIGINT NOT NULL,
    bytes       BIGINT NOT NULL,
    view_bytes  BIGINT,          -- absent for a result that is sent whole
    original    TEXT NOT NULL,
    attachments TEXT,            -- the original of its images and other blocks
    subject     TEXT,            -- the result that it is toolspool's own answer about
    declines    BIGINT NOT NULL  -- while it is withheld, read_result serves none of these three
) WITHOUT ROWID;
CREATE INDEX results_of_batch ON batch_results (batch);
CREATE INDEX results_by_original ON batch_results (original);
CREATE INDEX results_by_subject ON batch_results (subject) WHERE subject IS NOT NULL;

-- The stub, kept fields and view that are sent in place of a result. They are deleted with its
-- original.
CREATE TABLE replacements (
    original  TEXT PRIMARY KEY REFERENCES results (id) ON DELETE CASCADE,
    stub      TEXT NOT NULL,
    kept      TEXT,
    view_text TEXT
);

-- What happened to each batch. Rows are appended, and never updated.
CREATE TABLE batch_steps (
    sequence      INTEGER PRIMARY KEY,
    batch         TEXT NOT NULL REFERENCES batches (id) ON DELETE CASCADE,
    at_ms         BIGINT NOT NULL,
    step          TEXT NOT NULL,
    category      TEXT,
    input_tokens  BIGINT,
    output_tokens BIGINT
);
CREATE INDEX steps_of_batch ON batch_steps (batch);
