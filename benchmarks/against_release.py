"""CPU time against a released Ledger, with the two taking turns.

Usage: python -m benchmarks.against_release RELEASED_LEDGER_COMMAND THINKINGBOX_DATA [ROUNDS]
"""

import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime

from msgspec import Struct

from benchmarks.harness import LEDGER, measure, report
from ledger.core.native.db import Db
from ledger.core.native.table import Table
from ledger.core.rows import Tables


def cpu_seconds(ledger, arguments):
    with tempfile.TemporaryDirectory() as folder:
        store = ["--store", f"{folder}/store.db"] if arguments[0] == "run" else []
        return measure(*ledger, *arguments, *store, "--json").cpu_seconds


class Order(Struct):
    id: str
    customer: int


def lookup_microseconds(rows):
    """Each lookup is of another customer, so none is remembered. The first builds the index."""
    tables = Tables({"orders": {str(n): {"id": str(n), "customer": n // 2} for n in range(rows)}})
    db = Db(tables, {Order: Table("orders", Order, "id")}, datetime.now(UTC))
    db.find(Order, customer=0)
    began = time.process_time()
    for customer in range(1, 1001):
        db.find(Order, customer=customer)
    return (time.process_time() - began) * 1000


def main(released, checkout, rounds=3):
    bench = ["run", checkout, "--agent", "reference", "--limit", 10]
    jobs = {
        "run retail --repeat 40": (["run", "retail", "--repeat", 40], 0.7),
        "run retail-hard": (["run", "retail-hard"], 0.5),
        "lint retail-hard": (["lint", "retail-hard"], 0.35),
        "40 ThinkingBox-Bench trials": (bench, 0.8),
    }
    for ledger in [released], LEDGER:
        cpu_seconds(ledger, bench)  # Fills the cache of prepared tasks.
    for name, (arguments, target) in jobs.items():
        pairs = [
            [cpu_seconds(each, arguments) for each in ([released], LEDGER)]
            for _ in range(int(rounds))
        ]
        then, now = map(statistics.median, zip(*pairs, strict=True))
        report(
            name,
            f"{now:.2f} s against {then:.2f}: {now / then:.2f}",
            str(target),
            now <= target * then,
        )
    small, large = (min(map(lookup_microseconds, [rows] * 3)) for rows in (2_002, 200_000))
    text = f"{small:.0f} µs in 2,000 rows, {large:.0f} in 200,000"
    report("db.find", text, "flat", large < 2 * small)


if __name__ == "__main__":
    main(*sys.argv[1:])
