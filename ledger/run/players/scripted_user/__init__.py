"""A user who follows the task's script, and gives withheld facts only when asked."""

from collections.abc import Hashable
from itertools import takewhile

from ledger.core.events import AgentSaid, ToolCalled, UserActed, UserSaid
from ledger.run.players.scripted_user.acting import act
from ledger.run.players.scripted_user.answering import answer
from ledger.run.sandbox import Sandbox

_MOST_REMEMBERED = 4096


class ScriptedUser:
    def __init__(self) -> None:
        self._answers: dict[Hashable, UserSaid | None] = {}
        """The repeats of a task, and the rollouts of a group, often talk alike."""

    async def reply(self, sandbox: Sandbox) -> UserSaid | UserActed | None:
        task, trial = sandbox.case.task, sandbox.trial
        results: list[str] = []
        if trial.turns and (tools := sandbox.case.dialogue.user_tools):
            since = takewhile(lambda e: not isinstance(e, AgentSaid), reversed(trial.events))
            results = [event.result for event in since if isinstance(event, ToolCalled)][::-1]
            if not results and (acted := act(task, trial, tools)):
                return acted
        said = [turn.text for turn in trial.user_turns]
        if not (said or results):
            return UserSaid(task.opening or task.brief)
        message = trial.turns[-1].text
        if (heard := (sandbox.case.task_digest, message, (*said,), *results)) not in self._answers:
            if len(self._answers) == _MOST_REMEMBERED:
                self._answers.clear()
            self._answers[heard] = answer(task, said, message, results)
        return self._answers[heard]
