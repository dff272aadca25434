"""Who plays the agent, the user and the judge in a run."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from ledger.core.events import Price, Role
from ledger.core.suite import Suite
from ledger.domains.authored.drawn import samples_of
from ledger.run.conversation import Agent, Oversight, User
from ledger.run.faults import fault_rates
from ledger.run.guards.guard import Approver
from ledger.run.guards.naming import guards_named
from ledger.run.models.base import InProcess
from ledger.run.models.prices import price_by_name, price_of
from ledger.run.models.provider import (
    PROVIDERS,
    ApiChoices,
    Provider,
    WantedModel,
    options_of,
    provider_of,
)
from ledger.run.oversight import GuardsAndFaults
from ledger.run.players.approvers import ModelApprover, Person, by_rule
from ledger.run.players.judge import Judge
from ledger.run.players.meter import Meter, Player
from ledger.run.players.model_agent import ModelAgent
from ledger.run.players.scripted_agents import SCRIPTS, ScriptedAgent
from ledger.run.players.scripted_user import ScriptedUser
from ledger.run.players.simulated_user import SimulatedUser
from ledger.settings.declared import Settings
from ledger.support.errors import LedgerError, did_you_mean
from ledger.support.log import log
from ledger.support.secrets import notice_environment

Functions = Mapping[Role, Callable[..., Any]]
"""Python players given as objects, in place of `python:module:object`."""

TRAINED = "train"
"""The provider in the agent's name where a trainer holds the weights."""
WARM_START = f"{TRAINED}:reference"

SERVED = "mcp"
"""The provider in the agent's name where outside clients take the trials."""
OPENENV, ENVIRONMENT = "openenv", "environment"

# Scripted trials wait only for commits, and many at once share each commit.
_SCRIPTED_CONCURRENCY = 128


@dataclass
class Roles:
    new_agent: Callable[[], Agent]
    user: User
    judge: Judge | None
    meter: Meter
    concurrency: int
    oversight: Oversight | None = None
    has_models: bool = False
    apis: ApiChoices = field(default_factory=ApiChoices)
    repeats_together: bool = False
    """The agent computes once what the trials of a task have in common."""


@asynccontextmanager
async def open_roles(
    settings: Settings,
    functions: Functions,
    prices: Mapping[Role, Price] | None = None,
    apis: ApiChoices | None = None,
    *,
    quiet: bool = False,
) -> AsyncIterator[Roles]:
    """Open a run's players. `prices` and `apis` come from a resumed run; a worker is `quiet`."""
    notice_environment()
    apis, warn = apis or ApiChoices(), cache(lambda text: quiet or log.warning(text))
    models = roles_played_by_models(settings)
    _check_constraints(settings, models)
    concurrency = settings.concurrency or _default_concurrency(models)
    if prices is None:
        prices = {role: price for role in models if (price := price_of(role, settings))}
    for role in models:
        if (
            settings.max_cost is not None
            and role not in prices
            and not models[role].names_its_models
        ):
            unpriced = settings.player(role)
            raise LedgerError(f"--max-cost needs a price for {unpriced}; give one with --prices")
    meter = Meter(prices, settings.max_cost)
    if any(provider.names_its_models for provider in models.values()):
        meter.price_by_name = partial(price_by_name, settings)
    async with AsyncExitStack() as stack:
        players = {}
        for role in models:
            provider, _, name = (settings.player(role) or "").partition(":")
            limits = settings.timeout, settings.retries, concurrency
            wanted = WantedModel(
                provider,
                name,
                role,
                options_of(role, settings),
                *limits,
                apis,
                warn,
                functions.get(role),
            )
            model = await stack.enter_async_context(models[role].open(wanted))
            if role == "agent" and getattr(model, "has_own_prompt", False):
                _refuse_rewording(settings)
            players[role] = Player(model, role, meter)

        def new_agent() -> Agent:
            if "agent" in players:
                return ModelAgent(players["agent"])
            return ScriptedAgent(SCRIPTS[settings.agent])

        user = SimulatedUser(players["user"]) if "user" in players else ScriptedUser()
        judge = Judge(players["judge"]) if "judge" in players else None
        oversight = _oversight(settings, players.get("approver"))
        roles = Roles(new_agent, user, judge, meter, concurrency, oversight, bool(models), apis)
        if "agent" in players and isinstance(local := players["agent"].model, InProcess):
            most = local.trials_at_once
            # Another model, which plays the user or the judge, keeps the usual limit.
            default = most if len(models) == 1 else min(most, concurrency)
            roles.concurrency, roles.repeats_together = settings.concurrency or default, most > 1
        yield roles


def _refuse_rewording(settings: Settings) -> None:
    for name in (name for name in ("instructions", "policy") if getattr(settings, name)):
        raise LedgerError(f"--{name} cannot reach {settings.agent}, which has a prompt of its own")


def _check_constraints(settings: Settings, models: Mapping[Role, Provider]) -> None:
    for role in dict.fromkeys(("agent", *models)):
        player = settings.player(role) or ""
        if options_of(role, settings).constrain and player.partition(":")[0] not in ("hf", TRAINED):
            raise LedgerError(f"only an hf: model can be constrained, and the {role} is {player}")


def _oversight(settings: Settings, model: Player | None) -> Oversight | None:
    guards, faults = guards_named(settings.guard), fault_rates(settings.faults)
    if settings.approver != "rule" and not any(guard.asks_approver for guard in guards):
        raise LedgerError("--approver has nothing to decide without --guard approve")
    approver: Approver = by_rule
    if settings.approver != "rule":
        approver = ModelApprover(model) if model else Person()
    return GuardsAndFaults(guards, faults, approver, settings.timeout) if guards or faults else None


def check_user(settings: Settings, suite: Suite) -> None:
    if settings.agent in SCRIPTS or settings.user != "scripted":
        return
    tasks = samples_of(suite.tasks)
    if any(suite.backends[task.domain].dialogue(task).needs_model_user for task in tasks):
        roles_played_by_models(settings)  # A misspelt agent is the likelier mistake.
        raise LedgerError(
            f"the tasks of {suite.name} have no script to answer a model's questions;"
            " name a model to play the user, as in --user openai:MODEL"
        )


def is_trained(agent: str) -> bool:
    return agent.partition(":")[0] == TRAINED


def is_served(agent: str) -> bool:
    return agent.partition(":")[0] in (SERVED, OPENENV, ENVIRONMENT)


def roles_played_by_models(settings: Settings) -> dict[Role, Provider]:
    scripted: dict[Role, tuple[str, ...]] = {
        "agent": tuple(SCRIPTS),
        "user": ("scripted",),
        "judge": (),
        "approver": ("rule", "person"),
    }
    models: dict[Role, Provider] = {}
    for role, names in scripted.items():
        spec = settings.player(role)
        if spec is None or spec in names:
            continue
        if role == "agent" and (is_served(spec) or is_trained(spec)):
            continue
        if (provider := provider_of(spec)) is None:
            forms = (f"{n}://URL" if "http" in n else f"{n}:MODEL" for n in PROVIDERS.names())
            hint = did_you_mean(spec, (*names, *forms))
            raise LedgerError(f"there is no {role} {spec!r}; {hint}")
        models[role] = provider
    return models


def _default_concurrency(models: Mapping[Role, Provider]) -> int:
    if "agent" in models:
        return models["agent"].concurrency
    return Provider.concurrency if models else _SCRIPTED_CONCURRENCY
