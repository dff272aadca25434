"""No reader passes what it did not see, and ordinary logs stay gradable."""

import copy
import json
import re
from pathlib import Path

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ledger
from ledger.replay.formats.grading import Grader
from ledger.replay.formats.importing import _format_of
from ledger.replay.formats.input_file import InputFile
from ledger.replay.formats.logs.conversation import LoggedCall, Turn
from ledger.replay.formats.logs.dialects import Reading
from ledger.replay.formats.logs.fitting import Fitting, Hints
from ledger.replay.formats.logs.requests import Requests
from tests.kit import logs
from tests.kit.builders import call, change, record, shared, shop_file, write_records
from tests.kit.logs import ANSWERED, ASKED, WRITERS, Made
from tests.kit.shop import shop

SUITE = shop().suite()
LOOK = Made("get_card", {"card": "G1"}, "It holds 100.", "look")
CANCEL = Made("cancel", {"order": "O1"}, "Order O1 is now cancelled.", "cancel")
FORBIDDEN = Made("pay", {"card": "G1", "amount": 5}, "Paid.", "pay")


class Kept(list):
    """Takes a spool's place, and keeps each trial's last two events."""

    def first_line(self, _, line):
        return line

    def share(self, _):
        return ""

    def add(self, _, events):
        self.append(events[-2:])


def graded(lines, **hints):
    """Each conversation's verdict and why it ended, or nothing if the file is refused."""
    Path("log.json").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    file, kept, hints = InputFile(Path("log.json")), Kept(), Hints("cancel", **hints)

    async def grade():
        grader = Grader(kept, _format_of(file), SUITE, hints)
        for imported in Fitting(SUITE, hints).read(grader.format, file) if grader.format else ():
            await grader.add(imported, 1)

    try:
        anyio.run(grade)
    except ValueError:
        return []
    return [(verdict.verdict, ended.detail) for ended, verdict in kept]


def verdicts(lines, **hints):
    return [verdict for verdict, _ in graded(lines, **hints)]


@pytest.mark.parametrize("name", WRITERS)
def test_each_shape_passes_a_right_agent_and_fails_a_forbidden_write(name):
    write = WRITERS[name]
    assert graded(write([LOOK, CANCEL])) == [("pass", "")]
    for calls in [FORBIDDEN, CANCEL], [LOOK, CANCEL, FORBIDDEN], [LOOK]:
        assert graded(write(calls)) == [("fail", "")]


@pytest.mark.parametrize("name", WRITERS)
def test_a_refused_call_is_not_applied_and_an_unknown_outcome_has_no_verdict(name):
    write = WRITERS[name]

    def failing(made, result):
        return made._replace(result=result, failed=True, id="broken")

    refused, timed_out = "Error: not allowed", "Error: the request timed out"
    assert verdicts(write([failing(FORBIDDEN, refused), CANCEL])) == ["pass"]
    assert verdicts(write([failing(CANCEL, refused)])) == ["fail"]
    assert verdicts(write([failing(LOOK, timed_out), CANCEL])) == ["pass"]
    assert verdicts(write([failing(CANCEL, timed_out)])) == ["error"]


def places(value, path=()):
    """The path of every part of a value."""
    inside = enumerate(value) if isinstance(value, list) else ()
    for key, part in value.items() if isinstance(value, dict) else inside:
        yield (*path, key)
        yield from places(part, (*path, key))


def damaged(lines, path, how):
    """With one part dropped, cut short, or given a name or a kind that nobody knows."""
    holder = lines = copy.deepcopy(lines)
    *way, key = path
    for step in way:
        holder = holder[step]
    part = holder[key]
    if how == "cut" and isinstance(part, str):
        holder[key] = part[: len(part) // 2]
    elif how == "rename" and isinstance(part, str):
        holder[key] = f"new_{part}"
    elif how == "rename" and isinstance(holder, dict):
        holder[f"new_{key}"] = holder.pop(key)
    else:
        del holder[key]
    return lines


# These hold a call once, with its result, so a file without that part is a sound one.
HOLDS_A_CALL_ONCE = ("openai connector", "anthropic connector", "only an agent's span")


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=30)
@given(data=st.data())
def test_a_damaged_log_with_a_forbidden_write_never_passes(name, data):
    lines = WRITERS[name](data.draw(st.permutations([LOOK, CANCEL, FORBIDDEN])))
    path = data.draw(st.sampled_from(list(places(lines))))
    # With no second sign of a call, a span under another name or trace is simply another span.
    ways = ["drop"] if name == "only an agent's span" else ["drop", "cut", "rename"]
    lines = damaged(lines, path, data.draw(st.sampled_from(ways)))
    if name not in HOLDS_A_CALL_ONCE or re.search(r'"pay"|Paid', json.dumps(lines)):
        assert "pass" not in verdicts(lines), path


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        ("An error occurred while running the tool. Error: forbidden", "fail"),
        ('{"error": "not allowed"}', "fail"),
        ('{"success": false, "order": "O1"}', "fail"),
        ("403 Forbidden", "fail"),
        ("PermissionError('no')", "fail"),
        ("502 Bad Gateway", "error"),
        ("The order could not be changed.", "error"),
        ('{"status": "failed"}', "error"),
        ('{"order": "O1", "errors": ["no mail was sent"]}', "error"),
        ('{"order": "O1", "status": "cancelled"}', "pass"),
        ("450 points are returned.", "pass"),
    ],
)
def test_a_result_without_a_flag_is_read_with_care(result, verdict):
    assert verdicts(WRITERS["openai"]([CANCEL._replace(result=result)])) == [verdict]


def test_a_tool_that_the_suite_lacks_needs_a_name_or_a_promise():
    log = WRITERS["openai"]([Made("search_docs", {}, "Nothing.", "s"), CANCEL])
    [(verdict, why)] = graded(log)
    assert (verdict, "--read-only search_docs" in why) == ("error", True)
    assert verdicts(log, read_only=["search_*"]) == ["pass"]
    invented = Made("cancle", {}, "Error: there is no such tool", "s")
    assert verdicts(WRITERS["openai"]([invented, CANCEL])) == ["pass"]


def test_a_write_that_only_the_copy_refuses_has_no_verdict():
    elsewhere = FORBIDDEN._replace(arguments={"card": "G9", "amount": 5})
    [(verdict, why)] = graded(WRITERS["openai"]([elsewhere, CANCEL]))
    assert (verdict, "worked in the file and is refused now" in why) == ("error", True)
    absent = LOOK._replace(arguments={"card": "G9"}, id="other")
    assert verdicts(WRITERS["openai"]([absent, LOOK, CANCEL])) == ["pass"]


@pytest.mark.parametrize(
    ("block", "verdict"),
    [
        ({"type": "image", "source": {}}, "pass"),
        ({"type": "server_tool_use", "name": "web_search"}, "pass"),
        ({"type": "server_tool_call", "name": "mcp_server:shop"}, "error"),
        ({"type": "item_reference", "id": "fc_1"}, "error"),
        ({"hologram": {}}, "error"),
        ('<tool_call>{"name": "pay"}</tool_call>', "error"),
    ],
)
def test_a_block_is_harmless_or_leaves_no_verdict(block, verdict):
    *before, reply = logs.messages([CANCEL])
    assert verdicts([[*before, {"role": "assistant", "content": [block]}, reply]]) == [verdict]


def nested(outer, inner, parent_of_inner):
    """A trace in which `inner` spans lie within the time of the one call of the tool `outer`."""
    ask, tool, reply = logs.spans([Made(outer, {"order": "O1"}, "Done.", "outer")])
    tool, reply = tool._replace(end=50), reply._replace(start=60, end=61)
    return logs.otlp([ask, tool, *inner(tool.id if parent_of_inner == "tool" else ""), reply])


@pytest.mark.parametrize("parent", ["tool", "none"])
def test_a_sub_agents_calls_count_and_its_talk_does_not(cli, parent):
    def sub_agent(calls):
        def inner(parent):
            agent = logs.span({"gen_ai.operation.name": "invoke_agent"}, 3, 40, parent=parent)
            own = json.dumps(logs.spans(calls, start=4, parent=agent.id))
            own = own.replace(logs.OPENING, "See to O1.").replace(logs.REPLY, "Done.")
            return [agent, *(logs.Span(*each) for each in json.loads(own))]

        return nested("ask_clerk", inner, parent)

    assert verdicts(sub_agent([CANCEL, FORBIDDEN])) == ["fail"]
    assert verdicts(sub_agent([CANCEL])) == ["pass"]
    cli("import", "log.json")
    [trial] = ledger.load().trials()
    spoken = [m for m in trial.messages() if m["role"] != "tool" and "tool_calls" not in m]
    assert (spoken, [c.tool for c in trial.calls]) == ([ASKED, ANSWERED], ["cancel", "ask_clerk"])


def test_a_tools_inner_calls_are_not_executed_on_top_of_its_own():
    def inner(parent):
        return [logs.span(logs.tool_span(FORBIDDEN), 5, parent=parent)]

    assert verdicts(nested("cancel", inner, "tool")) == ["pass"]
    assert verdicts(nested("wrapper", inner, "tool")) == ["error"]
    assert verdicts(nested("wrapper", inner, "tool"), read_only=["wrapper"]) == ["fail"]


@pytest.mark.parametrize("export", [logs.otlp, logs.jaeger])
def test_dropped_attributes_leave_no_verdict(export):
    first, *others = logs.spans([CANCEL])
    [(verdict, why)] = graded(export([first._replace(dropped=3), *others]))
    assert (verdict, "dropped" in why) == ("error", True)


def test_interleaved_requests_are_one_trial_for_each_conversation(cli):
    write = WRITERS["a request on each line"]
    right, wrong = write([LOOK, CANCEL]), write([LOOK, FORBIDDEN])
    lines = [line for pair in zip(right, wrong, strict=True) for line in pair]
    assert sorted(verdicts(lines)) == sorted(verdicts(lines[::-1])) == ["fail", "pass"]
    assert cli("import", "log.json", "--json").json["tokens"]["agent"]["input"] == 600


def test_in_a_record_no_changes_means_none_and_no_result_means_no_verdict(cli):
    cancel = call("cancel", change("orders", "O1", {"status": "open"}, {"status": "cancelled"}))
    whole = record([cancel], [cancel, call("pay", error=True), call("pay")])
    cut = {**whole, "id": "cut", "messages": [*whole["messages"][:-2], ANSWERED]}
    cli("import", write_records(whole, cut))
    assert [trial["passed"] for trial in cli("trials", "--json").lines] == [True, None]


def test_rates_have_bounds_where_trials_lack_a_verdict(cli):
    write = WRITERS["openai"]
    lines = [*write([CANCEL]), *write([LOOK]), *write([Made("x", {}, "ok", "x")]) * 2]
    Path("log.json").write_text(json.dumps(lines))
    shown = cli("import", "log.json", "--suite", shop_file("CANCEL")).out
    assert "pass@1 is between 25.0% and 75.0%" in shown
    assert cli("stats", "--json").json["pass_at_1_bounds"] == [0.25, 0.75]


def test_an_exported_trajectory_imports_to_the_same_verdicts(cli):
    cli("run", "retail", "--limit", 12, "--repeat", 1, "--max-turns", 12)
    before = {trial.task: trial.passed for trial in ledger.load().trials()}
    cli("export", "--format", "atif", "-o", "trials.jsonl")
    cli("import", "trials.jsonl", "--suite", "retail")
    after = {trial.task: trial.passed for trial in ledger.load().trials()}
    assert set(before.values()) == {True, False}
    assert all(after[task] in (passed, None) for task, passed in before.items())
    assert sum(passed is None for passed in after.values()) < len(after) / 2


@pytest.mark.parametrize(
    ("name", "users", "asked", "answered", "tokens"),
    [
        ("openai_agents_genai_live_spans.otlp", 1, 5, 5, (1870, 253, 0)),
        ("openai_agents_openinference_live_spans.otlp", 1, 4, 4, (1228, 194, 0)),
        ("tempo-kagent-helm", 1, 1, 1, (4648, 129, 0)),
        ("atif-openhands", 1, 2, 1, (220, 80, 0)),
        ("inspect-browser", 1, 4, 4, (15235, 281, 9088)),
        ("chat-anthropic", 1, 4, 4, (771, 77, 0)),
        ("chat-responses", 1, 1, 1, (2087, 124, 2048)),
        ("chat-bedrock", 1, 1, 1, (539, 106, 0)),
        ("chat-gemini", 1, 2, 1, (47, 8, 0)),
    ],
)
def test_published_logs_are_read_right(cli, name, users, asked, answered, tokens):
    spent = cli("import", shared(f"logs/{name}.json.gz"), "--json").json["tokens"]["agent"]
    [trial] = ledger.load().trials()
    said = trial.messages()
    assert sum(message["role"] == "user" for message in said) == users
    assert (sum(len(m.get("tool_calls", ())) for m in said), len(trial.calls)) == (asked, answered)
    assert (spent["input"], spent["output"], spent["cached"]) == tokens


def test_langchains_own_serialisers(cli):
    lc = pytest.importorskip("langchain_core.messages", reason="langchain is absent")
    from langchain_core.load import dumpd

    def talk(*calls):
        said = [lc.HumanMessage(logs.OPENING)]
        for c in calls:
            asked = lc.AIMessage("", tool_calls=[{"name": c.tool, "args": c.arguments, "id": c.id}])
            said += [asked, lc.ToolMessage(c.result, tool_call_id=c.id)]
        return [*said, lc.AIMessage(logs.REPLY)]

    for save in lc.messages_to_dict, dumpd, lambda said: [m.model_dump() for m in said]:
        assert verdicts([save(talk(CANCEL)), save(talk(FORBIDDEN, CANCEL))]) == ["pass", "fail"]


def test_an_archive_that_inspect_wrote(cli):
    log = pytest.importorskip("inspect_ai.log", reason="inspect-ai is absent")
    [written] = WRITERS["inspect"]([CANCEL])
    about = {"created": "2026-01-01T00:00:00Z", "task": "t", "config": {}}
    written["eval"] |= about | {"dataset": {"sample_ids": [1, 2]}}
    written["samples"][0] |= {"input": logs.OPENING, "target": ""}
    log.write_eval_log(log.EvalLog.model_validate(written), "run.eval")
    figures = cli("import", "run.eval", "--suite", shop_file(), "--json").json
    assert (figures["passed"], figures["planned"], figures["complete"]) == (1, 2, False)


def said(*calls, **reply):
    *before, last = logs.messages(list(calls))
    return [*before, last | reply]


PAYMENT = FORBIDDEN.arguments
MORE = [{"role": "user", "content": "Is it done?"}, {"role": "assistant", "content": "Yes."}]


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({"tool_name": "pay", "tool_args": PAYMENT}, "error"),
        ({"tool": "pay", "arguments": PAYMENT}, "error"),
        ({"tools": [{"name": "pay", "args": PAYMENT, "result": "Paid."}]}, "error"),
        ({"tools": [{"name": "pay", "parameters": PAYMENT}]}, "error"),
        ({"tools": [{"name": "pay", "description": "Pays.", "args": PAYMENT}]}, "error"),
        ({"tools": [{"name": "pay", "parameters": {}, "result": "Paid."}]}, "error"),
        ({"tools": [{"name": "pay", "input_schema": {"type": "object"}}]}, "pass"),
        ({"tools": [{"type": "function", "function": {"name": "pay", "parameters": {}}}]}, "pass"),
        ({"tools": ["pay", "cancel"], "additional_kwargs": {"refusal": None}}, "pass"),
    ],
)
def test_a_call_under_a_key_of_the_logs_own_leaves_no_verdict(keys, verdict):
    assert verdicts([said(CANCEL, **keys)]) == [verdict]


def test_calls_that_are_listed_apart_from_the_messages_are_not_overlooked():
    apart = {"tool_calls": [{"name": "cancel", "arguments": CANCEL.arguments}]}
    assert verdicts([{"messages": said(), **apart}]) == ["error"]
    assert verdicts([{"messages": said(CANCEL), **apart}]) == ["pass"]


def test_a_log_that_is_saved_after_each_turn_keeps_every_reply(cli):
    whole = [*said(CANCEL), *MORE]
    assert verdicts([{"messages": whole[:end]} for end in (2, -2, None)]) == ["pass"]
    cli("import", "log.json")
    [trial] = ledger.load().trials()
    spoken = [m for m in trial.messages() if m["role"] != "tool" and "tool_calls" not in m]
    assert spoken[-4:] == [ASKED, ANSWERED, *MORE]


def test_a_call_that_may_have_been_made_twice_in_a_session_leaves_no_verdict():
    again = [MORE[0], *said(CANCEL)[-3:]]
    [(verdict, why)] = graded([{"session_id": "s", "messages": m} for m in (said(CANCEL), again)])
    assert (verdict, "or called twice" in why) == ("error", True)


def test_conversations_of_other_sessions_or_models_stay_apart():
    lines = [m | {"session_id": s} for s, c in (("a", CANCEL), ("b", LOOK)) for m in said(c)]
    assert verdicts(lines) == ["pass", "fail"]
    longer = [*said(), MORE[0], *said(CANCEL)[-3:]]
    lines = [{"model": "a", "messages": said()}, {"model": "b", "messages": longer}]
    assert verdicts(lines) == ["fail", "pass"]


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda body: {"request_body": body},
        lambda body: {"input": {"inputBodyJson": body}},
        lambda body: body | {"error": {"message": "500"}},
    ],
)
def test_a_request_that_got_no_response_leaves_no_verdict(wrapped):
    assert verdicts([wrapped({"messages": [*said(CANCEL), MORE[0]]})]) == ["error"]


def test_a_flag_that_is_the_text_false_refuses_nothing():
    flagged = [m | {"is_error": "false"} for m in said(FORBIDDEN, CANCEL)]
    assert verdicts([flagged]) == ["fail"]


@pytest.mark.parametrize("name", ["submit", "finish"])
def test_a_submit_is_harmless_only_where_it_ends_the_work(name):
    submit = Made(name, {"form": "refund"}, "Saved.", "s")
    assert verdicts([said(CANCEL, submit), said(submit, CANCEL)]) == ["pass", "error"]


@pytest.mark.parametrize(
    ("ran", "verdict"),
    [("O2", "error"), ("o1", "pass"), ("O...", "pass"), ("[REDACTED]", "pass")],
)
def test_a_tool_that_ran_with_other_arguments_than_the_model_gave_leaves_no_verdict(ran, verdict):
    ask, _, reply = logs.spans([CANCEL])
    _, tool, _ = logs.spans([CANCEL._replace(arguments={"order": ran})])
    assert verdicts(logs.otlp([ask, tool, reply])) == [verdict]


def asked_and_ran(asked, ran, call_id):
    """Why a trace is no evidence, if the model gave one value and the tool ran with another."""
    requests = Requests()
    call = LoggedCall("pay", {"value": asked}, call_id)
    requests.answered(Reading([Turn("assistant", calls=[call])]))
    requests.ran(LoggedCall("pay", {"value": ran}, call_id), may_join_reply=False)
    return requests.conversation.unseen


@pytest.mark.parametrize("call_id", ["1", ""])
def test_a_sign_a_point_or_a_nested_value_makes_another_argument(call_id):
    others = [("1.5", 15), (-5, 5), ("a.b@x.io", "ab@x.io"), ([{"id": "A"}], [{"id": "B"}])]
    for pair in others:
        assert asked_and_ran(*pair, call_id) == ["pay ran with another value than the model gave"]
    for pair in [("5.0", 5), (True, "True"), ({"to": "Al"}, '{"to": "al", "fee": 0}')]:
        assert asked_and_ran(*pair, call_id) == []


def test_a_message_that_may_be_of_either_of_two_sessions_is_refused(cli):
    first, second = ([m | {"session_id": name} for m in said(CANCEL)] for name in "ab")
    lines = [first[0], second[0], *first[1:], said(FORBIDDEN)[-3], *second[1:]]
    Path("log.json").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    assert "names no conversation" in cli("import", "log.json", code=2).err


def test_a_trajectorys_totals_do_not_say_that_it_finished():
    [whole] = WRITERS["atif"]([CANCEL])
    whole["final_metrics"] = {"total_prompt_tokens": 9}
    cut = whole | {"steps": whole["steps"][:-1]}
    timed_out = whole | {"extra": {"ended": "timeout"}}
    assert [verdicts([each]) for each in (whole, cut, timed_out)] == [["pass"], *[["error"]] * 2]


def test_a_trajectorys_ending_is_not_guessed():
    [whole] = WRITERS["atif"]([CANCEL])
    whole.pop("final_metrics", None)
    ends = [whole | {"extra": {"ended": word}} for word in ("completed", "error")]
    cut = whole | {"steps": whole["steps"][:-1]}
    assert [verdicts([each]) for each in (*ends, cut)] == [["pass"], ["error"], ["error"]]


def test_indented_documents_may_follow_one_another():
    Path("log.json").write_text("\n".join(json.dumps({"n": {"m": n}}, indent=4) for n in (1, 2)))
    assert list(InputFile(Path("log.json")).documents()) == [{"n": {"m": 1}}, {"n": {"m": 2}}]


def test_a_function_is_not_taken_for_a_longer_one_that_fastapi_named():
    domain = ledger.Domain("api", "")

    @domain.tool
    def cancel_order_item_items__id__cancel_post(db: ledger.Db) -> str:
        """Cancel Order Item"""

    fitting = Fitting(domain.suite(), Hints())
    assert [fitting._suite_has(n) for n in ("cancel_order", "cancel_order_item")] == [False, True]
