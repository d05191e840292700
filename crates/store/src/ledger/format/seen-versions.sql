-- A row of `seen` lists every version of its path that the reader may still build on.
UPDATE seen SET seen = '[' || seen || ']';
