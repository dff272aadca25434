"""Whether ten times the size costs at most fifteen times the CPU, in grading and what explains it.

python -m benchmarks.growth_grading
"""

import gc
import json
import time
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from msgspec import Struct

from benchmarks.harness import LEDGER, measure, report
from ledger.core.native.db import Db
from ledger.core.native.table import Table
from ledger.core.rows import Tables
from ledger.replay.explain.subsequence import common_subsequence
from tests.kit.builders import call, change, graded, record

GENERATED = {"lines": {"generated_keys": True}}


def refused_calls(n):
    steps = [call("set", change("a", str(i), {"v": 0}, {"v": 1}), id=i, v=1) for i in range(n)]
    made = [call("set", error=True, id=i, v="x") for i in range(n)]
    return lambda: graded(steps, made)


def rows_in_one_call(n):
    def setting(v):
        changes = (change("a", str(i), {"v": 0}, {"v": v}) for i in range(n))
        return [call("set", *changes, ids=list(range(n)), v=v)]

    return lambda: graded(setting(1), setting(2))


def lines(rows):
    made = (change("lines", f"L-{k}", None, {"id": f"L-{k}", **row}) for k, row in enumerate(rows))
    return [call("add", *made)]


def wrong_new_rows(n):
    required = lines({"a": 1, "sku": i, "q": 1} for i in range(n))
    made = lines({"a": 1, "sku": i, "q": 2} for i in Random(0).sample(range(n), n))
    return lambda: graded(required, made, tables=GENERATED)


def chained_twins(n):
    required = lines({"next": f"L-{i + 1}" if i + 1 < n else None} for i in range(n))
    made = lines({"next": f"L-{i - 1}" if i else None} for i in range(n))
    return lambda: graded(required, made, tables=GENERATED)


def long_reply(n):
    return lambda: graded([], [], must_say=["40"], reply="It is **$1,400** _or_ [9.40](x). " * n)


class Note(Struct):
    id: str


def new_ids(calls, each):
    tables, schema = Tables({}), {Note: Table("notes", Note, "id")}
    for _ in range(calls):
        db = Db(tables, schema, datetime.now(UTC))
        for _ in range(each):
            db.insert(Note(db.new_id(Note, "N")))
        tables.apply(db._changes())


def polls(n):
    return lambda: common_subsequence([i % 2 for i in range(n)], [i % 3 for i in range(n)])


IN_PROCESS = {
    "grading: refused calls": (refused_calls, 200),
    "grading: rows changed by one call": (rows_in_one_call, 400),
    "grading: wrong new rows in another order": (wrong_new_rows, 400),
    "grading: identical new rows in a chain": (chained_twins, 400),
    "grading: sentences in a reply": (long_reply, 1000),
    "new_id: inserts in one call": (lambda n: lambda: new_ids(1, n), 500),
    "new_id: calls that insert": (lambda n: lambda: new_ids(n, 1), 500),
    "lining up polling calls": (polls, 20_000),
}


def cpu_seconds(work):
    gc.collect()
    started = time.process_time()
    work()
    return time.process_time() - started


def commands(folder, n):
    """CPU seconds of commands on two trials that poll, and on one that spoils many rows."""
    write = call("set", change("a", "1", {"v": 0}, {"v": 1}))
    passing = record([write], [*(call("get", id=i % 2) for i in range(n)), write], id="1")
    failing = record([write], [call("get", id=i % 3) for i in range(n)], id="2")
    changes = (change("a", str(i), {"v": 0}, {"v": 1}) for i in range(n))
    spoiling = record([], [call("set", *changes, ids=list(range(n)))], id="3", task="other")
    file, store = folder / f"{n}.jsonl", ("--store", folder / f"{n}.db")
    file.write_text("".join(json.dumps(each) + "\n" for each in (passing, failing, spoiling)))
    measure(*LEDGER, "import", file, *store)
    listed = map(json.loads, measure(*LEDGER, "trials", "--json", *store).out.splitlines())
    ids = {trial["source_id"]: trial["id"] for trial in listed}
    asked = {
        "diff: polling calls": ("diff", ids["1"], ids["2"]),
        "report: polling calls": ("report", ids["2"], "-o", folder / "report.html"),
        "audit: rows changed by one call": ("audit", ids["3"]),
        "report: rows changed by one call": ("report", ids["3"], "-o", folder / "report.html"),
    }
    return {what: measure(*LEDGER, *words, *store).cpu_seconds for what, words in asked.items()}


def show(what, n, small, large):
    figures = f"{small:.3f} s, {large:.3f} s: {large / small:.1f}x"
    report(f"{what}, {n:,} and {10 * n:,}", figures, "15x", large <= 15 * small)


def main():
    for what, (prepare, n) in IN_PROCESS.items():
        show(what, n, *(min(map(cpu_seconds, [prepare(size)] * 3)) for size in (n, 10 * n)))
    with TemporaryDirectory() as folder:
        small, large = (commands(Path(folder), n) for n in (2000, 20_000))
    for what in small:
        show(what, 2000, small[what], large[what])


if __name__ == "__main__":
    main()
