"""Whether a reply says a required phrase, however a model typed it."""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ledger.core.task import Task
from ledger.core.trial import Trial

# Number marks, from Unicode's noncharacters. A number is written out as its opening mark, its
# digits, and its closing mark, so that no search can end inside it.
_ALONE, _NEGATIVE, _JOINED, _END, _GOES_ON = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\u2066-\u2069\ufe0e\ufe0f\ufeff\ufdd0-\ufdd4]")
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032\u00b4", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2212", "-")
    | {"\u2044": "/"}
)
_SPACES = re.compile(r"\s{2,}|[^\S ]")
_DASH = re.compile(" ?[-\u2013-\u2015]+ ?")
# NFKC would run a footnote mark or a fraction into the number before it.
_FOOTNOTE = re.compile("(?<=\\d)(?=[\u00b2\u00b3\u00b9\u2070\u2074-\u2079])")
_FRACTION = re.compile("(?<=\\d)(?=[\u00bc-\u00be\u2150-\u215e])")
_THOUSANDS = re.compile("(?:[\u00a0\u2009\u202f'](?<=\\d.)|\\{(?<=\\d.),\\})(?=\\d{3}(?!\\d))")

_LINK = re.compile(r"\[([^][\n]*)\]\([^()\s]*\)")
_ESCAPE = re.compile(r"\\(?=[^\w\s]|_)")
_TAG = re.compile(r"</?(?:b|i|u|em|strong|code|mark)>")
_LINE_BREAK = re.compile(r"<br ?/?>|^ ?>+", re.MULTILINE)
_TIMES = re.compile(r"(?<=\d)\*(?=\d)")
_EMPHASIS = re.compile(r"[*`]|~~|(?<!\w)_+|(?<!_)_++(?!\w)")
_MARKUP = re.compile(r"[\\<>*`~_]")
"""Each of the five patterns above needs one of these."""
_LIST_NUMBER = re.compile(r"^[ #]{0,8}\d{1,2}[.)] ", re.MULTILINE)

# It opens by looking at one character, which rules out most places at once.
_NUMBER = re.compile(
    r"(?=[-\u2013$€£¥₹.\d])"
    r"(?P<sign>(?<![^\s(\[:=|])[-\u2013](?=[$€£¥₹]?\.?\d))?(?P<currency>[$€£¥₹]?)"
    r"(?P<digits>(?:(?<![\w.])\.)?\d+(?:[.,]\d+)*)"
)
_GROUPED = re.compile(r"\d{1,3}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?")
_LISTED = re.compile(r"\d+(?:,\d+){2,}")
_DECIMAL = re.compile(r"(\d*)\.(\d+)")
# Before a number that is part of an id, a date or a time; and after one.
_JOINS = re.compile(r"(?:[a-z][-_]?|\d[:/_]|\d-\d+-)\Z")
_CURRENCY_CODE = re.compile(r"\b(?:usd|eur|gbp|cad|aud|chf|inr|jpy|rs)\Z")
_CONTINUES = re.compile(r"[:/_]\d|-\d+-\d|[a-z]{1,8}\d|k\b")
_MARKED = re.compile(f"([{_ALONE}{_NEGATIVE}{_JOINED}])(.*?)[{_END}{_GOES_ON}]")
_CONTEXT = 8


def unsaid(task: Task, replies: Sequence[str]) -> list[str]:
    """The task's required phrases that are in no reply."""
    if task.must_say_match == "substring":
        bare = [_bare(reply) for reply in replies]
        return [p for p in task.must_say if not any(_bare(p) in reply for reply in bare)]
    if task.must_say_match == "anywhere":
        bare = [reply.lower().replace(",", "") for reply in replies]
        return [p for p in task.must_say if not any(p.lower() in reply for reply in bare)]
    return _not_whole(task.must_say, replies)


def texts_that_count(task: Task, trial: Trial) -> list[str]:
    anywhere = task.must_say_match == "anywhere"
    return [turn.text for turn in trial.turns] if anywhere else trial.replies


def said_only_as_substrings(task: Task, replies: Sequence[str]) -> list[str]:
    """Return the phrases that a task's looser rule finds, and the usual rule does not."""
    if task.must_say_match == "whole":
        return []
    missing = unsaid(task, replies)
    return [phrase for phrase in _not_whole(task.must_say, replies) if phrase not in missing]


def _bare(text: str) -> str:
    return text.casefold().replace(",", "")


def _not_whole(phrases: Sequence[str], replies: Sequence[str]) -> list[str]:
    readings: dict[tuple[bool, bool], list[str]] = {}
    missing = []
    for phrase in phrases:
        way, wanted = _sought(phrase)
        if way not in readings:
            readings[way] = [text for reply in replies for text in _readings(reply, *way)]
        if wanted:
            said = any(map(wanted.search, readings[way]))
        else:
            said = any(phrase in reply for reply in replies)
        if not said:
            missing.append(phrase)
    return missing


@lru_cache(maxsize=4096)
def _sought(phrase: str) -> tuple[tuple[bool, bool], re.Pattern[str] | None]:
    """Return how to read replies for a phrase, and its pattern, or `None` if it is all markup."""
    # In "555 0100" or "1 400" a space of any width is a space, and groups no thousands.
    spaced = bool(re.search(r"\d \d", phrase))
    marked = _marked(_plain(_LINK.sub(r"\1", phrase), spaced))
    return (spaced, bool(_LIST_NUMBER.search(phrase))), _pattern(marked) if marked else None


def _readings(reply: str, spaced: bool, numbered: bool) -> Iterator[str]:
    """Yield each way to read a reply.

    A link is read as its text, and again with its address. A list's numbers say nothing.
    """
    for text in {reply, _LINK.sub(r"\1", reply)} if "](" in reply else [reply]:
        text = _plain(text, spaced)
        unnumbered, items = _LIST_NUMBER.subn("", text)
        yield _marked(unnumbered if items > 1 and not numbered else text)


def _plain(text: str, spaced: bool) -> str:
    """Return a text in lower case, without typography or Markdown."""
    text = html.unescape(text)
    if text.isascii():
        text = (text if spaced else _THOUSANDS.sub(",", text)).lower()
    else:
        text = _INVISIBLE.sub("", text).translate(_TYPOGRAPHY)
        text = _FOOTNOTE.sub(" ^", text if spaced else _THOUSANDS.sub(",", text))
        text = unicodedata.normalize("NFKC", _FRACTION.sub(" ", text))
        text = unicodedata.normalize("NFKC", text.casefold()).translate(_TYPOGRAPHY)
    if not _MARKUP.search(text):
        return text
    text = _LINE_BREAK.sub(" ", _TAG.sub("", _ESCAPE.sub("", text)))
    return _EMPHASIS.sub("", _TIMES.sub(" x ", text))


def _marked(text: str) -> str:
    text = _NUMBER.sub(_marked_number, text).replace(",", "")
    return _DASH.sub("-", _SPACES.sub(" ", text))


def _marked_number(found: re.Match[str]) -> str:
    digits, start = found["digits"], found.start("digits")
    if not digits.isascii():
        digits = "".join(str(unicodedata.decimal(each, each)) for each in digits)
    if _GROUPED.fullmatch(digits):
        digits = digits.replace(",", "")
    elif _LISTED.fullmatch(digits):
        return found["currency"] + " ".join(f"{_ALONE}{n}{_END}" for n in digits.split(","))
    before = found.string[max(0, start - _CONTEXT) : start]
    if _JOINS.search(before) and not _CURRENCY_CODE.search(before):
        opening = _JOINED
    else:
        opening = _NEGATIVE if found["sign"] else _ALONE
        if decimal := _DECIMAL.fullmatch(digits):
            digits = f"{decimal[1] or 0}.{decimal[2].rstrip('0')}".rstrip(".")
    closing = _GOES_ON if _CONTINUES.match(found.string, found.end()) else _END
    # What is left of commas is not grouping, as in "9,40", and must outlast their removal.
    return f"{found['currency']}{opening}{digits.replace(',', ';')}{closing}"


def _pattern(phrase: str) -> re.Pattern[str]:
    """Return the pattern that finds a phrase.

    A phrase's one number must stand as it does there. Several already say how they join.
    """
    parts = _MARKED.split(phrase)
    several = len(parts) > 4
    pattern = re.escape(parts[0])
    for opening, digits, words in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        # "5" is in "05", but "A5" is not in "A05".
        zeros = "" if opening == _JOINED else "0*"
        if several and opening != _NEGATIVE:
            opening = f"[{_ALONE}{_JOINED}]"
        closing = f"[{_END}{_GOES_ON}]" if several or words else _END
        pattern += f"{opening}{zeros}{re.escape(digits)}{closing}{re.escape(words)}"
    return re.compile(pattern)
