"""The random values of one task. Ids and names are partitioned, so splits never share one."""

from datetime import date, timedelta
from decimal import Decimal
from random import Random
from typing import Literal, TypeVar

T = TypeVar("T")
Split = Literal["train", "test"] | None

_SPLITS: tuple[Split, ...] = (None, "train", "test")
_GIVEN_NAMES = """
    Ada Amir Bea Bruno Carmen Chen Dara Diego Elif Emeka Farah Felix Greta Hana Hugo Imani Ivan
    Jonas Kavya Kenji Lena Luis Maya Milo Nadia Noor Omar Petra Quinn Rosa Sami Tariq Uma Vera
    Wei Ximena Yusuf Zoe
"""
_SURNAMES = """
    Abara Adler Alvarez Bakker Banerjee Bianchi Castro Cho Costa Dahl Demir Dubois Eze Farouk
    Fischer Garza Gill Haddad Horvat Ibarra Ito Jansen Joshi Kaplan Kim Kowalski Larsen Lopez
    Mbeki Mehta Moreau Nakamura Novak Okafor Olsen Park Petrov Quintero Rahman Rossi Sato Silva
    Tanaka Torres Ueda Usman Varga Vega Walsh Weber Xu Yang Yilmaz Zhou
"""
_GIVEN = _GIVEN_NAMES.split()
_FAMILY = _SURNAMES.split()


class Draw:
    def __init__(self, seed: str, split: Split, turn: int, today: date) -> None:
        """Seed the draws of one task. `turn` counts the earlier tasks of the same family."""
        self.today = today
        self._random = Random(seed)
        self._share = _SPLITS.index(split)
        self._turn = turn
        self._drawn: set[int | str] = set()

    def branch(self, *options: T) -> T:
        """The options in turn, so that even a small suite takes every branch of a family."""
        return options[self._turn % len(options)]

    def pick(self, *options: T) -> T:
        return options[self.number(0, len(options) - 1)]

    def several(self, count: int, *options: T) -> list[T]:
        return self._random.sample(options, count)

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def number(self, least: int, most: int) -> int:
        """Draw what `randint` would, without its layers of checks."""
        if (choices := most - least + 1) < 1:
            raise ValueError(f"there is no number from {least} to {most}")
        while (drawn := self._random.getrandbits(choices.bit_length())) >= choices:
            pass
        return least + drawn

    def money(self, least: int, most: int) -> Decimal:
        return Decimal(self.number(least * 100, most * 100)).scaleb(-2)

    def day(self, offset: int) -> date:
        return self.today + timedelta(offset)

    def serial(self) -> int:
        """Six digits, new to this task and never drawn in another split."""
        while True:
            serial = self.number(40_000, 330_000) * len(_SPLITS) + self._share
            if self._is_new(serial):
                return serial

    def id(self, prefix: str) -> str:
        return f"{prefix}-{self.serial()}"

    def name(self) -> str:
        """A full name, new to this task and never drawn in another split."""
        while True:
            name = f"{self.pick(*_GIVEN)} {self.pick(*_FAMILY[self._share :: len(_SPLITS)])}"
            if self._is_new(name):
                return name

    def _is_new(self, value: int | str) -> bool:
        new = value not in self._drawn
        self._drawn.add(value)
        return new
