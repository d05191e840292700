-- Format 1: the workspace's tables, which only an embedded store has.

-- A directory under the workspace. Its name is not stored, since each caller chooses its own.
CREATE TABLE mounts (
    id BIGINT PRIMARY KEY,
    root TEXT,
    branch TEXT NOT NULL
);

-- A branch writes its drafts to its own layer, and also sees the drafts in the layers below, which
-- never change. A layer's id is greater than the id of every layer below it.
CREATE TABLE layers (
    id BIGINT PRIMARY KEY,
    below BIGINT
);

CREATE TABLE branches (
    mount BIGINT NOT NULL,
    name TEXT NOT NULL,
    layer BIGINT NOT NULL,
    PRIMARY KEY (mount, name)
);

-- A row whose draft is null hides the draft for the same path in a layer below.
CREATE TABLE drafts (
    layer BIGINT NOT NULL,
    path BLOB NOT NULL,
    draft TEXT,
    PRIMARY KEY (layer, path)
);

-- What each reader last saw of a path.
CREATE TABLE seen (
    mount BIGINT NOT NULL,
    path BLOB NOT NULL,
    reader TEXT NOT NULL,
    seen TEXT NOT NULL,
    used_ms BIGINT NOT NULL,
    PRIMARY KEY (mount, path, reader)
);

-- The paths that the workspace tracks, and what it has learnt of each since the last sync.
CREATE TABLE tracked (
    mount BIGINT NOT NULL,
    path BLOB NOT NULL,
    news TEXT,
    PRIMARY KEY (mount, path)
);

-- The journal consists of calls, and of the step that each call took for each path.
CREATE TABLE calls (
    sequence BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    verb TEXT NOT NULL,
    at_ms BIGINT NOT NULL
);

CREATE TABLE steps (
    mount BIGINT NOT NULL,
    call BIGINT NOT NULL,
    path BLOB NOT NULL,
    state TEXT NOT NULL,
    step TEXT NOT NULL,
    PRIMARY KEY (mount, call, path)
);
CREATE INDEX steps_by_state ON steps (mount, state, call);
