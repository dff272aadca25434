"""Tasks that are proved valid and stored only when a trial first needs them."""

from collections.abc import Sequence
from typing import Self

import anyio

from ledger.core.store.event_store import Store
from ledger.core.suite import Suite
from ledger.domains.authored.drawn import DrawnTasks, samples_of
from ledger.run.case import Case, Cases, check_repeats
from ledger.settings.declared import Settings
from ledger.support.errors import LedgerError, ServerError
from ledger.support.values import digest, encode

DIGEST_PREFIX = "drawn:"
# Up to this many, it is worth the wait to know that all are valid before a model is paid.
_MOST_PROVED_FIRST = 200


class UnpreparedError(LedgerError):
    """A task could not be made ready, in a run that may have begun."""


class OnDemand(Cases):
    """The cases of a query's rows. Only the first of each branch is prepared at the start."""

    @classmethod
    async def of(cls, suite: Suite, settings: Settings | None = None) -> Self:
        cases = cls.ready_for(suite, settings)
        await cases._begin(suite)
        return cases

    async def _begin(self, suite: Suite) -> None:
        assert isinstance(suite.tasks, DrawnTasks)
        if not suite.tasks:
            raise LedgerError(f"suite {suite.name} has no task to run")
        self._tasks, self._backends, self._names = suite.tasks, suite.backends, suite.tasks.names
        self._turn = anyio.Lock(fast_acquire=True)
        for task in samples_of(suite.tasks):
            await self.add(task, suite.backends[task.domain])
        await check_repeats(self.prepared)
        self._ready = {case.task.name: case for case in self.prepared}
        # The samples stand for the prompt, the tools and the start rows.
        deciding = super().digest, self._names, [branch.digest for branch in suite.tasks.branches]
        self._digest_of_all = DIGEST_PREFIX + digest(encode(deciding))

    @property
    def names(self) -> Sequence[str]:
        return self._names

    @property
    def digest(self) -> str:
        return self._digest_of_all

    async def case(self, place: int, store: Store) -> Case:
        if (name := self._names[place]) not in self._ready:
            async with self._turn:
                if name not in self._ready:
                    try:
                        task = self._tasks[place]
                        case = await self.add(task, self._backends[task.domain])
                    except (LedgerError, ServerError) as error:
                        raise UnpreparedError(str(error)) from None
                    self.share(store)
                    self._ready[name] = case
        return self._ready[name]


async def cases_to_run(suite: Suite, settings: Settings) -> Cases:
    is_large = isinstance(suite.tasks, DrawnTasks) and len(suite.tasks) > _MOST_PROVED_FIRST
    return await (OnDemand if is_large else Cases).of(suite, settings)
