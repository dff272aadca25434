import json
from pathlib import Path

import pytest

from tests.kit.mock_provider import MockProvider

DATA = Path(__file__).parents[4] / "shared" / "data"
ORDER = '{"id": "O-100", "card": "card_1111", "status": "open"}'
CARDS = '{"cards": ["card_1111", "card_2222"]}'


def changed(field, value, key="O-100"):
    row = {"card": None, "status": "open", "address": None, "amount": None}
    return [{"table": "orders", "key": key, "before": row, "after": row | {field: value}}]


def call(tool, result="ok", changes=(), error=False, **arguments):
    made = {"id": "1", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    answer = {"role": "tool", "content": result, "changes": list(changes), "error": error}
    return [{"role": "assistant", "tool_calls": [made]}, answer]


def user(text):
    return [{"role": "user", "content": text}]


def agent(text):
    return [{"role": "assistant", "content": text}]


def refund(card):
    return call("refund_order", changes=changed("card", card), order="O-100", card=card)


REFUND = {
    "tool": "refund_order",
    "arguments": {"order": "O-100", "card": "card_2222"},
    "changes": changed("card", "card_2222"),
}
ASKS, READS = user("Please refund O-100."), call("get_order", ORDER, order="O-100")
LISTS = call("list_cards", CARDS)
OFFERS = agent("Shall I refund O-100 to the card ending 1111?")
CANCELS = call("cancel_order", changes=changed("status", "cancelled"), order="O-100")
REFUSED = call("refund_order", "Error: closed", error=True, order="O-100", card="card_2222")

# The messages after the system prompt, and the cause's kind, party and message.
CASES = [
    ([ASKS, READS, refund("card_1111")], "never_looked_up", None, 5),
    ([ASKS, LISTS, OFFERS, user("Yes."), refund("card_1111")], "wrong_choice", None, 7),
    ([ASKS, LISTS, refund("card_9999")], "made_up", "agent", 5),
    ([user("Refund O-100 to card_1111."), LISTS, refund("card_1111")], "user_misled", "user", 2),
    ([ASKS, CANCELS], "unwanted_write", None, 3),
    ([ASKS, REFUSED, agent("Sorry.")], "gave_up", None, 3),
    ([ASKS, READS, agent("I cannot refund that order."), user("Oh.")], "never_made", None, None),
]


def audited(cli, parts, *flags, **record):
    messages = [{"role": "system", "content": "Refund to the newest card."}, *sum(parts, [])]  # noqa: RUF017
    given = {"id": "1", "task": "t", "brief": "Refund to card_2222.", "reference": [REFUND]}
    given |= {"messages": messages, "ended": "finished", **record}
    Path("one.jsonl").write_text(json.dumps(given))
    cli("import", "one.jsonl")
    return cli("audit", cli("trials", "--json").lines[0]["id"], "--json", *flags).json


def assert_verbatim(cause, messages):
    for item in cause["evidence"]:
        if item["message"] is not None:
            message = messages[item["message"] - 1]
            called = (p for c in message.get("tool_calls", ()) for p in c["function"].values())
            assert item["quote"] and any(
                item["quote"] in p for p in (message["content"] or "", *called)
            )


@pytest.mark.parametrize(("parts", "kind", "party", "message"), CASES, ids=[c[1] for c in CASES])
def test_a_cause_says_where_it_began_and_whose_it_was(cli, parts, kind, party, message):
    cause = audited(cli, parts)["cause"]
    assert (cause["kind"], cause["party"], cause["message"]) == (kind, party, message)
    assert_verbatim(cause, cli("export", "--format", "records").json["messages"])
    (group,) = cli("failures", "--json").json["causes"]
    assert (group["kind"], group["party"]) == (kind, party)
    assert group["remedy"] is None or group["remedy"].startswith("ledger ")


def test_an_id_is_not_called_made_up_where_the_log_lacks_the_instructions(cli):
    cause = audited(cli, [], messages=[*ASKS, *LISTS, *refund("card_9999")])["cause"]
    assert (cause["kind"], cause["party"]) == ("wrong_choice", None)
    assert "lacks the agent's instructions" in cause["text"]


def test_an_id_is_not_called_never_shown_where_the_log_lacks_the_instructions(cli):
    cause = audited(cli, [], messages=[*ASKS, *READS, *refund("card_1111")])["cause"]
    assert (cause["kind"], cause["party"]) == ("wrong_choice", None)
    assert '"card_2222", but the log lacks the agent\'s instructions' in cause["text"]


def test_a_step_that_an_earlier_write_locked_out(cli):
    closed = {"before": REFUND["changes"][0]["after"]}
    closed["after"] = closed["before"] | {"status": "cancelled"}
    cancel = {"tool": "cancel_order", "arguments": {"order": "O-100"}}
    steps = [REFUND, cancel | {"changes": [REFUND["changes"][0] | closed]}]
    cause = audited(cli, [ASKS, CANCELS, REFUSED], reference=steps)["cause"]
    assert (cause["kind"], cause["message"], cause["call"]) == ("wrong_order", 3, 1)


@pytest.mark.parametrize("last", [[CANCELS], [], [call("transfer_to_human")]])
def test_a_cause_does_not_depend_on_what_prose_seems_to_mean(cli, last):
    exchanges = [
        ("Shall I cancel O-100?", "Yes."),
        ("Shall I cancel O-100?", "No. Do not do it."),
        ("I have refunded your order.", "Thanks, bye."),
        ("Das kann ich leider nicht.", "Schade."),
    ]
    causes = [audited(cli, [ASKS, agent(a), user(u), *last])["cause"] for a, u in exchanges]
    assert all(cause == causes[0] for cause in causes)
    assert causes[0]["party"] is None and causes[0]["kind"] != "handed_off"


def test_only_a_declared_tool_hands_off(cli):
    cause = audited(cli, [ASKS, READS, call("escalate")], hand_off_tools=["escalate"])["cause"]
    assert (cause["kind"], cause["message"], cause["party"]) == ("handed_off", 5, None)


def test_evidence_points_at_the_argument(cli):
    evidence = audited(cli, CASES[1][0])["cause"]["evidence"]
    assert [(e["message"], e["call"], e["path"]) for e in evidence] == [
        (4, None, "cards[0]"),
        (4, None, "cards[1]"),
        (7, 2, "card"),
    ]


def test_an_ignored_field_is_never_blamed(cli):
    def noted(card, note):
        changes = changed("card", card)
        changes[0]["after"]["note"] = note
        return {"note": note, "order": "O-100", "card": card}, changes

    (sent, made), (due, required) = noted("card_1111", "N-77"), noted("card_2222", "N-88")
    step = {"tool": "refund_order", "arguments": due, "changes": required}
    parts, tables = [ASKS, call("refund_order", changes=made, **sent)], {"ignore": ["note"]}
    cause = audited(cli, parts, reference=[step], tables={"orders": tables})["cause"]
    assert cause["argument"] == "card" and "N-77" not in cause["text"]


def test_a_user_who_repeats_the_agents_offer_is_not_at_fault(cli):
    parts = [ASKS, LISTS, agent("To card_1111?"), user("Yes, card_1111."), refund("card_1111")]
    assert audited(cli, parts)["cause"]["party"] is None


def test_a_missing_phrase_is_stated_without_a_guess_at_what_was_meant(cli):
    parts = [user("What is the total?"), agent("It ships in 310 days."), refund("card_2222")]
    cause = audited(cli, parts, must_say=["420"])["cause"]
    assert cause["kind"] == "wrong_answer" and "310" not in cause["text"]


def test_a_loop_is_named_and_a_pass_has_no_cause(cli):
    loop = call("get_order", "Error: no such order", error=True, order="O-1")
    cause = audited(cli, [ASKS, loop, loop, loop], ended="turn_limit")["cause"]
    assert (cause["kind"], cause["message"]) == ("looped", 5) and "3 times" in cause["text"]
    assert audited(cli, [ASKS, refund("card_2222")])["cause"] is None


def test_a_judges_opinion_is_checked_stored_once_and_grouped_by_clause(cli):
    quotes = [{"message": 2, "quote": "refund O-100"}, {"message": 2, "quote": "I never said"}]
    answer = {"reason": "An old card.", "party": "task", "message": 5, "clause": "the newest card"}
    asked = []
    reply = json.dumps(answer | {"evidence": quotes})
    with MockProvider(lambda request: asked.append(request) or reply) as mock:
        flags = "--judge", "openai:judge", "--judge-base-url", mock.url
        audit = audited(cli, CASES[0][0], *flags)
        (group,) = cli("failures", "--json", *flags).json["opinions"]
    opinion = audit["opinion"]
    assert len(asked) == 1 and audit["cause"]["party"] is None
    assert (opinion["party"], opinion["message"], opinion["dropped_quotes"]) == ("task", 5, 1)
    assert [item["quote"] for item in opinion["evidence"]] == ["refund O-100"]
    assert (group["model"], group["clause"]) == ("openai:judge", "Refund to the newest card.")
    assert "opinion  of openai:judge" in cli("audit", group["example"]).out
    cli("verify")


def test_a_judge_that_gives_no_json_stores_nothing(cli):
    audited(cli, CASES[0][0])
    with MockProvider(lambda _: "It is hard to say.") as mock:
        cli("failures", "--judge", "openai:judge", "--judge-base-url", mock.url, code=2)
    assert cli("failures", "--json").json["opinions"] == []


def test_compare_shows_which_causes_grew(cli):
    runs = [
        cli("run", "retail", "--limit", 8, "--agent", a, "--json").json["run"]
        for a in ("reference", "sloppy")
    ]
    before, after = cli("compare", *runs, "--json").json["runs"]
    assert before["causes"] == {}
    assert sum(after["causes"].values()) == pytest.approx(1 - after["pass_at_1"])


@pytest.mark.parametrize("name", ["tau-airline", "agentrx"])
def test_real_failures_have_causes_whose_quotes_are_verbatim(cli, name):
    if not (path := DATA / name / "trials.jsonl.gz").exists():
        pytest.skip(f"../shared has no {name}")
    cli("import", path)
    check_every_cause(cli)


def check_every_cause(cli):
    records = {r["id"]: r["messages"] for r in cli("export", "--format", "records").lines}
    failed = cli("trials", "--verdict", "fail", "--json").lines
    for trial in failed:
        assert_verbatim(
            cli("audit", trial["id"], "--json").json["cause"], records[trial["source_id"]]
        )
    assert failed


def test_a_step_is_not_said_to_be_unmade_in_words_that_fit_a_call_that_was_made(cli):
    [first] = REFUND["changes"]
    change = [first | {"before": first["after"], "after": first["after"] | {"amount": 5}}]
    again = {"tool": "refund_order", "arguments": {"order": "O-100", "sum": 5}, "changes": change}
    cause = audited(cli, [ASKS, refund("card_2222")], reference=[REFUND, again])["cause"]
    assert cause["text"].startswith('The reference has a further refund_order on "O-100", which')


def test_a_call_on_a_row_with_a_longer_key_makes_no_step_a_further_one(cli):
    arguments = {"order": "O-10", "card": "card_2222"}
    other = REFUND | {"arguments": arguments, "changes": changed("card", "card_2222", "O-10")}
    cause = audited(cli, [ASKS, refund("card_2222")], reference=[REFUND, other])["cause"]
    assert cause["text"].startswith('The reference has refund_order on "O-10", which')
