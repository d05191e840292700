-- Results that a client has edited, results that were mended, and results that are not stored.
--
-- From this format on, `original` is the empty text until something stands in the result's place.

-- Where the result stands in its conversation, whatever its text. It is null in older rows, whose
-- call id is taken for it.
ALTER TABLE batch_results ADD COLUMN place TEXT;
CREATE INDEX results_by_place ON batch_results ((coalesce(place, substr(call_id, 1, 128))));

-- The hash of the result's images and other blocks.
ALTER TABLE batch_results ADD COLUMN attachments_hash BLOB;

-- The notes that are sent in place of single blocks, as JSON. They hold none of the result's
-- content and outlive its original, so that a purge never lets a rejected image through.
ALTER TABLE batch_results ADD COLUMN notes TEXT;

-- What the guard saw before any result came: a conversation's opening, or a tool call.
CREATE TABLE sightings (
    identity BLOB PRIMARY KEY,
    tool     TEXT NOT NULL,
    for_code BIGINT NOT NULL,
    used_ms  BIGINT NOT NULL
) WITHOUT ROWID;
