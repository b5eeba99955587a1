"""An indexer for the table in schema.sql."""

from hashlib import sha256

import psycopg

from frontierbolt.bolts import IndexerBolt

UPSERT = """
    INSERT INTO pages (url_hash, url, title, text, fetched_at) VALUES (%s, %s, %s, %s, %s)
    ON CONFLICT (url_hash) DO UPDATE
    SET title = excluded.title, text = excluded.text, fetched_at = excluded.fetched_at
"""
DELETE = "DELETE FROM pages WHERE url_hash = ANY(%s)"


class PostgresIndexer(IndexerBolt):
    # These mean that PostgreSQL will never accept the record, such as one that holds a NUL.
    permanent_errors = (psycopg.DataError, psycopg.errors.ProgramLimitExceeded)

    def initialize(self, conf, context):
        self.dsn = conf.get("postgres.dsn", "")  # libpq also reads PGHOST, ~/.pgpass and so on
        self.connection = None

    def store(self, records, gone):
        if self.connection is None or self.connection.closed:
            self.connection = psycopg.connect(self.dsn, autocommit=True, connect_timeout=10)
        rows = [(key(r), r["url"], r["title"], r["text"], r["fetched_at"]) for r in records]
        with self.connection.transaction(), self.connection.cursor() as cursor:
            cursor.execute("SET LOCAL statement_timeout = '30s'")
            cursor.executemany(UPSERT, rows)
            deleted = cursor.execute(DELETE, [[key(record) for record in gone]]).rowcount
        self.count("rows_deleted", deleted)

    def cleanup(self):
        if self.connection is not None:
            self.connection.close()


def key(record):
    return sha256(record["url"].encode()).digest()
