"""Waiting until a copy has settled, so that a late write goes to the call that caused it."""

import re
import time
from dataclasses import dataclass, field

import anyio

from ledger.core.rows import Change, NetChanges, RowId
from ledger.domains.mounted.capture.tracker import Tracker
from ledger.domains.mounted.config import Config
from ledger.domains.mounted.process import ServerProcess
from ledger.domains.mounted.threads import in_thread
from ledger.domains.mounted.tools import Reply
from ledger.support.errors import ServerError

QUIET_SECONDS = 3.0
"""How long a rehearsal watches for late writes, and the least wait where there are any."""
# The wait is longer for a write that is announced, as by a 202, and has not been timed yet.
_EXPECTANT_FACTOR = 10 / 3
_BETWEEN_REHEARSED_STEPS = 1 / 12
_MARGIN = 1.5
_POLL_SECONDS = 0.2
_LAST_LOOK_SECONDS = 0.1
_MOST_BUSY_SECONDS = 0.05


@dataclass
class Habits:
    """What a mount's server has been seen to do, in its rehearsal and its trials."""

    reads: set[str] = field(default_factory=set)
    """The tools that are said to change nothing, and were not seen to."""
    uses_its_copy: bool = False
    random_keys: set[str] = field(default_factory=set)
    """The tables whose new rows were seen to get other keys each time."""
    rehearsed: set[str] = field(default_factory=set)
    timed: set[str] = field(default_factory=set)
    """The tools that have been watched for a late write, in a rehearsal or on their first use."""
    late_tools: dict[str, float] = field(default_factory=dict)
    """The longest delay of each tool that only a trial found to be late."""
    longest_delay: float | None = None
    queues: set[str | RowId] = field(default_factory=set)
    """The tables, or the keys of Redis, in which a call leaves a job for a worker to take."""


class Settling:
    """Follows the writes of one trial, or of one rehearsal, which also adds to the habits."""

    def __init__(
        self, config: Config, habits: Habits, tracker: Tracker, server: ServerProcess
    ) -> None:
        self.is_rehearsal = False
        self._config, self._habits, self._tracker, self._server = config, habits, tracker, server
        self._writers: list[str] = []
        self._answered = self._quiet_since = 0.0
        self._fresh_rows: set[RowId] = set()
        """Those that calls have added, and that nothing has touched since."""

    async def before_call(self) -> None:
        self._tracker.forget_ignored_values()
        self._refuse(await self._later_changes())

    async def after_call(self, tool: str, reply: Reply, *, is_read: bool) -> list[Change]:
        """Return all that the call changed, once the copy has been quiet for long enough."""
        answered, accepted = time.monotonic(), reply.accepted
        # Work that begins as the answer is sent needs no measuring: its thread is still running.
        with anyio.move_on_after(_MOST_BUSY_SECONDS):
            while self._server.is_busy():
                await anyio.sleep(0.002)
        changes = await in_thread(self._config, self._tracker.changes)
        self._follow_rows(is_late=False)
        if is_read and not accepted:
            if not changes and not self.is_rehearsal:
                return changes
            if self._writers and not self.is_rehearsal:
                self._refuse(changes)
        self._writers.append(tool)
        self._answered = self._quiet_since = answered
        if self._config.written.drain:
            with anyio.move_on_after(self._config.written.timeout) as limit:
                await self._server.drain()
            if limit.cancelled_caught:
                raise self._never_settled("`drain` has not ended")
            changes += await in_thread(self._config, self._tracker.changes)
            self._fresh_rows.clear()
            self._quiet_since, accepted = time.monotonic(), False
        seconds = 0 if is_read and not accepted else self._quiet_seconds(tool, accepted)
        habits, is_new = self._habits, self.is_rehearsal or tool not in self._habits.timed
        if is_new and not reply.error and self._config.written.settle is None:
            share = _BETWEEN_REHEARSED_STEPS if self.is_rehearsal else 0 if is_read else 1
            seconds = max(seconds, QUIET_SECONDS * share)
        later = await self._until_quiet(seconds, is_expected=accepted and is_new)
        if self.is_rehearsal:
            habits.rehearsed.add(tool)
            habits.reads -= {tool} if changes or later else set()
        elif later and is_new:
            habits.late_tools[tool] = self._quiet_since - answered
        if not reply.error:
            habits.timed.add(tool)
        return list(NetChanges([*changes, *later]))

    async def finish(self) -> None:
        """Take a last look. Raises `ServerError` if the copy is not as the calls left it."""
        if self.is_rehearsal:
            if self._config.written.settle is None:
                # A worker that has just been started may be slow to take its first job.
                is_due = bool(self._config.written.worker and self._fresh_rows)
                is_due = is_due and self._habits.longest_delay is None
                await self._until_quiet(QUIET_SECONDS, is_expected=is_due)
            return
        await anyio.sleep(max(0, self._answered + _LAST_LOOK_SECONDS - time.monotonic()))
        if self._writers and not await in_thread(self._config, self._tracker.await_writers):
            raise ServerError("the copy never settled: a transaction with writes is still open")
        self._refuse(await self._later_changes())
        if why := await in_thread(self._config, self._tracker.unseen):
            raise ServerError(why)

    def _quiet_seconds(self, tool: str, accepted: bool) -> float:
        written, habits = self._config.written, self._habits
        if written.settle or (written.settle == 0 and not accepted):
            return written.settle
        has_jobs = bool(written.worker) and not written.drain
        if accepted or has_jobs or habits.longest_delay is not None or tool in habits.late_tools:
            longest = max(habits.longest_delay or 0, habits.late_tools.get(tool, 0))
            # A few samples say little of a delay that varies, so a short one is not trusted.
            return max(QUIET_SECONDS, _MARGIN * longest)
        return 0

    async def _until_quiet(self, quiet: float, *, is_expected: bool) -> list[Change]:
        """Return the changes until none has come for so long. An expected first one gets longer."""
        changes: list[Change] = []
        is_patient = is_expected and not self._config.written.settle
        seconds = max(quiet, QUIET_SECONDS * _EXPECTANT_FACTOR) if is_patient else quiet
        deadline = time.monotonic() + seconds + self._config.written.timeout
        while seconds or self._waiting_jobs():
            left = self._quiet_since + seconds - time.monotonic()
            await anyio.sleep(min(left, _POLL_SECONDS) if left > 0 else 0)
            looked, had_jobs = time.monotonic(), self._waiting_jobs()
            changes += (found := await self._later_changes())
            if found or had_jobs:
                if looked > deadline:
                    what = f"{found[0].table} still changes" if found else ""
                    raise self._never_settled(what or f"a job waits in {min(had_jobs)[0]}")
                self._quiet_since, seconds = time.monotonic(), quiet
                await anyio.sleep(0 if seconds else _POLL_SECONDS / 10)
            elif looked >= self._quiet_since + seconds:
                break
        return changes

    def _waiting_jobs(self) -> set[RowId]:
        return {row for row in self._fresh_rows if {row[0], row} & self._habits.queues}

    async def _later_changes(self) -> list[Change]:
        await self._server.check_worker()
        changes = await in_thread(self._config, lambda: self._tracker.changes(patient=False))
        self._follow_rows(is_late=True)
        if changes and self.is_rehearsal and self._writers:
            delay = time.monotonic() - self._quiet_since
            self._habits.longest_delay = max(delay, self._habits.longest_delay or 0)
        return changes

    def _follow_rows(self, *, is_late: bool) -> None:
        """Note the jobs: rows that a call adds and that are later removed, or edited if ignored."""
        for row, (existed, exists) in self._tracker.touched.items():
            if row in self._fresh_rows:
                self._fresh_rows.remove(row)
                # Among keys of every sort, one that is a queue says nothing of the others.
                is_own_queue = self._tracker.is_free_form(row[0])
                is_ignored = self._config.options(row[0]).ignores_all
                is_job = not exists or (is_ignored and not is_own_queue)
                if is_job and is_late and self.is_rehearsal:
                    self._habits.queues.add(row if is_own_queue else row[0])
            elif exists and not existed and not is_late:
                self._fresh_rows.add(row)

    def _refuse(self, unowned: list[Change]) -> None:
        if not unowned or self.is_rehearsal:
            return
        # The references did not wait for their own tools, so trials must not either.
        at_most = min(time.monotonic() - self._answered, self._config.written.timeout)
        suspects = set(self._writers) - self._habits.rehearsed
        self._habits.late_tools |= dict.fromkeys(suspects, at_most)
        change, options = unowned[0], "ignore: true"
        if self._tracker.is_free_form(change.table):
            first_word = re.match(r"[\W_]*[^\W_]*", change.key)
            options = f'ignore_rows: ["{first_word[0] if first_word else ""}*"]'
        raise ServerError(
            f"{change.table} {change.key} changed, and Ledger cannot tell which call did it. If the"
            " server writes after it answers, give the longest delay in mount.yaml, as in"
            " `settle: 10`. If it writes by itself,"
            f" write under `tables`: `{change.table}: {{{options}}}`"
        )

    def _never_settled(self, why: str) -> ServerError:
        return ServerError(
            f"the copy never settled: {why} after {self._config.written.timeout:g} s. In"
            " mount.yaml, raise `timeout`, or ignore a table that the server keeps writing"
        )
