"""The same guard decides alike in a trial, and behind each SDK's hook on a real database."""

import json
import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import anyio
import pytest
import sqlalchemy

import ledger
from tests.kit.manual import files_in
from tests.kit.mock_provider import MockProvider, calls, in_order
from tests.kit.shop import PAY, shop

URL = "sqlite:///shop.db"
SCRIPT = (
    calls(("get_card", {"card": "G1"})),
    *(
        calls(("pay", {"card": card, "amount": n}, f"pay{int(n)}"))
        for card, n in (("G1", 50.5), ("G2", 1), ("G1", 12))
    ),
    "Done.",
)


class Policy:
    def __init__(self):
        self.decisions = []

    def __call__(self, call, rows, messages):
        card, reason = rows.get("cards", call.arguments["card"]), None
        looked_up = [m for m in messages if m["role"] == "tool" and card["id"] in m["content"]]
        if call.tool == "pay" and not looked_up:
            reason = "Look the card up first."
        elif call.arguments.get("amount", 0) > 0.2 * card["balance"]:
            reason = f"Over a fifth of {card['balance']}."
        roles = [m["role"] for m in messages if m["role"] != "system"]
        last = json.loads(messages[-1]["tool_calls"][0]["function"]["arguments"])
        self.decisions.append((call, reason, roles, last, len(rows.find("cards", balance=10))))
        return reason


@pytest.fixture(autouse=True)
def database():
    with closing(sqlite3.connect("shop.db")) as db, db:
        db.execute("CREATE TABLE cards (id TEXT PRIMARY KEY, balance NUMERIC)")
        db.execute("INSERT INTO cards VALUES ('G1', 100), ('G2', 10)")


def with_openai_agents(build, url):
    agents = pytest.importorskip("agents", reason="openai-agents is absent")
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=url, api_key="k"))
    agent = build("for_openai_agents", model, agents.function_tool)
    anyio.run(agents.Runner.run, agent, PAY.opening)


def with_pydantic_ai(build, url):
    pytest.importorskip("pydantic_ai", reason="pydantic-ai is absent")
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="k"))
    anyio.run(build("for_pydantic_ai", model, lambda tool: tool).run, PAY.opening)


def with_langgraph(build, url):
    chat = pytest.importorskip("langchain_openai", reason="langchain is absent").ChatOpenAI
    graph = build("for_langgraph", chat(model="m", base_url=url, api_key="k"), lambda tool: tool)
    anyio.run(graph.ainvoke, {"messages": [("user", PAY.opening)]})


def shipped(sdk, guard):
    """Return the payments that were made, and the results that the model read."""
    paid, asked, script = [], [], in_order(*SCRIPT)

    def get_card(card: str) -> str:
        """Look up a card."""
        return card

    def pay(card: str, amount: float) -> str:
        """Pay from a card."""
        paid.append(amount)
        return "paid"

    def build(name, model, as_tool):
        Path("shipped.py").write_text(files_in("guards.md")["shipped.py"])
        return runpy.run_path("shipped.py")[name](
            guard, URL, model, [*map(as_tool, (get_card, pay))]
        )

    with MockProvider(lambda request: asked.append(request) or script(request)) as mock:
        try:
            sdk(build, mock.url)
        except Exception as error:
            return paid, str(error)
    return paid, [m["content"] for m in asked[-1]["messages"] if m["role"] == "tool"]


SDKS = pytest.mark.parametrize("sdk", [with_openai_agents, with_pydantic_ai, with_langgraph])


@SDKS
def test_an_sdk_decides_as_a_trial_does(sdk):
    in_trial, in_production, script = Policy(), Policy(), in_order(*SCRIPT)
    run = ledger.evaluate(shop(PAY), lambda m, _: script(m), repeat=1, guard=in_trial)
    paid, results = shipped(sdk, in_production)
    assert in_production.decisions == in_trial.decisions
    assert paid == [12] and results[1:3] == [call.result for call in run.trials()[0].calls[1:3]]
    assert results[1:3] == ["Error: Over a fifth of 100.", "Error: Look the card up first."]


@SDKS
def test_a_guard_that_raises_lets_no_call_through(sdk):
    paid, said = shipped(sdk, lambda call, rows, messages: (call.tool == "pay" and 1 / 0) or None)
    assert paid == [] and "ZeroDivisionError" in str(said)


def test_rows_may_be_your_own_and_arguments_that_are_no_object_are_refused():
    class Own:
        def get(self, table, key):
            return {"id": key}

    check = ledger.enforce(lambda call, rows, _: rows.get("t", call.arguments["k"])["id"], Own())
    assert check("pay", '{"k": "no"}') == "no"
    assert "cannot read" in check("pay", "[1]") and "cannot read" in check("pay", "{cut")


def test_a_guard_is_not_shown_a_conversation_with_a_part_left_out():
    def unless_told_to_stop(call, rows, messages):
        try:
            return "Stop." if call.tool == "pay" and "stop" in str(list(messages)) else None
        except Exception:
            return None

    check = ledger.enforce(unless_told_to_stop, {})
    strange = [{"role": "user", "content": [{"type": "voice_note", "transcript": "stop"}]}]
    with pytest.raises(ledger.LedgerError, match=r"cannot read a block .*voice_note"):
        check("pay", {}, strange)
    assert check("look", {}, strange) is None
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    said = [{"role": "user", "content": [picture, {"type": "text", "text": "stop"}]}]
    assert check("pay", {}, said) == "Stop."


def test_postgresql_rows_are_found_by_values_from_json_which_stay_values(postgres_url):
    engine = sqlalchemy.create_engine(postgres_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as db:
        db.exec_driver_sql(
            "CREATE TABLE o (id int PRIMARY KEY, day date, total numeric, note text)"
        )
        db.exec_driver_sql("INSERT INTO o VALUES (7, '2026-03-02', 9.5, 'a')")
    found = []

    def guard(call, rows, messages):
        found.extend([rows.get("o", "7"), rows.get("o", "x"), rows.find("o", note="' OR 1=1 --")])
        found.append(rows.find("o", day="2026-03-02", total=9.5))

    assert ledger.enforce(guard, engine)("pay", {}) is None
    engine.dispose()
    row = {"id": 7, "day": "2026-03-02", "total": 9.5, "note": "a"}
    assert found == [row, None, [], [row]]
