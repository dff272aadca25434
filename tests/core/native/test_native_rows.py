"""Rows of a native domain: what their types mean, and how a tool writes them."""

from dataclasses import dataclass
from datetime import UTC, datetime, time
from decimal import Decimal

import anyio
import pytest
from msgspec import Struct, field, structs

from ledger import Db, Domain, Task, step
from ledger.core.checker.effects import Effects
from ledger.core.events import ToolCalled
from ledger.core.native import table
from ledger.core.native.table import Table
from ledger.core.rows import Tables
from ledger.core.task import Comparison, Condition
from ledger.run.case import Cases
from ledger.support.values import encode, to_repeatable_text, with_sorted_sets

UTC_TWO, OSLO_THREE = "2026-03-10T14:00:00Z", "2026-03-10T15:00:00+01:00"


class Leg(Struct, frozen=True):
    at: datetime
    stops: frozenset[str] = frozenset()


class Visit(Struct):
    number: int
    starts: datetime | None = None
    opens: time | None = None
    legs: dict[str, list[Leg]] = {}
    span: tuple[datetime, str] | None = None
    slots: set[datetime] = field(default_factory=set)
    tags: set[str] = field(default_factory=set)
    text: str = ""
    price: Decimal = Decimal(0)
    weight: float = 0
    seen: list[int] = []


def passes(required, made, **task):
    domain = Domain("clinic", "")
    domain.table("visits", key="number", generated_keys=True)(Visit)

    @domain.tool
    def book(db: Db, visit: Visit) -> Visit:
        """Book."""
        return db.insert(visit)

    def booking(number, fields):
        return [step("book", visit={"number": number, **fields})]

    task = Task("t", reference=booking(1, required), alternatives=[booking(2, made)], **task)
    task = anyio.run(Cases().add, task, domain).task
    calls = [ToolCalled(1, "", "book", "", {}, "", changes=task.alternatives[0][0].changes)]
    return not Effects(task, task.reference, calls).differences


@pytest.mark.parametrize(
    ("name", "required", "made", "same"),
    [
        ("starts", UTC_TWO, OSLO_THREE, True),
        ("starts", UTC_TWO, "2026-03-10T14:00:00+01:00", False),
        ("starts", UTC_TWO, "2026-03-10T14:00:00", False),
        ("opens", "14:00:00Z", "15:00:00+01:00", True),
        ("legs", {"out": [{"at": UTC_TWO}]}, {"out": [{"at": OSLO_THREE}]}, True),
        ("span", [UTC_TWO, "a"], [OSLO_THREE, "a"], True),
        ("span", [UTC_TWO, UTC_TWO], [UTC_TWO, OSLO_THREE], False),
        ("slots", [UTC_TWO, "2026-03-10T14:30:00Z"], [OSLO_THREE, "2026-03-10T14:30:00Z"], True),
        ("text", UTC_TWO, OSLO_THREE, False),
        ("weight", 20.1 + 4.2 + 7.35, 20.1 + 7.35 + 4.2, True),
        ("weight", 0.1 + 0.2 - 0.3, 0.3 - 0.2 - 0.1, True),
        ("weight", 1e6 + 0.1 - 1e6, 0.1, True),
        ("weight", 1e9 + 0.1 + 0.2, 1e9 + 0.2 + 0.1 + 2e-7, True),
        ("weight", 31.65, 31.66, False),
        ("weight", 1234567890123.45, 1234567890123.46, False),
        ("weight", 1e-12, 2e-12, False),
        ("price", Decimal("0.3"), Decimal("0.30000000000000004"), False),
    ],
)
def test_a_field_is_compared_as_its_type(name, required, made, same):
    assert passes({name: required}, {name: made}) is same


def test_types_hold_in_a_tasks_own_comparison_and_conditions():
    tables = {"visits": Comparison(ignore=["text"], generated_keys=True)}
    assert passes({"starts": UTC_TWO}, {"starts": OSLO_THREE, "text": "x"}, tables=tables)
    at_two = Condition("visits", "1", "starts", one_of=[UTC_TWO])
    assert passes({"starts": UTC_TWO}, {"starts": OSLO_THREE}, conditions=[at_two])


def test_sets_are_written_in_one_order_and_all_else_in_its_own():
    @dataclass(frozen=True)
    class Answer:
        leg: Leg

    leg = Leg(datetime(2026, 1, 1, tzinfo=UTC), frozenset("hgfedcba"))
    assert encode(with_sorted_sets({"z": [Answer(leg)], 1: {10, 9, 64}})) == (
        b'{"z":[{"leg":{"at":"2026-01-01T00:00:00Z","stops":["a","b","c","d","e","f","g","h"]}}],'
        b'"1":[9,10,64]}'
    )
    assert isinstance(leg.stops, frozenset)


@pytest.fixture
def db():
    table = Table("visits", Visit, "number")
    start = {"visits": dict([table.check({"number": 1})])}
    return Db(Tables(start), {Visit: table}, datetime.now(UTC))


def test_a_set_is_stored_sorted_and_can_be_searched_for(db):
    db.update(db.get(Visit, 1), tags=set("hgfedcba"))
    assert db._changes()[0].after["tags"] == list("abcdefgh")
    assert db.find(Visit, tags=set("abcdefgh"))


def test_what_a_tool_changed_on_a_row_is_written_by_update(db):
    row = db.get(Visit, 1)
    row.text = "late"
    row.seen.append(5)
    db.update(row)
    [found] = db.find(Visit, text="late", seen=[5])
    found.weight = 2
    db.update(found, price=Decimal(3))
    db.update(structs.replace(db.get(Visit, 1), tags={"a"}))
    assert db.get(Visit, 1) == Visit(1, text="late", seen=[5], weight=2, price=3, tags={"a"})


def test_a_stale_copy_undoes_no_later_write(db):
    row = db.get(Visit, 1)
    row.text = "first"
    db.update(row, weight=1)
    db.update(db.get(Visit, 1), text="second")
    db.update(row, price=Decimal(2))
    assert db.get(Visit, 1) == Visit(1, text="second", weight=1, price=2)
    row.number = 2
    with pytest.raises(ValueError, match="is the key"):
        db.update(row)


def test_a_new_id_is_the_next_that_was_never_used():
    class Note(Struct):
        id: str

    tables, made = Tables({"notes": {"N-1002": {"id": "N-1002"}}}), []
    for _ in range(2):
        db = Db(tables, {Note: Table("notes", Note, "id")}, datetime.now(UTC))
        assert db.new_id(Note, "N") == db.new_id(Note, "N")
        made += [db.insert(Note(db.new_id(Note, prefix))).id for prefix in "NNM"]
        tables.apply(db._changes())
    assert made == ["N-1003", "N-1004", "M-1002", "N-1005", "N-1006", "M-1005"]


class Plain(Struct):
    id: str
    size: int = 1


class Nested(Plain):
    parts: list[int] = []


class Derived(Plain, dict=True):
    def __post_init__(self):
        self.parts = []


@pytest.mark.parametrize("kind", [Plain, Nested, Derived])
@pytest.mark.parametrize("most", [3, 30, 30_000])
def test_what_a_tool_does_to_a_row_that_it_read_reaches_no_later_call(kind, most, monkeypatch):
    monkeypatch.setattr(table, "_MOST_ROWS_REMEMBERED", most)
    domain = Domain("d", "")
    domain.table("rows")(kind)
    domain.share({"rows": (kind(str(n)) for n in range(12))})

    @domain.tool
    def scribble(db: Db, saved: bool) -> list:
        """Edit every row, and save the last or none."""
        found = db.find(kind, size=1)
        rows = [db.get(kind, "0"), *found]
        seen = [(row.size, len(getattr(row, "parts", ()))) for row in rows]
        found.clear()
        for row in rows:
            row.size += 1
            getattr(row, "parts", []).append(1)
        if saved:
            db.update(rows[-1])
        return seen

    async def play():
        async with domain.open(Task("t"), domain.start_rows(Task("t"))) as trial:
            return [await trial.call("scribble", {"saved": s}) for s in (False, True, False)]

    for _ in range(2):
        first, saving, after = anyio.run(play)
        assert first.result == saving.result == str([[1, 0]] * 13).replace(" ", "")
        assert [(c.key, c.after["size"]) for c in saving.changes] == [("11", 2)]
        assert after.result == str([[1, 0]] * 12).replace(" ", "")


@pytest.mark.parametrize(
    "shape", [lambda s: s, lambda s: [s], lambda s: {"z": [], "a": s}, lambda s: {"z": [{"a": s}]}]
)
def test_a_results_sets_are_sorted_wherever_they_are(shape):
    words = [f"w{n:02}" for n in range(20)]
    assert to_repeatable_text(shape(set(words))) == encode(shape(words)).decode()


def test_a_row_is_stored_alike_whatever_rows_come_with_it():
    class Sizes(Struct):
        id: str
        sizes: set[float]

    sizes, rows = Table("t", Sizes, "id"), [Sizes("a", {2.0, 11.0}), Sizes("b", {8.0, 1.0})]
    assert sizes.check_all(rows) == dict(map(sizes.check, rows))
