"""The wait for a first trial on a mount of 200,000 rows: a query's 50,000 tasks against one task.

python -m benchmarks.for_each
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import LEDGER, measure, report
from benchmarks.mounts import make_mount
from ledger.core.store.event_store import Store

QUERY = """
name: refund
for_each: SELECT id, customer_id, total FROM orders WHERE id % 3 = 0 AND status = 'delivered'
split_by: customer_id
opening: ["Order {id} arrived broken.", "My parcel {id} is damaged."]
reference: [get_order: {id: "{id}"}, refund: {id: "{id}", amount: "{total}"}]
"""
RESET = (
    "import ledger, sys\nwith ledger.environment(sys.argv[1], store=sys.argv[2]) as e: e.reset()"
)


def first_verdict(*command):
    """Seconds until a command that would run for hours has graded a trial."""
    with tempfile.TemporaryDirectory() as name:
        store, began = Path(name, "run.db"), time.perf_counter()
        with subprocess.Popen([*command, "--store", store], stdout=subprocess.DEVNULL) as process:
            while not has_a_verdict(store):
                if process.poll():
                    sys.exit(f"{command} exited with {process.returncode}")
                time.sleep(0.05)
            seconds = time.perf_counter() - began
            process.terminate()
        return seconds


def has_a_verdict(store):
    if not store.exists():
        return False
    with Store(store) as opened:
        return any(opened.log(topics=["TrialGraded"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, kind) for kind in ("written", "query")]
        for folder in folders:
            folder.mkdir()
            make_mount(folder, 200_000, None)
        (folders[1] / "tasks.yaml").write_text(QUERY)
        ways = {
            "run": lambda at: first_verdict(*LEDGER, "run", at, "--agent", "reference"),
            "environment": lambda at: measure(sys.executable, "-c", RESET, at, at / "e.db").seconds,
        }
        for way, seconds in ways.items():
            rounds = [list(map(seconds, folders)) for _ in range(3)]
            written, query = map(statistics.median, zip(*rounds, strict=True))
            text = f"{query:.1f} s against {written:.1f} s: {query / written:.2f} times"
            report(f"first trial, {way}", text, "twice", query <= 2 * written)
