"""Which SQL only reads, and which statements match."""

import itertools
import logging
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from relive.values.statements.sql import read_sql

READS = r"""
SELECT name, count(*) AS n FROM pets WHERE age > 3 GROUP BY name HAVING count(*) > 1 ORDER BY n DESC LIMIT 5;
select 'DELETE FROM pets; DROP TABLE pets', "update", updated_at from pets -- then delete them
SELECT 1; SELECT 2
(SELECT 1) UNION ALL (SELECT 2)
VALUES (1, 2), (3, 4)
WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 5) SELECT sum(n) FROM t
SELECT * FROM (VALUES (1, 2)) AS v(a, b)
SELECT replace(name, 'a', 'b'), strftime('%Y', born), julianday('now') FROM pets
SELECT CAST(age AS DECIMAL(10, 2)), rank() OVER (PARTITION BY kind ORDER BY age) FROM pets
SELECT `Free Meals (K-12)` FROM `schools`
SELECT TOP 5 [Unit Price] FROM [Order Details] WITH (NOLOCK) ORDER BY 1
SELECT * FROM `my-project.shop.orders` WHERE day > DATE_SUB(CURRENT_DATE(), INTERVAL 7 DAY)
SELECT * EXCEPT (a) FROM t, UNNEST(items) AS i QUALIFY ROW_NUMBER() OVER (ORDER BY a) = 1
SELECT v:owner.name::string FROM t, LATERAL FLATTEN(input => t.v) f
SELECT DISTINCT ON (a) data ->> 'k', data #>> '{a,b}', tags[1] FROM t WHERE name ILIKE $$it's$$
SELECT count(*) FILTER (WHERE a = ANY(ARRAY[1, 2])), pg_catalog.pg_size_pretty(1) FROM t
SELECT a FROM t WHERE a = ? AND b = :b AND c = %s AND d = %(d)s AND e = $1 AND f = @f AND g = ?2
SELECT a FROM t WHERE card = [REDACTED-card-1] AND mail = '[REDACTED-email-1]'
SELECT a FROM t WHERE a LIKE '%\_%' ESCAPE '\'
SELECT a FROM t WHERE name = 'O\'Brien'
SELECT /*+ INDEX(t i) */ truncate(a, 2), commit FROM t
SELECT 名前 FROM 顧客
FROM pets
TABLE pets
SHOW TABLES
show create table pets
SHOW COLUMNS FROM pets LIKE 'a%'
SHOW search_path
DESCRIBE pets
desc table shop.pets;
SUMMARIZE pets
PRAGMA table_info(pets)
pragma main.foreign_key_list('pets');
PRAGMA user_version
SELECT name FROM pragma_table_info('pets')
EXPLAIN QUERY PLAN SELECT * FROM pets
EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM pets
"""
WRITES = r"""
DELETE FROM pets
insert into pets values (1) returning id
REPLACE INTO pets VALUES (1)
SELECT 1; DROP TABLE pets
SELECT 1; VACUUM
SELECT 1 DELETE FROM pets
SELECT 1DELETE FROM pets
SELECT 1 SHUTDOWN
WITH gone AS (DELETE FROM pets RETURNING *) SELECT * FROM gone
WITH t AS (SELECT 1) UPDATE pets SET age = 1
SELECT * INTO copy FROM pets
SELECT * FROM pets INTO OUTFILE '/tmp/pets'
SELECT * FROM pets FOR UPDATE
SELECT * FROM pets FOR KEY SHARE
SELECT * FROM pets LOCK IN SHARE MODE
SELECT @n := 1
EXPLAIN ANALYZE DELETE FROM pets
EXPLAIN ANALYZE EXECUTE plan
EXPLAIN ANALYZE SELECT nextval('s')
DESCRIBE ANALYZE CHECKPOINT
PRAGMA user_version = 3
PRAGMA user_version(3)
PRAGMA optimize
SELECT * FROM pragma_optimize()
CALL tidy()
SET search_path = other
BEGIN
ATTACH 'other.db' AS other
COPY pets TO '/tmp/pets'
SELECT 1 /*!50000 INTO OUTFILE '/tmp/x' */
SELECT 1 /*M! , sleep(9) */
SELECT '\'; DELETE FROM pets; --'
SELECT '\''; DELETE FROM pets; SELECT '
SELECT E'\'', '\', nextval('s') --'
SELECT "\""; DELETE FROM pets; --"
SELECT 1 AS ['] ; DELETE FROM pets; --']
SELECT $$'$$; DELETE FROM pets; --'
SELECT 1 /* /* */ ' */; DELETE FROM pets; --'
SELECT 1 --1; DELETE FROM pets
SELECT 1 # 2; DELETE FROM pets
SELECT nextval('s')
SELECT "setval"('s', 1)
SELECT pg_terminate_backend /* why */ (1)
SELECT load_extension('x')
SELECT archive_orders(2020)
SELECT mine.lower(name) FROM pets
SELECT s.NEXTVAL
SELECT NEXT VALUE FOR s
WITH nextid(a) AS (SELECT 1) SELECT nextid('s')
SHOW TABLES WHERE tidy()
SELECT FROM WHERE
SELECT 'unended
how many pets are there
;
"""
SAME = [
    ('UPDATE "t" SET "a" = 1 WHERE "t"."b" = 2', "UPDATE t SET a = 1 WHERE b = 2"),
    ("DELETE FROM t WHERE t.a = 1 AND t.b IN (2)", "DELETE FROM `t` WHERE `a` = 1 AND b IN (2)"),
    ('INSERT INTO "t" ("a", "b") VALUES (1, 2)', "INSERT INTO t (a, b) VALUES (1, 2)"),
    ("SELECT a FROM t", "select  a\nfrom t ;"),
    (
        "SELECT count(*) AS count FROM t WHERE a=-1",
        "SELECT COUNT( * ) as count /* all */ FROM t where a = -1 -- x",
    ),
    ("--pets\nSELECT a FROM t ORDER BY a DESC NULLS LAST", "select a from t order by a desc nulls last"),
    ("SELECT a FROM t WHERE a != 1", "SELECT a FROM t WHERE a <> 1"),
    ("SELECT ifnull(a, 0), julianday(b) FROM `t`", "SELECT IFNULL(a,0), JULIANDAY(b) FROM `t`;"),
    ("SELECT extract(year from d) - interval '1' day", "SELECT EXTRACT(YEAR FROM d) - INTERVAL '1' DAY"),
    ("UPDATE t SET a = %s WHERE b = :b", "update t set a=%s where b=:b;"),
    (
        "INSERT INTO t (a) VALUES (1) ON CONFLICT DO NOTHING",
        "insert into t(a) values(1) on conflict do nothing;",
    ),
    ("INSERT OR REPLACE INTO t VALUES (1)", "insert or replace into t values (1);"),
    ("CREATE TABLE IF NOT EXISTS t (a INT PRIMARY KEY)", "create table if not exists t(a int primary key);"),
    ("SHOW TABLES", "show tables;"),
    ("PRAGMA table_info(t)", "pragma TABLE_INFO( t );"),
]
DIFFERENT = [
    ('UPDATE "t" SET a = "b"', "UPDATE t SET a = b"),
    ('DELETE FROM t WHERE "a" = 1', "DELETE FROM t WHERE a = 1"),
    ('DELETE FROM "T"', "DELETE FROM T"),
    ('DELETE FROM "t" WHERE "user" = 1', "DELETE FROM t WHERE user = 1"),
    ('DELETE FROM "t" WHERE "true" = a', "DELETE FROM t WHERE true = a"),
    ("DELETE FROM t WHERE u.a = 1", "DELETE FROM t WHERE a = 1"),
    ("DELETE FROM t WHERE a IN (SELECT t.a FROM u)", "DELETE FROM t WHERE a IN (SELECT a FROM u)"),
    ("SELECT 'a'", "SELECT 'A'"),
    ("SELECT 'a b'", "SELECT 'a  b'"),
    ("SELECT 'a;'", "SELECT 'a'"),
    ("SELECT '-- a'", "SELECT '-- b'"),
    ('SELECT "a" FROM t', 'SELECT "A" FROM t'),
    ('SELECT "a" FROM t', "SELECT a FROM t"),
    ("SELECT [a b] FROM t", "SELECT [a  b] FROM t"),
    ("SELECT a FROM pets", "SELECT a FROM Pets"),
    ("SELECT a AS total FROM t", "SELECT a AS TOTAL FROM t"),
    ("SELECT v:name FROM t", "SELECT v:Name FROM t"),
    ("SELECT :a", "SELECT :A"),
    ("SELECT 1 / 2", "SELECT 1.0 / 2"),
    ("SELECT 5--1", "SELECT 5"),
    ("SELECT 5 --1 ORDER\nBY 1", "SELECT 5 - -1 ORDER BY 1"),
    ("SELECT 5 # five", "SELECT 5"),
    ("SELECT x'61'", "SELECT x '61'"),
    ("SELECT CAST(a AS DECIMAL)", "SELECT CAST(a AS REAL)"),
    ("SELECT 1 /*! + 1 */", "SELECT 1"),
    ("SELECT /*+ SET_VAR(a=1) */ 1", "SELECT 1"),
    ("DESCRIBE pets", "DESCRIBE Pets"),
    ("SELEC 1", "SELEC 1;"),
]


@pytest.mark.parametrize("text", READS.strip().splitlines())
def test_a_read(text):
    assert read_sql(text).only_reads


@pytest.mark.parametrize("text", [*WRITES.strip().splitlines(), "", "SELECT 1 -- a\r; DROP TABLE t"])
def test_a_write(text):
    assert not read_sql(text).only_reads


@pytest.mark.parametrize(("one", "other"), SAME + DIFFERENT)
def test_statements_match_unless_the_result_may_differ(one, other):
    assert (read_sql(one).form == read_sql(other).form) is ((one, other) in SAME)


@pytest.mark.parametrize(
    "text",
    [
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "SELECT " + "NOT " * 3000 + "1",
        "SELECT " + "1, " * 10**6 + "1",
        "SELECT " + "'\\" * 50_000,
        "SELECT " + "/* $a$ [" * 20_000,
    ],
    ids=range(5),
)
def test_what_is_too_long_or_deep_is_a_write_that_matches_by_its_text(text):
    assert read_sql(text) == (False, text)


def test_a_nesting_on_which_the_parser_backtracks_is_given_up():
    assert not read_sql("SELECT 1 FROM t" + " JOIN t" * 60 + " WHERE").only_reads


def test_sqlglot_is_silent_here_and_nowhere_else(caplog):
    read_sql("VACUUM INTO 'quiet.db'; CREATE THING x")
    read_sql("SELECT json_extract(a, '[[') FROM quiet")
    logging.getLogger("sqlglot").warning("the agent's")
    assert caplog.messages == ["the agent's"]


def test_sqlglot_is_not_loaded_for_other_values():
    program = (
        "import sys, relive.authoring.pin\n"
        "from relive.values.statements.recognising import plain_write\n"
        "assert not plain_write({'query': 'delete my account'}) and 'sqlglot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


QUERIES = [
    "SELECT name , age FROM pets WHERE name = 'Rex' OR age > 2 - -1 ORDER BY age DESC",
    "WITH t AS ( SELECT upper ( name ) AS n FROM pets ) SELECT n , 'a b' FROM t",
    'SELECT "name" , [age] , 7 / 2 FROM pets LIMIT 2',
    "PRAGMA user_version",
    "PRAGMA table_info ( pets )",
]
CHANGES = ["; DELETE FROM pets ;", "; PRAGMA user_version = 7 ;", "; REPLACE INTO pets VALUES ( 'Bo' , 1 ) ;"]
NOISE = [
    *[
        "'",
        '"',
        "`",
        "[",
        "]",
        "\\",
        "\\'",
        "''",
        "--",
        "/*",
        "*/",
        "#",
        "$$",
        ";",
        "(",
        ")",
        "-",
        "=",
        "1",
        ".0",
    ],
    "\n",
    "\r",
    "(7)",
    *CHANGES * 2,
]


def spelled(query, rng):
    words = query.split()
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
        words.insert(rng.choice([len(words), rng.randrange(len(words))]), rng.choice(NOISE))
    if rng.random() < 0.3:
        before, after = rng.choice([("'\\'", "--'"), ("['] ", "--']"), ("/* /* */", "-- */"), ("--\n", "")])
        words += [before, rng.choice(CHANGES), after]
    words = [each.swapcase() if rng.random() < 0.1 else each for each in words]
    return "".join(each + rng.choice([" "] * 20 + ["", "\n", "/**/", " -- a\n"]) for each in words)


def run(text):
    """The rows of the last statement, or None, and whether the database changed."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.executescript(
            "CREATE TABLE pets (name, age); INSERT INTO pets VALUES ('Rex', 1), ('rex', 3), ('Al', 4)"
        )
        before, rows = database.serialize(), None
        with suppress(sqlite3.Error):
            rows = database.execute(text).fetchall()
        with suppress(sqlite3.Error):
            database.executescript(text)
        return rows, database.serialize() != before


def check_against_sqlite(seed, times):
    rng, by_form, reads, writes = random.Random(seed), {}, 0, 0
    for query in itertools.islice(itertools.cycle(QUERIES), times):
        statement, (rows, changed) = read_sql(text := spelled(query, rng)), run(text)
        assert not (statement.only_reads and changed), text
        reads, writes = reads + statement.only_reads, writes + changed
        # Python's driver refuses a second `;`.
        if text.count(";") < 2 and not text.lstrip().startswith(";"):
            first = by_form.setdefault(statement.form, (text, rows, changed))
            assert first[1:] == (rows, changed), (first[0], text)
    return reads, writes, times - len(by_form)


def test_in_sqlite_a_read_changes_nothing_and_statements_that_match_give_the_same_rows():
    assert min(check_against_sqlite(0, 400)) > 20
