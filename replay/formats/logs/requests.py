"""One conversation from its successive requests.

Every request repeats the history, which an agent may have trimmed and an instrumentation may have
thinned or garbled. So the turns come from what each request answered, and a history adds only
what was not known.
"""

import re
from collections import Counter, defaultdict
from itertools import chain

from ledger.core.checker.alignment import leaves
from ledger.core.checker.meaning import meaning
from ledger.replay.formats.logs.blocks import arguments_of
from ledger.replay.formats.logs.conversation import (
    CallResult,
    Conversation,
    LoggedCall,
    Turn,
    call_answered_by,
)
from ledger.replay.formats.logs.dialects import Reading
from ledger.replay.formats.logs.loose_json import as_json, fields_of

_MASKED = re.compile(r"redacted|scrubbed|masked|\*\*\*", re.IGNORECASE)


class Requests:
    def __init__(self) -> None:
        self.conversation = Conversation()
        self.has_thinned_history = False
        """Some history showed none of the calls that were made before it."""
        self._calls: dict[tuple[str, str | None, str | None], list[LoggedCall]] = defaultdict(list)
        """By tool, id and arguments, where `None` is any. Models reuse ids, and some give none."""
        self._untraced: dict[str, list[LoggedCall]] = defaultdict(list)
        self._latest: list[LoggedCall] = []
        self._heard: Counter[str] = Counter()
        self._ids: set[str] = set()

    @property
    def turns(self) -> list[Turn]:
        return self.conversation.turns

    def asked(self, history: Reading, *, in_a_new_turn: bool, aside: bool = False) -> bool:
        """Take what a request's history adds, and return whether that is a turn of the agent.

        Of a request `aside` from the conversation with the user, only calls and results count.
        """
        self.conversation.unseen += history.unseen
        if not self.turns and not aside:
            self.conversation.add(history.entries)
            for turn in self.turns:
                self._index(turn)
            self._untraced.clear()
            return False
        known = self._known_turns(history, in_a_new_turn=in_a_new_turn)
        last_known = max(known, default=-1)
        in_reach, grew = list(self._latest), False
        shows_latest = any(call in self._latest for ours in known.values() for call in ours)
        if not aside:
            self._doubt_repeats(history, known)
        for place, entry in enumerate(history.entries):
            if isinstance(entry, CallResult):
                self._take_result(entry, in_reach)
            elif place in known:
                in_reach = known[place] or in_reach
            elif entry.calls:
                if place < last_known:
                    self._missed(entry.calls[0])
                self._append(entry)
                in_reach, grew, shows_latest = list(entry.calls), True, True
            elif place > last_known and not aside and self._is_news(entry, shows_latest):
                self._append(entry)
                grew |= entry.role == "assistant"
        return grew

    def answered(self, answer: Reading, *, aside: bool = False) -> None:
        """Append a model's answer. Of one `aside` from the conversation, only calls count."""
        self.conversation.unseen += answer.unseen
        for entry in answer.entries:
            if isinstance(entry, CallResult):
                self._take_result(entry, list(self._latest))
            elif entry.role == "assistant" and (entry.calls or not aside):
                self._append(entry)

    def ran(self, traced: LoggedCall, *, may_join_reply: bool, before_reply: bool = False) -> None:
        """Take a tool's own span: give its result to the call that asked for it, or add a call.

        With `before_reply`, the last turn is the reply that came after the tool ran.
        """
        waiting = self._untraced[traced.tool]
        by_id = (call for call in waiting if traced.id and call.id == traced.id)
        open_to_it = [call for call in waiting if not (call.id and traced.id)]
        alike = (call for call in open_to_it if arguments_of(call) == arguments_of(traced))
        agreeing = (call for call in open_to_it if not _conflict(call, traced))
        if call := next(chain(by_id, alike, agreeing, open_to_it), None):
            if name := _conflict(call, traced):
                ran = f"{call.tool} ran with another {name} than the model gave"
                self.conversation.unseen.append(ran)
            waiting.remove(call)
            call.result = call.result or traced.result
            call.inner, call.delegates, call.unseen = traced.inner, traced.delegates, traced.unseen
            if call.arguments is None:
                call.arguments = traced.arguments
            return
        if traced.arguments is None:
            self.conversation.unseen.append(f"the log lacks the arguments of {traced.tool}")
        last = self.turns[-1] if self.turns else None
        if may_join_reply and last and last.role == "assistant" and not last.calls:
            # The request's span left the call out, so its text was no reply to the user.
            last.calls.append(traced)
            self._index(last)
        else:
            turn = Turn("assistant", calls=[traced])
            self.turns.insert(len(self.turns) - (before_reply and self.awaits_user()), turn)
            self._index(turn)
        waiting.remove(traced)

    def _append(self, turn: Turn) -> None:
        self.turns.append(turn)
        self._index(turn)

    def _index(self, turn: Turn) -> None:
        self._heard[turn.text] += turn.role == "user"
        if turn.calls:
            self._latest = turn.calls
        for call in turn.calls:
            arguments = arguments_of(call)
            for key, given in (call.id, arguments), (None, arguments), (call.id, None):
                self._calls[call.tool, key, given].append(call)
            self._untraced[call.tool].append(call)
            self._ids.add(call.id)

    def _known_turns(self, history: Reading, *, in_a_new_turn: bool) -> dict[int, list[LoggedCall]]:
        """Return the places of a history's known turns, each with our own copies of its calls."""
        known: dict[int, list[LoggedCall]] = {}
        turns = [(at, turn) for at, turn in enumerate(history.entries) if isinstance(turn, Turn)]
        spoke = max((at for at, turn in turns if turn.role == "assistant"), default=-1)
        awaits_user = self.awaits_user() and (in_a_new_turn or spoke >= 0)
        heard: Counter[str] = Counter()
        for place, turn in turns:
            if turn.role == "user":
                heard[turn.text] += 1
                # After a reply, the same words again are the user's next message.
                if heard[turn.text] <= self._heard[turn.text] and not (
                    awaits_user and place > spoke
                ):
                    known[place] = []
        copies = self._our_copies([call for _, turn in turns for call in turn.calls])
        for place, turn in turns:
            if ours := [copies[call] for call in turn.calls if call in copies]:
                known[place] = ours
                for call in (call for call in turn.calls if call not in copies):
                    self._missed(call)
        self.has_thinned_history |= bool(self._latest) and not copies and spoke >= 0
        return known

    def _our_copies(self, calls: list[LoggedCall]) -> dict[LoggedCall, LoggedCall]:
        """Pair a history's calls with ours: exactly, or else by arguments or id alone."""
        copies: dict[LoggedCall, LoggedCall] = {}
        taken: set[LoggedCall] = set()
        spelled = {call: arguments_of(call) for call in calls}
        for by_id, by_arguments in (True, True), (False, True), (True, False):
            # From the end, since it is the beginning of a history that gets trimmed.
            for call in reversed([call for call in calls if call not in copies]):
                key = call.id if by_id else None, spelled[call] if by_arguments else None
                alike = reversed(self._calls.get((call.tool, key[0], key[1]), ()))
                ours = next((each for each in alike if each not in taken), None)
                if ours and (by_arguments or not (_has_arguments(call) and _has_arguments(ours))):
                    copies[call] = ours
                    taken.add(ours)
        return copies

    def _missed(self, call: LoggedCall) -> None:
        self.conversation.unseen.append(f"a call of {call.tool} shows only in a later request")

    def awaits_user(self) -> bool:
        """Return whether the last turn is the agent's reply."""
        last = self.turns[-1] if self.turns else None
        ends_a_turn = last and all(call.belongs_to_framework for call in last.calls)
        return bool(last and last.role == "assistant" and ends_a_turn)

    def _is_news(self, turn: Turn, shows_latest_calls: bool) -> bool:
        """Return whether a turn without calls, past the last known one, is missing from ours."""
        if turn.role != "assistant":
            return turn.role == "user"
        last = self.turns[-1]
        # In a history that leaves calls out, a text may be that of a turn which had some.
        follows_results = shows_latest_calls and last.calls and all(c.result for c in last.calls)
        return bool(
            turn.text and not self.awaits_user() and (last.role == "user" or follows_results)
        )

    def _doubt_repeats(self, history: Reading, known: dict[int, list[LoggedCall]]) -> None:
        """Note a finished exchange whose opening is new, and whose calls seem not to be."""
        turns = [(at, turn) for at, turn in enumerate(history.entries) if isinstance(turn, Turn)]
        opening = next((at for at, turn in turns if turn.role == "user"), None)
        if opening is None or opening in known or turns[-1][1].role != "assistant":
            return
        for call in (ours[0] for at, ours in known.items() if ours and at > opening):
            self.conversation.unseen.append(f"{call.tool} was logged twice, or called twice")

    def _take_result(self, result: CallResult, in_reach: list[LoggedCall]) -> None:
        """Give a result to its call. What the model read stands above what a tool's span says."""
        if call := call_answered_by(result, in_reach):
            in_reach.remove(call)
            failed = result.failed or bool(call.result and call.result.failed)
            if result.call_id or call.result is None:
                call.result = result._replace(failed=failed)
        elif not self._ids or (result.call_id and not self._ids & {"", result.call_id}):
            self.conversation.unseen.append(f"a tool's result has no call: {result.call_id!r}")


def _conflict(asked: LoggedCall, ran: LoggedCall) -> str | None:
    """Return an argument that holds another plain value, at any depth, in the call that ran."""
    one, other = (fields_of(as_json(call.arguments)) for call in (asked, ran))
    for name in sorted(one.keys() & other.keys()):
        given, used = (dict(leaves(as_json(each[name]))) for each in (one, other))
        if not all(_may_be(given[path], used[path]) for path in given.keys() & used.keys()):
            return name
    return None


def _may_be(given: object, used: object) -> bool:
    """Return whether a span's value may be the model's: as text, cut short or masked."""
    whole, shown = _respelt(given), _respelt(used)
    text = str(shown)
    is_cut = text.endswith(("...", "\u2026")) and str(whole).startswith(text.rstrip(".\u2026"))
    return whole == shown or is_cut or bool(_MASKED.search(text))


def _respelt(leaf: object) -> object:
    """Return a plain value in a form that is the same for 5 and "5.0", or "Al" and "al"."""
    return meaning(as_json(leaf.strip().casefold())) if isinstance(leaf, str) else leaf


def _has_arguments(call: LoggedCall) -> bool:
    return isinstance(arguments := as_json(call.arguments), dict) and bool(arguments)
