-- What a client's own cut would have done to the results that got a view in its place.

-- How many results the client would have cut, and how many of their bytes it would have left out.
ALTER TABLE usage ADD COLUMN client_cuts BIGINT NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN client_cut_bytes BIGINT NOT NULL DEFAULT 0;

-- How many of those views showed a failure that the client would have left out.
ALTER TABLE usage ADD COLUMN failures_shown BIGINT NOT NULL DEFAULT 0;

-- Nearly every batch is only staged and accepted. This finds the others without reading them all.
CREATE INDEX eventful_steps ON batch_steps (batch, step) WHERE step NOT IN ('staged', 'accepted');
