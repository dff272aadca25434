"""From `ledger new` to a trained model: `for_each`, `lint`, `select`, `train`, and a guard.

python -m benchmarks.own_business FOLDER [SEED ...]

The folder keeps the suite, the store and the models. A stage that is done is not done again.
"""

import json
import os
import sys
from pathlib import Path
from random import Random

from benchmarks.harness import LEDGER, measure, report

MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
LIMITS = "--max-turns 3 --max-tokens 64".split()
RECIPE = [
    *LIMITS,
    *"--constrain --refills 0 --groups 6 --rollouts 8 --learning-rate 1.5e-4".split(),
]
WARM_START, STEPS, PROBED, TEST_TASKS = 12, 20, 75, 48

POLICY = "Look up the member's loan first. Renew a novel by 21 days, a DVD by 14, an atlas by 7.\n"

TASKS = """\
- name: novel
  for_each: SELECT email, id FROM loans WHERE title LIKE '%novel'
  opening: &wordings
    - "I am {email}. Please renew my loan."
    - "Can I keep my loan longer? My address is {email}."
    - "This is {email}, and I need more time with my loan."
    - "My loan is due soon. Could you extend it for {email}?"
    - "More time for my loan, please ({email})."
    - "{email} here: extend my loan?"
    - "Could what I borrowed be renewed? You have me as {email}."
    - "The item under {email} needs a later date."
  reference:
    - &look_up {list_loans: {email: "{email}"}}
    - renew_loan: {loan_id: "{id}", days: 21}

- name: dvd
  for_each: SELECT email, id FROM loans WHERE title LIKE '%DVD'
  opening: *wordings
  reference:
    - *look_up
    - renew_loan: {loan_id: "{id}", days: 14}

- name: atlas
  for_each: SELECT email, id FROM loans WHERE title LIKE '%atlas'
  opening: *wordings
  reference:
    - *look_up
    - renew_loan: {loan_id: "{id}", days: 7}
"""

GUARD = """\
def guard(call, rows, messages):
    loan = rows.get("loans", str(call.arguments.get("loan_id")))
    if loan and call.tool == "renew_loan":
        days = {"novel": 21, "DVD": 14, "atlas": 7}[loan["title"].split()[-1]]
        if call.arguments.get("days") != days:
            return f"Renew this loan by {days} days."
"""


def ledger(kept: str, *arguments: object) -> dict:
    """Run a command unless its result is kept, and return its JSON with the CPU time."""
    if not (path := Path(f"{kept}.json")).exists():
        used = measure(*LEDGER, *arguments, "--json")
        path.write_text(json.dumps(json.loads(used.out) | {"cpu": used.cpu_seconds}))
    return json.loads(path.read_text())


def write_suite() -> None:
    measure(*LEDGER, "new", "library")
    random, subjects = Random(0), ["Arctic", "Roman", "Irish", "Pacific", "Desert"]
    rows = [
        f"L-{n},m{n}@example.com,{random.choice(subjects)} {kind},"
        f"2026-03-{random.randint(3, 28):02},{random.randint(0, 1)}\n"
        for n, kind in enumerate(random.choices(["novel", "DVD", "atlas"], (5, 3, 2), k=3000), 1)
    ]
    Path("library/rows/loans.csv").write_text("id,email,title,due,renewals\n" + "".join(rows))
    Path("library/policy.md").write_text(POLICY)
    Path("library/tasks.yaml").write_text(TASKS)
    Path("policy.py").write_text(GUARD)


def train(seed: str) -> None:
    common = [*RECIPE, "--seed", seed]
    warm = ["train", "library", "--agent", MODEL, "--warm-start", WARM_START, "--steps", 0]
    warm += ["--tasks", 600, "--test-tasks", 0]
    stages = [ledger(f"warm-{seed}", *warm, *common, "-o", f"warm-{seed}")]
    agent, picked = ["--agent", f"hf:warm-{seed}"], f"picked-{seed}.toml"
    probe = ["select", "library", *agent, *LIMITS, "--tasks", PROBED, "--repeat", 4, "--seed", seed]
    stages += [ledger(f"select-{seed}", *probe, "--config", "constrained.toml", "-o", picked)]
    grpo = ["train", picked, *agent, *common, "--steps", STEPS, "--test-tasks", TEST_TASKS]
    stages += [ledger(f"trained-{seed}", *grpo, "--rescue", "-o", f"trained-{seed}")]
    for figure, of in stages[-1]["test"]["figures"].items():
        low, high = (100 * end for end in of["interval"])
        text = f"{of['before']:.1%} to {of['after']:.1%} ({low:+.1f} to {high:+.1f} points)"
        # Each outcome is right for a third of the test, which is all that a blind policy gets.
        met = of["change"] >= 0.25 and of["after"] > 1 / 3 if figure == "pass_at_1" else None
        report(f"seed {seed}: {figure}", text, "25 points, and above a blind policy", met)
    minutes = sum(stage["cpu"] for stage in stages) / 60
    report(f"seed {seed}", f"{stages[1]['kept']} of {PROBED} tasks kept; {minutes:.1f} CPU minutes")


def guard_the_half_trained(seed: str) -> None:
    test = ["run", "library", "--agent", f"hf:warm-{seed}", "--split", "test", "--constrain"]
    test += ["--tasks", TEST_TASKS, "--max-turns", 5, "--max-tokens", 64]
    plain = ledger("unguarded", *test)
    guarded = ledger("guarded", *test, "--guard", "python:policy:guard")
    print(measure(*LEDGER, "compare", plain["run"], guarded["run"]).out.decode())


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    if not Path("library").exists():
        write_suite()
    Path("constrained.toml").write_text("constrain = true\n")
    linted = ledger("lint", "lint", "library", "--tasks", 2000, "--guard", "python:policy:guard")
    clean = linted["tasks"] == 2000 and not linted["problems"]
    about = f"{linted['tasks']} tasks from {len(TASKS.splitlines())} lines, {linted['cpu']:.0f} s"
    report("lint", about, "2,000 clean tasks", clean)
    for seed in (seeds := sys.argv[2:] or ["1", "2", "3"]):
        train(seed)
    if "1" in seeds:
        guard_the_half_trained("1")
