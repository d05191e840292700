-- Format 2: what each answer showed.

-- The size of a result's rows in `answer_texts`, which counts toward the store's cap.
ALTER TABLE results ADD COLUMN answer_bytes BIGINT NOT NULL DEFAULT 0;

-- The ranges of the original that an answer or a gateway's view showed. They are null in rows that
-- were written in format 1.
ALTER TABLE replacements ADD COLUMN shown BLOB;
ALTER TABLE answers ADD COLUMN shown BLOB;

-- The text of each view that left something out. It has a table of its own because SQLite
-- searches a table without rowids slowly when its rows are long.
CREATE TABLE answer_texts (
    result    TEXT NOT NULL REFERENCES results (id) ON DELETE CASCADE,
    digest    BLOB NOT NULL,
    view_text TEXT NOT NULL,
    PRIMARY KEY (result, digest)
);
