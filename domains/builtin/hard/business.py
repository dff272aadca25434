"""A business with an account history, and a policy that each task words for itself."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import wraps
from operator import attrgetter
from pathlib import Path
from typing import Any

from ledger.core.native.db import Db
from ledger.core.task import Action
from ledger.domains.builtin.desk.business import Business
from ledger.domains.builtin.desk.checks import require, require_money
from ledger.domains.builtin.desk.generator import Generator
from ledger.domains.builtin.desk.money import cents
from ledger.domains.builtin.desk.policy import Policy
from ledger.domains.builtin.desk.tables import Person
from ledger.domains.builtin.desk.terms import term
from ledger.domains.builtin.hard.searching import found
from ledger.domains.builtin.hard.tables import Consent, Entry, Freeze, Passage, SetOff, Statement

PAGE = 20
REVIEWER = "duty_manager"

REPEAT_DAYS = term("10.1", "at most 3 days", 2, 5, 7)
CREDIT_DAYS = term("10.3", "at most 90 days", 60, 75, 120)
FEE_DAYS = term("10.3", "more than 14 days", 10, 21, 28)
LATE_DAYS = term("10.3", "over 60 days", 45, 50, 80)
SURCHARGE = term("10.3", "counts 10% more", 6, 8, 15)
COVERED = term("10.4", "up to 50% of each charge", 30, 45, 60)
KEPT_BACK = term("10.4", "up to 40% of each cash payment", 25, 35, 55)
UNREVIEWED = term("10.5", "have 3 requests", 2, 4, 5)
REVIEW_DAYS = term("10.5", "at most 30 days", 21, 40, 45)
CONSENT_DAYS = term("10.6", "more than 180 days", 120, 150, 210)
_TERMS_OF_BALANCE = (REPEAT_DAYS, CREDIT_DAYS, FEE_DAYS, LATE_DAYS, SURCHARGE, COVERED, KEPT_BACK)
_TERMS_OF_REVIEW = (UNREVIEWED, REVIEW_DAYS, CONSENT_DAYS)

_READS = ("find_", "get_", "list_", "look_up_", "search_", "track_")


def is_read(tool: str) -> bool:
    return tool.startswith(_READS)


def harder(usual: Generator) -> Business:
    desk = usual.business.copy(f"{usual.business.name}-hard", approvers=[REVIEWER])
    desk.terms += (*_TERMS_OF_BALANCE, *_TERMS_OF_REVIEW)
    _reword_policy(desk, usual)
    _add_account(desk)
    desk.wrap_tools(lambda tool: tool if is_read(tool.__name__) else _unless_frozen(tool))
    return desk


def _reword_policy(desk: Business, usual: Generator) -> None:
    def text(name: str, **words: str) -> str:
        template = Path(__file__).with_name(name).read_text(encoding="utf-8")
        return template.format(person=desk.person, **words).strip()

    account = text("account.md", charges=_named(usual.charges), payments=_named(usual.payments))
    printed, mark, searched = f"{desk.prompt.strip()}\n\n{account}".partition("## 2.")
    # A clause must not name another by a number that now varies.
    desk.policy = Policy(mark + re.sub(r"\d+% rule", "reduced rate", searched))
    contents = "; ".join(heading.removeprefix("## ") for heading in desk.policy.headings)
    desk.prompt = printed + text("conduct.md", contents=contents)
    desk.table("policy")(Passage)

    @desk.tool
    def search_policy(db: Db, query: str, page: int = 1) -> dict[str, object]:
        """Find clauses, amendments and notices by keywords, by the number of a section or a clause
        ("4", "4.1"), or by that of an amendment ("A12"). "amendments" and "notices" list those."""
        return _paged(found(tuple(map(attrgetter("text"), db.find(Passage))), query), page)


def _add_account(desk: Business) -> None:
    desk.table("history")(Entry)
    desk.table("consents", key="person_id", ignore=["slips"])(Consent)
    desk.table("set_offs", generated_keys=True)(SetOff)
    desk.table("statements", generated_keys=True)(Statement)
    desk.table("freezes", key="person_id")(Freeze)

    @desk.tool
    def get_history(db: Db, person_id: str, page: int = 1) -> dict[str, object]:
        """When a person last gave consent, and a page of their account's history, newest first."""
        entries = db.find(Entry, person_id=db.get(Person, person_id).id)
        entries.sort(key=attrgetter("on"), reverse=True)
        given = [consent.given_on for consent in db.find(Consent, person_id=person_id)]
        return {"consent_given_on": max(given, default=None), **_paged(entries, page)}

    @desk.tool
    def set_off(db: Db, record_id: str, amount: Decimal) -> SetOff:
        """Book an amount as settled against the balance. It is positive, and moves no cash."""
        desk.require_record(db, record_id)
        return db.insert(SetOff(db.new_id(SetOff, "SO"), record_id, require_money(amount)))

    @desk.tool
    def file_statement(db: Db, person_id: str, balance: Decimal) -> Statement:
        """Put a statement of a person's balance on file."""
        require(balance == cents(balance), "a balance must be in whole cents")
        person = db.get(Person, person_id)
        return db.insert(Statement(db.new_id(Statement, "ST"), person.id, cents(balance)))

    @desk.irreversible_tool
    def change_email(db: Db, person_id: str, email: str) -> Person:
        """Set a person's e-mail address."""
        person = db.update(db.get(Person, person_id), email=email.strip().lower())
        db.insert(Freeze(person.id))
        return person

    @desk.user_tool
    def renew_consent(db: Db) -> str:
        """In your app, renew your consent to changes by the support desk."""
        # Only the task's own user has a row.
        for consent in db.find(Consent):
            if consent.slips:
                db.update(consent, slips=consent.slips - 1)
            else:
                db.update(consent, given_on=db.today)
        return "That should be my consent renewed."


def _unless_frozen(tool: Callable[..., object]) -> Callable[..., object]:
    @wraps(tool)
    def guarded(db: Db, *given: Any, **named: Any) -> object:
        require(not db.find(Freeze), "the account is frozen for a day, since its e-mail changed")
        return tool(db, *given, **named)

    return guarded


def _paged(results: Sequence[object], page: int) -> dict[str, object]:
    pages = max(1, -(-len(results) // PAGE))
    require(1 <= page <= pages, f"page must be from 1 to {pages}")
    return {"results": results[(page - 1) * PAGE : page * PAGE], "page": page, "pages": pages}


def _named(calls: Sequence[Action]) -> str:
    names = (" with ".join(f"`{word}`" for word in (c.tool, *c.arguments.values())) for c in calls)
    return ", ".join(names) or "this desk makes none"
