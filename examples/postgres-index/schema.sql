CREATE TABLE IF NOT EXISTS pages (
    url text NOT NULL,
    -- A B-tree cannot hold a key longer than 2,704 bytes, and a URL can be.
    url_hash bytea PRIMARY KEY,
    title text,
    text text,
    fetched_at timestamptz NOT NULL,
    -- A tsvector holds at most 1 MB, so only the start of a very long page is searched.
    words tsvector GENERATED ALWAYS AS (
        setweight(to_tsvector('english', left(coalesce(title, ''), 1000)), 'A')
        || to_tsvector('english', left(coalesce(text, ''), 200000))
    ) STORED
);

CREATE INDEX IF NOT EXISTS pages_words ON pages USING gin (words);
