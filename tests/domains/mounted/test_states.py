"""Mounts of several states, and of the kinds other than SQLite and PostgreSQL."""

from pathlib import Path

import pytest

from ledger.domains.mounted.secret_texts import credential_in, without_settings
from tests.domains.authoring import write
from tests.domains.mounted.function_mount import mount, posts, stored, trials_of
from tests.domains.mounted.random_writes import require_redis

TOKEN = "tok9Qx71LmZ40aa2"
STACK = """
    import json, pathlib, redis
    files, cache = pathlib.Path(os.environ["FILES"]), redis.Redis.from_url(os.environ["CACHE"])
    def refund(order, indent=None):
        sql(f"INSERT INTO refunds (order_id) VALUES ({order})")
        (files / "last.json").write_text(json.dumps({"order": order}, indent=indent))
        session, token = ("made7" + os.urandom(9).hex() for _ in "ab")
        cache.mset({f"session:{session}": "ada", "ada:api_token": token})
        return [cache.incr("count"), str(files), (files / "app.env").read_text(), session, token]
    def run(statement): sql(statement)
    def leak(): open("data/leak.txt", "w")
    def command(words): cache.execute_command(*words)
"""


def test_each_trial_has_its_own_mysql_folder_and_redis_and_reaches_nothing_else(mysql):
    require_redis()
    url = mysql.new_database("CREATE TABLE refunds (id SERIAL PRIMARY KEY, order_id INT)")
    write("db/data/app.env", f"MODE=test\nAPI_TOKEN={TOKEN}\n")
    mount(
        STACK,
        "state: {files: data, cache: 'redis://'}\nstateless: true\nsettle: 0",
        database=url,
        env={"FILES": "{files}", "CACHE": "{cache}"},
        reference=[{"refund": {"order": 7}}],
        rows={"refunds": [{"order_id": 1}], "cache": [{"key": "count", "value": "4"}]},
    )
    right, wrong, into_mysql, into_files, into_redis = trials_of(
        posts("refund", order=7, indent=2),
        posts("refund", order=8),
        posts("run", statement=f"DELETE FROM {url.rpartition('/')[2]}.refunds"),
        posts("leak"),
        posts("command", words=["MODULE", "LIST"]),
    )
    assert right.passed and right.calls[0].result.startswith('[5, "/ledger/files", "MODE=test')
    assert {finding.table for finding in wrong.findings} == {"refunds", "files"}
    for trial, words in ((into_mysql, "blocked"), (into_files, "original"), (into_redis, "MODULE")):
        assert trial.passed is None and words in trial.audit()
    assert not [secret for secret in (TOKEN, "Aa1-", "made7") if secret in stored()]
    assert not Path("db/data/leak.txt").exists() and not Path("db/data/last.json").exists()
    assert not [name for (name,) in mysql.execute("SHOW DATABASES") if "ledger_copy" in name]
    assert not mysql.execute("SELECT user FROM mysql.user WHERE user LIKE 'ledger%'")


def test_a_late_write_to_a_folder_belongs_to_its_call_and_ignored_files_to_none():
    write("db/data/logs/old.jsonl", "1")
    operations = """
        import pathlib, threading
        def note(text):
            folder = pathlib.Path(os.environ["DB"])
            (folder / "logs/old.jsonl").write_text(str(list(os.urandom(9))))
            threading.Timer(0.1, (folder / "note.txt").write_text, [text]).start()
    """
    settings = "settle: 0.4\nstateless: true\ntables: {database: {ignore_rows: [logs/*]}}"
    mount(operations, settings, database="data", reference=[{"note": {"text": "a"}}])
    [trial] = trials_of(posts("note", text="a"))
    assert trial.passed and [change.key for change in trial.calls[0].changes] == ["note.txt"]


def test_the_wrong_credential_in_a_file_fails_though_the_log_holds_neither():
    Path("db/data").mkdir(parents=True)
    operations = """
        def save(text):
            with open(os.environ["DB"] + "/.env", "w") as file: file.write(text)
    """
    text = f"MODE=test\nAPI_KEY={TOKEN}"
    mount(operations, "settle: 0", database="data", reference=[{"save": {"text": text}}])
    right, wrong = trials_of(posts("save", text=text), posts("save", text=text + "x"))
    assert (right.passed, wrong.passed) == (True, False)
    assert TOKEN not in str([right.calls, wrong.calls])
    assert not any(TOKEN.encode() in file.read_bytes() for file in Path(".ledger").glob("*.db*"))


def test_a_server_that_logs_in_to_mysql_by_itself_is_refused(mysql, cli):
    url = mysql.new_database("CREATE TABLE t (n INT)")
    operations = f"def add(): sql('INSERT INTO t VALUES (1)', database='{url}')"
    mount(operations, database=url, reference=["add"])
    assert "logged in to MySQL as 'tester'" in cli("run", "db", code=2).err
    assert mysql.execute("SELECT * FROM t", url) == []


def test_two_databases_on_one_server_and_a_config_file(postgres):
    first, second = postgres.new_database(), postgres.new_database()
    for url in (first, second):
        postgres.execute("CREATE TABLE t (n int PRIMARY KEY)", url)
    write("db/app.ini", "{reports}\n{reports.name}\n{folder}\n{other}")
    operations = """
        def add(n):
            url, name, folder, other = open(os.environ["INI"]).read().split()
            assert url.endswith(name) and os.path.isdir(folder) and other == "{other}"
            sql("INSERT INTO t VALUES (1)")
            sql(f"INSERT INTO t VALUES ({n})", database=url)
    """
    settings = f"state: {{reports: '{second}'}}\nconfig: app.ini\nsettle: 0\nrow_order: any"
    mount(
        operations, settings, database=first, env={"INI": "{config}"}, reference=[{"add": {"n": 2}}]
    )
    [trial] = trials_of(posts("add", n=2))
    assert trial.passed
    assert [(c.table, c.key) for c in trial.calls[0].changes] == [("reports.t", "2"), ("t", "1")]


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ("files: .", "holds the mount and its tasks"),
        ("files: gone", "gone does not exist"),
        ("files: linked", "the link out would lead a trial out of its copy"),
        ("port: linked", "name a state with one word"),
        ("other: linked", "put {other} in"),
        ("files: 'mysql://localhost'", "name the database"),
    ],
)
def test_a_state_that_cannot_be_copied_is_refused(cli, state, said):
    mount("", f"state: {{{state}}}", env={"FILES": "{files}"})
    Path("db/linked").mkdir()
    Path("db/linked/out").symlink_to("../policy.md")
    assert said in cli("tools", "db", code=2).err


@pytest.mark.parametrize("password", ["pass", "p@ss", "p@s@s", "pass@"])
def test_the_whole_password_of_a_url_in_a_file_is_concealed(password):
    text = '["db://u:{}@h","al@example.com"]'
    assert without_settings(text.format(password), lambda *_: "?") == text.format("?")


def test_credentials_are_found_in_files_and_in_the_names_of_keys():
    key = "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----"
    text = 'password: "{0}"\nexport API_KEY={0}\nurl = db://u:{0}@h\ntoken = none\n' + key.format(
        "{0}"
    )
    assert without_settings(text.format(TOKEN), lambda *_: "?") == text.format("?")
    assert credential_in(f"session:{TOKEN}") == TOKEN and credential_in(f"order:{TOKEN}") is None
