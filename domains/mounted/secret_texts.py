"""Finding credentials in a file or a Redis key, where no column's name points to them."""

import re
from collections.abc import Callable

from ledger.support.secrets import is_credential, is_credential_name, is_ordinary

# As in .env, INI, YAML and TOML files.
_SETTING = re.compile(
    r"""^[ \t]*+(?:export )?(?P<name>[\w.-]{1,80})[ \t]*+[=:][ \t]*+"""
    r"""(?:"(?P<double>[^"\n]++)"|'(?P<single>[^'\n]++)'|(?P<bare>[^\s"']\S*+))""",
    re.MULTILINE,
)
# A password may hold an @. A quote or comma ends the URL, since a file may go on to a mail address.
_URL_PASSWORD = re.compile(r"""(://[^/\s:@]{0,200}:)([^\s/@]{1,500}(?:@[^\s/"',]{0,500})?)(?=@)""")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----(?:[^-]|-(?!-))*+")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/=]{16,}")
_PART = re.compile(r"[^:/]+")
_HOLDER = re.compile(r"sess(ion)?s?", re.IGNORECASE)
_RANDOM_END = re.compile(r"(?=.*\d)[\w+=.-]{16,}")


def without_settings(text: str, conceal: Callable[[str, str], str]) -> str:
    """Return a text with a stand-in for each credential that is set in it, and each private key."""

    def setting(found: re.Match[str]) -> str:
        group = found.lastgroup or ""
        if not is_credential(found["name"], found[group]):
            return found[0]
        start, end = (at - found.start() for at in found.span(group))
        return found[0][:start] + conceal(found["name"], found[group]) + found[0][end:]

    def private_key(found: re.Match[str]) -> str:
        return _BASE64_LINE.sub(lambda line: conceal("private_key", line[0]), found[0])

    text = _SETTING.sub(setting, _PRIVATE_KEY.sub(private_key, text))
    return _URL_PASSWORD.sub(lambda found: found[1] + conceal("password", found[2]), text)


def is_named_a_credential(key: str, value: str) -> bool:
    """Return whether a key such as `user:7:api_token` or `token.txt` says that its value is one."""
    names = [part.rpartition(".")[0] or part for part in _PART.findall(key)]
    is_one_word = len(value.split()) == 1
    return is_one_word and any(is_credential(name, value.strip()) for name in names)


def credential_in(key: str) -> str | None:
    """Return the part of a key such as `session:9f3a…` that is itself a credential."""
    *earlier, last = _PART.findall(key) or [""]
    is_held = any(is_credential_name(part) or _HOLDER.fullmatch(part) for part in earlier)
    last = re.sub(r"\.[a-z]{1,6}$", "", last)
    return last if is_held and _RANDOM_END.fullmatch(last) and not is_ordinary(last) else None
