"""A checkout of microsoft/thinkingbox-data: where its parts are, and which version it is."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ledger.support.errors import LedgerError

RELEASE = "thinkingbox-bench-v1.0"
RELEASE_DIGEST = "876c75ffe8940984ce230d366520b6e52c36dfff9b9d4f72621b7c2a72303010"
"""`Checkout.digest` at that tag. It tells the release from any other version, without git."""

TEST_LIST = "releases/thinkingbox_bench_v1/testlist_thinkingbox_bench_v1.yaml"
AGENT = "dataset/agent/think.yaml"
SERVERS = "servers/servers.yaml"
SCENARIOS = "dataset/scenario"
TEST_CASES = "dataset/test_case"

GET_THE_RELEASE = f"Ledger mounts microsoft/thinkingbox-data at the tag {RELEASE}"

_SUFFIXES = (".py", ".json", ".yaml")


@dataclass(frozen=True)
class Checkout:
    root: Path

    @classmethod
    def at(cls, path: Path) -> "Checkout":
        checkout = cls(path.resolve())
        if (path / "thinkingbox" / "cli").is_dir():
            raise LedgerError(f"{path} is the ThinkingBox harness, not its data; {GET_THE_RELEASE}")
        for part in (TEST_LIST, AGENT, SERVERS, SCENARIOS, TEST_CASES):
            if not (path / part).exists():
                raise checkout.unfit(part, "it is missing")
        return checkout

    def unfit(self, place: str | Path, cause: str) -> LedgerError:
        """The error for anything that is not laid out as in the release."""
        return LedgerError(f"{self.root / place}: {cause}; {GET_THE_RELEASE}")

    def read(self, place: str | Path) -> str:
        try:
            return (self.root / place).read_text("utf-8-sig")
        except OSError as error:
            raise self.unfit(place, error.strerror or "it cannot be read") from None
        except UnicodeError:
            raise self.unfit(place, "it is not UTF-8") from None

    @cached_property
    def digest(self) -> str:
        """Return a digest of every file that can decide a task, a prompt or a tool."""
        packages = (init.parent for init in self.root.glob("servers/*/*/__init__.py"))
        folders = [self.root / "dataset", *(p for p in packages if p.name != "tests")]
        # As texts, since there are thousands and `Path` takes longer than reading them.
        names = [
            f"{within}/{name}"
            for folder in folders
            for parent, _, files in os.walk(folder)
            for within in [Path(parent).relative_to(self.root).as_posix()]
            for name in files
            if name.endswith(_SUFFIXES)
        ]
        content = hashlib.sha256()
        for name in sorted([TEST_LIST, SERVERS, *names]):
            try:
                # Git on Windows may have rewritten the line ends.
                data = (self.root / name).read_bytes().replace(b"\r\n", b"\n")
            except OSError as error:
                raise self.unfit(name, error.strerror or "it cannot be read") from None
            content.update(f"{name}\0{len(data)}\0".encode(errors="replace") + data)
        return content.hexdigest()
