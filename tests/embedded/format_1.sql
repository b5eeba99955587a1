-- A frontier as format 1 wrote it. Every later release must open this: never regenerate it.
PRAGMA application_id = 1178758260;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE frontier (active INTEGER NOT NULL);
INSERT INTO "frontier" VALUES(1);
CREATE TABLE queues (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    crawl         TEXT NOT NULL,
    key           TEXT NOT NULL,
    scheduled     INTEGER NOT NULL DEFAULT 0,  -- its urls with due > 0
    completed     INTEGER NOT NULL DEFAULT 0,  -- its urls with due = 0
    delay         INTEGER,                     -- seconds; NULL for the server's default
    blocked_until INTEGER NOT NULL DEFAULT 0,
    crawl_limit   INTEGER NOT NULL DEFAULT 0,  -- 0 for none
    UNIQUE (crawl, key)
);
INSERT INTO "queues" VALUES(1,'job','a.test',2,1,NULL,0,0);
INSERT INTO "queues" VALUES(2,'job','b.test',1,0,NULL,9000000000,0);
CREATE TABLE urls (
    id       INTEGER PRIMARY KEY,  -- rises in order of discovery
    queue    INTEGER NOT NULL,     -- queues.id
    url      TEXT NOT NULL,
    due      INTEGER NOT NULL,     -- epoch seconds; 0 once completed
    created  INTEGER NOT NULL,     -- epoch seconds
    metadata BLOB NOT NULL,        -- a serialised URLInfo in which only `metadata` is set
    UNIQUE (queue, url)
);
INSERT INTO "urls" VALUES(1,1,'http://a.test/1',0,1700000000,X'');
INSERT INTO "urls" VALUES(2,1,'http://a.test/2',1700000000,1700000000,X'1A0C0A05646570746812030A0131');
INSERT INTO "urls" VALUES(3,1,'http://a.test/3',9000000000,1700000000,X'');
INSERT INTO "urls" VALUES(4,2,'http://b.test/1',1700000000,1700000000,X'');
CREATE INDEX schedule ON urls (queue, due) WHERE due > 0;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('queues',2);
COMMIT;
