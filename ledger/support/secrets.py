"""Keeping keys and passwords out of the store and the logs.

Every event passes through `scrubbed` on its way into the store (see `stored_body`). Text about a
failure is never graded, so it is scrubbed harder.
"""

import hmac
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

from ledger.support.values import decode, encode

SHORTEST = 8
_MAY_BE_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL", re.IGNORECASE)
SECRET_NAME = re.compile(
    r"(api|access|private|secret|subscription)[-_]?key|secret|password|passwd|authorization|cookie"
    r"|(^|(access|auth|api|bearer|session|refresh|hf|github|gh|security)[-_]?)token$",
    re.IGNORECASE,
)
"""The name of a variable, header or field whose value is a secret."""
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,200}:)([^\s/]{1,500})(?=@)")
_GIVEN_AWAY = re.compile(
    r"(\b(?:Bearer|Basic) (?=[\w.~+/=-]*\d)"
    r"|[?&](?:[\w-]{0,20}(?:key|token|secret|signature|credential)|sig)="
    r"|\b(?:password|passwd|pwd)=)[^\s&;'\"\\]{4,}",
    re.IGNORECASE,
)

_HASHED = r"(_(hash|hashed|digest|salt|encrypted|sha\d*|confirm|confirmation|\d))*$"
_PASSWORD_NAME = re.compile(rf"(^|_)(password|passwd|pwd|passphrase|passcode|pw)\d?{_HASHED}")
_TOKEN_NAME = re.compile(
    r"(^|_)([a-z]*token|secret|credential|jwt|auth|salt|sessionid|(access|api|app|auth|client"
    rf"|encryption|license|private|secret|session|signing|subscription)_?key|key_hash)s?{_HASHED}"
)
# Such a token only marks a place or a request.
_PUBLIC_TOKEN = re.compile("page|next|prev|cursor|continuation|sync|idempoten")
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]{1,15}|[\d.,:/-]{1,19}")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.-]{20,}")

_sent: dict[str, str] = {}
_unmistakable: dict[str, str] = {}
_encoded: list[bytes] = []


def hide(secret: str) -> None:
    """Have a key that Ledger sends masked, whatever its variable is called."""
    if len(secret) >= SHORTEST and secret not in _sent:
        _sent[secret] = "[key]"
        notice_environment()


def notice_environment() -> None:
    """Learn the secrets that `scrubbed` looks for. A password that is a word would match data."""
    found = {
        secret: label
        for secret, label in _secrets(_is_surely_secret).items()
        if (re.search(r"\d", secret) and re.search(r"[A-Za-z]", secret)) or len(secret) >= 20
    }
    _unmistakable.clear()
    _unmistakable.update(found)
    _encoded[:] = [encode(secret)[1:-1] for secret in found]


def scrubbed(body: bytes) -> bytes:
    """Encoded JSON, without the secrets that were last noticed."""
    for secret in _encoded:
        if secret in body:
            return encode(with_strings(decode(body, object), _replaced))
    return body


def without_secrets(text: str) -> str:
    """Return an error's or log's text without keys, even escaped ones or those in a URL."""
    for secret, label in _secrets(lambda name: bool(_MAY_BE_SECRET.search(name))).items():
        text = label.join(_however_escaped(secret).split(text))
    return without_credentials(text)


def without_credentials(text: str) -> str:
    """Mask what gives itself away: a password in a URL, a bearer token, a key in a query."""
    return _GIVEN_AWAY.sub(r"\1[secret]", _URL_PASSWORD.sub(r"\1[secret]", text))


def holds_a_secret(value: object) -> bool:
    """Return whether a secret is in any text, or under a name like `api_key`, at any depth."""
    if isinstance(value, dict):
        return any(SECRET_NAME.search(str(k)) or holds_a_secret(v) for k, v in value.items())
    if isinstance(value, list | tuple):
        return any(map(holds_a_secret, value))
    return isinstance(value, str) and without_credentials(_replaced(value)) != value


def is_ordinary(text: str) -> bool:
    """Return whether a text could well be data too, and so must not be masked wherever it is."""
    return len(text) < SHORTEST or all(map(_WORD_OR_NUMBER.fullmatch, text.split()))


def is_password_name(name: str) -> bool:
    return bool(_PASSWORD_NAME.search(_snake_case(name)))


@lru_cache(maxsize=4096)
def is_credential_name(name: str) -> bool:
    """Return whether a field, column, header or variable of this name holds a credential."""
    words = _snake_case(name)
    is_token = _TOKEN_NAME.search(words) and not _PUBLIC_TOKEN.search(words)
    return bool(is_token or is_password_name(name) or words.endswith(("authorization", "cookie")))


def is_credential(name: str, value: str) -> bool:
    """Return whether a named value is a credential. Only a password may be an ordinary word."""
    if name in ("key", "sig", "signature"):
        return bool(_RANDOM.fullmatch(value))
    return is_credential_name(name) and (is_password_name(name) or not is_ordinary(value))


def keyed_digest(secret: str) -> str:
    """Return a short digest that cannot be checked against a guess without this machine's key."""
    key = os.environ.get("LEDGER_SECRET_KEY", "").encode() or _machine_key()
    return hmac.digest(key, secret.encode(errors="backslashreplace"), "sha256")[:6].hex()


@cache
def _machine_key() -> bytes:
    """Return the key in the user's cache folder, or one for this process if none can be kept."""
    from platformdirs import user_cache_path

    path, key = user_cache_path("ledger") / "secret.key", os.urandom(32)
    draft = path.with_name(f"secret.{os.getpid()}")
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(0o600)
            draft.write_bytes(key)
            # Of two processes that begin together, one's key stands.
            with suppress(FileExistsError):
                path.hardlink_to(draft)
            draft.unlink()
        return path.read_bytes()
    return key


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower().strip("_")


@lru_cache(maxsize=4096)
def _is_surely_secret(name: str) -> bool:
    return bool(SECRET_NAME.search(name)) or name.upper().endswith("_TOKEN")


def _secrets(is_secret: Callable[[str], bool]) -> dict[str, str]:
    """Map each secret to its stand-in, longest first, since one may hold another."""
    found = {}
    for name, value in os.environ.items():
        if "://" in value and (password := _URL_PASSWORD.search(value)):
            found[password[2]] = found[unquote(password[2])] = "[secret]"
        elif is_secret(name) and not value.startswith("/"):
            found[value.strip()] = f"[{name}]"
    long_enough = (item for item in (found | _sent).items() if len(item[0]) >= SHORTEST)
    return dict(sorted(long_enough, key=lambda item: -len(item[0])))


@lru_cache(maxsize=256)
def _however_escaped(secret: str) -> re.Pattern[str]:
    """Return a pattern for a secret as it is, or as JSON, a URL or HTML would write it."""

    def forms(character: str) -> str:
        code = ord(character)
        escapes = rf"\\{{1,4}}u{code:04x}|%(?:25)?{code:02x}|&#{code};|&#x{code:x};"
        slashes = "" if character.isalnum() else r"\\{0,4}"
        named = {"&": "|&amp;", " ": r"|\+"}.get(character, "")
        return f"(?:{slashes}{re.escape(character)}|(?i:{escapes}){named})"

    return re.compile("".join(map(forms, secret)) if len(secret) < 300 else re.escape(secret))


def _replaced(text: str) -> str:
    for secret, label in _unmistakable.items():
        text = text.replace(secret, label)
    return text


def with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Return JSON data with every text in it changed."""
    if isinstance(value, dict):
        return {change(key): with_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
