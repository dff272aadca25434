"""Over random writes, captured changes equal a full comparison, and a reused copy a fresh one."""

import os
import random
import sqlite3
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from threading import Timer

import pytest

from ledger.domains.mounted.capture.start import Base
from ledger.domains.mounted.capture.tracker import Tracker, all_rows
from ledger.domains.mounted.config import read_config
from ledger.domains.mounted.state.several import Originals
from tests.domains.authoring import write
from tests.domains.mounted.random_writes import Folder, Mysql, Redis, running_redis

TRIALS = int(os.environ.get("CAPTURE_TRIALS", 30))
SETTINGS = "row_order: any\nnetwork: open"

COMMON = """
    CREATE TABLE kids (id {serial}, parent INTEGER REFERENCES parents ON DELETE CASCADE
        ON UPDATE CASCADE, n INTEGER, twice INTEGER GENERATED ALWAYS AS (n * 2) STORED);
    CREATE TABLE bag (a INTEGER, b TEXT);
    CREATE TABLE audit (id {serial}, what TEXT);
    CREATE UNIQUE INDEX one_name ON parents (lower(name) DESC) WHERE n > 1;
    INSERT INTO parents (name, n) VALUES ('a', 1), ('b', 2), ('c', 3), ('d', 4), ('e', 5);
    INSERT INTO kids (parent, n) VALUES (1, 1), (1, 2), (2, 3), (3, 4);
    INSERT INTO bag VALUES (1, 'a'), (1, 'a'), (2, NULL), (3, 'b');
    INSERT INTO pairs VALUES (1, 'a', 1), (2, 'b', 2), (7, 'c', 3);
"""
SQLITE = f"""
    CREATE TABLE parents (id INTEGER PRIMARY KEY, name TEXT, n INTEGER UNIQUE, odd BLOB);
    CREATE TABLE pairs (a INTEGER, b TEXT COLLATE NOCASE, n, PRIMARY KEY (a, b)) WITHOUT ROWID;
    CREATE TABLE codes (code TEXT PRIMARY KEY, n);
    INSERT INTO codes (rowid, code, n) VALUES (3, 'a', 1), (9, NULL, 2);
    {COMMON.format(serial="INTEGER PRIMARY KEY AUTOINCREMENT")}
    CREATE TRIGGER noted AFTER UPDATE ON kids BEGIN INSERT INTO audit (what) VALUES (NEW.n); END;
"""
FULL_TEXT = "CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('a'), ('b c');"
POSTGRES = f"""
    CREATE TYPE mood AS ENUM ('up', 'down');
    CREATE TABLE parents (id SERIAL PRIMARY KEY, name TEXT, n INTEGER UNIQUE, odd BYTEA);
    CREATE TABLE pairs (a INTEGER, b TEXT, n INTEGER, PRIMARY KEY (a, b)) PARTITION BY RANGE (a);
    CREATE TABLE low PARTITION OF pairs FOR VALUES FROM (0) TO (5);
    CREATE TABLE high (n INTEGER, b TEXT NOT NULL, a INTEGER NOT NULL);
    ALTER TABLE pairs ATTACH PARTITION high FOR VALUES FROM (5) TO (99);
    CREATE TABLE odd (id INTEGER PRIMARY KEY DEFERRABLE, at TIMESTAMPTZ, span INTERVAL,
        tags TEXT[], doc JSON, f FLOAT8, m mood);
    INSERT INTO odd
        VALUES (1, 'infinity', '1 mon -2 days', '{{"a,b",NULL}}', '{{"a": 1.10}}', 0.1, 'up');
    {COMMON.format(serial="INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY")}
    CREATE TABLE heir (c INTEGER) INHERITS (bag);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN INSERT INTO audit (what) VALUES (NEW.n); RETURN NEW; END $$;
    CREATE TRIGGER noted AFTER UPDATE ON kids FOR EACH ROW EXECUTE FUNCTION note();
"""

COMMON_TO_MYSQL = COMMON[COMMON.index("INSERT INTO parents") :]

WRITES = """
    INSERT INTO parents (name, n) VALUES ({s}, {i} + {j})
    UPDATE parents SET name = {s} WHERE id = {i}
    UPDATE parents SET n = n + 10 WHERE id > {i}
    UPDATE parents SET id = id + 20 WHERE id = {i}
    DELETE FROM parents WHERE id = {i}
    INSERT INTO kids (parent, n) VALUES ({i}, {j})
    UPDATE kids SET n = {j} WHERE id <= {i}
    UPDATE kids SET parent = {j} WHERE id = {i}
    INSERT INTO bag VALUES ({i}, {s}), (1, 'a')
    UPDATE bag SET a = {j} WHERE a = {i}
    DELETE FROM bag WHERE a < {i}
    DELETE FROM bag
    INSERT INTO pairs VALUES ({i}, {s}, 0) ON CONFLICT (a, b) DO UPDATE SET n = {j}
    UPDATE pairs SET a = {j}, b = {s} WHERE a = {i}
    UPDATE pairs SET b = upper(b)
    DELETE FROM pairs WHERE a = {i}
    INSERT INTO made VALUES ({i}, {s})
    BEGIN; DELETE FROM kids; ROLLBACK
    BEGIN; DELETE FROM audit; SAVEPOINT s; DELETE FROM pairs; ROLLBACK TO s; COMMIT
"""
SCHEMA_CHANGES = """
    CREATE TABLE made (id INTEGER PRIMARY KEY, b TEXT)
    ALTER TABLE parents ADD COLUMN more INTEGER DEFAULT {i}
    ALTER TABLE bag DROP COLUMN b
    ALTER TABLE kids RENAME COLUMN n TO m
    ALTER TABLE bag RENAME TO sack
    DROP TABLE pairs
    DROP TABLE audit; CREATE TABLE audit (id INTEGER, what TEXT)
    CREATE INDEX by_n ON kids (n)
    VACUUM
"""
ONLY_SQLITE = (
    """
    INSERT OR REPLACE INTO parents VALUES ({i}, {s}, {j}, x'00ff')
    INSERT OR REPLACE INTO parents (name, n) VALUES ({s}, {i} + 30)
    UPDATE OR REPLACE parents SET n = {j} WHERE id = {i}
    REPLACE INTO pairs VALUES ({i}, {s}, 1.5)
    REPLACE INTO codes VALUES ({s}, {i})
    UPDATE OR REPLACE codes SET code = {s} WHERE n <= {i}
    INSERT INTO notes VALUES ({s})
    UPDATE notes SET body = {s} WHERE rowid = {i}
    DELETE FROM notes WHERE rowid = {i}
    """,
    """
    CREATE UNIQUE INDEX u ON kids (n); REPLACE INTO kids (n) VALUES ({i}); DROP INDEX u
    PRAGMA user_version = {i}
    """,
)
ONLY_POSTGRES = (
    """
    SET DateStyle = German; SET extra_float_digits = -3; UPDATE odd SET f = f / 3, at = '2026-3-{i}'
    SET TimeZone = 'Asia/Tokyo'; SET IntervalStyle = sql_standard; UPDATE odd SET id = id + 1
    INSERT INTO odd (id, tags, at) VALUES ({i}, ARRAY[{s}], '-infinity')
    SET session_replication_role = replica; DELETE FROM kids WHERE id = {i}; RESET ALL
    INSERT INTO heir VALUES ({i}, {s}, {j})
    UPDATE high SET n = {i}
    SELECT setval('parents_id_seq', 40 + {i})
    """,
    """
    TRUNCATE parents RESTART IDENTITY CASCADE
    TRUNCATE low
    ALTER TABLE bag DISABLE TRIGGER ALL; DELETE FROM bag; ALTER TABLE bag ENABLE TRIGGER ALL
    ALTER TABLE parents ALTER n TYPE bigint USING n * 2
    ALTER TABLE pairs DETACH PARTITION high
    ALTER TYPE mood RENAME VALUE 'up' TO 'glad'
    CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1'
    """,
)


class Sqlite:
    refused, own = sqlite3.Error, ONLY_SQLITE
    speaks_sql = True

    def connect(self, address):
        db = sqlite3.connect(address, isolation_level=None)
        db.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")
        return db

    def run(self, db, sql):
        db.executescript(sql)

    def dump(self, db):
        """With the rowids, which decide the order of an unordered query."""
        schema = db.execute("SELECT type, name, sql FROM sqlite_master ORDER BY 1, 2").fetchall()
        return [schema, db.execute("PRAGMA user_version").fetchall()] + [
            db.execute(f"SELECT {'' if 'WITHOUT' in sql else 'rowid,'} * FROM '{name}'").fetchall()
            for kind, name, sql in schema
            if kind == "table"
        ]


class Postgres:
    own, speaks_sql = ONLY_POSTGRES, True

    def __init__(self):
        import psycopg

        self.refused, self.connect = (
            psycopg.Error,
            lambda url: psycopg.connect(url, autocommit=True),
        )

    def run(self, db, sql):
        db.execute(sql)

    def dump(self, db):
        db.execute("RESET ALL")
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
        queries = [
            *(f"SELECT t::text FROM ONLY {name} t" for (name,) in db.execute(tables).fetchall()),
            "SELECT s::text FROM pg_sequences s",
            "SELECT tgname, tgenabled FROM pg_trigger",
            "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
            "SELECT proname FROM pg_proc WHERE oid >= 16384",
            "SELECT enumlabel FROM pg_enum",
        ]
        return [sorted(db.execute(query).fetchall()) for query in queries]


@pytest.fixture(params=["sqlite", "sqlite with full text", "postgres", "mysql", "folder", "redis"])
def database(request):
    if request.param == "mysql":
        server = request.getfixturevalue("mysql")
        return Mysql(), server.new_database(Mysql.SCHEMA + COMMON_TO_MYSQL)
    if request.param == "folder":
        return Folder(), Folder.made("files")
    if request.param == "redis":
        request.addfinalizer((stack := ExitStack()).close)
        return Redis(), Redis.filled(stack.enter_context(running_redis()))
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        request.getfixturevalue("postgres").execute(POSTGRES, url)
        return Postgres(), url
    with closing(sqlite3.connect("random.db")) as db:
        db.executescript(SQLITE + FULL_TEXT * ("full" in request.param))
    return Sqlite(), "random.db"


def statement(draw, engine, alters):
    writes, changes = engine.own
    if engine.speaks_sql:
        writes, changes = WRITES + writes, SCHEMA_CHANGES + changes
    texts = changes if alters and draw.random() < 0.25 else writes
    text = draw.choice([line for line in texts.splitlines() if line.strip()])
    word = draw.choice(["'a'", "'A'", "'b'", "'C'", "'it''s \"%\\ (é,)'", "NULL"])
    return text.format(i=draw.randint(1, 7), j=draw.randint(1, 7), s=word)


def address_of(copy):
    return copy.accesses(contained=False)["database"].address


def read_whole(copy, config):
    return {(table, key): row for table, rows in all_rows(copy, config) for key, row in rows}


def test_captured_changes_equal_a_full_comparison_and_a_reused_copy_a_fresh_one(database):
    engine, address = database
    write("mount.yaml", f"command: serve {{database}}\ndatabase: {address}\n{SETTINGS}")
    config, seen = read_config(Path("mount.yaml")), Counter()
    with closing(Originals(config)) as original:
        with original.first_copy() as first:
            base = Base(first, config)
        copy = original.copy()
        with closing(engine.connect(address_of(copy))) as db:
            fresh = engine.dump(db)
        for seed in range(TRIALS):
            draw, done = random.Random(seed), []
            tracker, before = Tracker(copy, base.rows, config), read_whole(copy, config)
            with ExitStack() as stack:
                others = [
                    stack.enter_context(closing(engine.connect(address_of(copy)))) for _ in "ab"
                ]
                for _ in range(draw.randint(1, 6)):
                    for db in draw.choices(others, k=draw.randint(1, 3)):
                        with suppress(engine.refused):
                            done.append(statement(draw, engine, alters=seed % 3 == 0))
                            engine.run(db, done[-1])
                            seen["statements"] += 1
                        db.rollback()
                    changes, after = tracker.changes(), read_whole(copy, config)
                    expected = {
                        at: (before.get(at), after.get(at))
                        for at in before | after
                        if before.get(at) != after.get(at)
                    }
                    captured = {(c.table, c.key): (c.before, c.after) for c in changes}
                    assert captured == expected and len(changes) == len(expected), (seed, done)
                    before = after
                    seen["changes"] += len(changes)
            if undone(copy, engine):
                seen["reused"] += 1
                with closing(engine.connect(address_of(copy))) as db:
                    assert engine.dump(db) == fresh, (seed, done)
            else:
                copy.close()
                copy = original.copy()
        copy.close()
    print(dict(seen))
    assert seen["changes"] > 3 * TRIALS
    assert seen["reused"] > TRIALS / 2 or "notes" in base.rows


def undone(copy, engine):
    try:
        return copy.undo()
    except engine.refused:
        return False


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_a_commit_that_follows_the_answer_counts_towards_its_call(request, engine):
    if engine == "postgres":
        address, connect = request.getfixturevalue("postgres_url"), Postgres().connect
    else:
        address, connect = "late.db", lambda path: sqlite3.connect(path, check_same_thread=False)
    with closing(connect(address)) as db:
        db.execute("CREATE TABLE credits (id INTEGER PRIMARY KEY)")
        db.commit()
    write("mount.yaml", f"command: serve {{database}}\ndatabase: {address}")
    config = read_config(Path("mount.yaml"))
    with closing(Originals(config)) as original:
        with original.first_copy() as first:
            base = Base(first, config)
        tracker = Tracker(copy := original.copy(), base.rows, config)
        with closing(connect(address_of(copy))) as db:
            db.execute("BEGIN")
            db.execute("INSERT INTO credits VALUES (1)")
            (late := Timer(0.1, db.execute, ["COMMIT"])).start()
            found = tracker.changes()
            late.join()
    assert [(change.table, change.key) for change in found] == [("credits", "1")]
