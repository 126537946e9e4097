"""Makes users' and agents' text safe to store and to print."""

import re
from urllib.parse import quote, unquote

# Control characters, and those that reorder or break a line.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def storable(value: object) -> str:
    """JSON and file names can spell half a surrogate pair, which no journal, table or terminal takes."""
    return str(value).encode(errors="replace").decode()


def visible(text: str) -> str:
    """One line that cannot steer a terminal."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def visible_lines(text: str) -> str:
    """Keeps lines and tabs, and nothing else that could steer a terminal."""
    return "\n".join("\t".join(map(visible, line.split("\t"))) for line in text.split("\n"))


def excerpt(found: re.Match[str], around: int = 60) -> str:
    """A match, with what is near it in its line."""
    text, start, match = found.string, found.start(), found[0][: 2 * around]
    before = text[max(start - around - 1, 0) : start].rpartition("\n")[2]
    after = text[start + len(match) : start + len(match) + around + 1].partition("\n")[0]
    return f"{'...' * (len(before) > around)}{before}{match}{after}{'...' * (len(after) > around)}".strip()


def head_and_tail(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    marker = "\n[... cut ...]\n"
    head = (room - len(marker)) // 3  # Errors and summaries come last, so the tail gets more.
    return text[:head] + marker + text[head + len(marker) - room :]


def split_proxy(written: str) -> tuple[str, str, str]:
    """Its scheme, login and address. People leave out the scheme, and do not escape their passwords."""
    scheme, _, rest = written.partition("://") if "://" in written else ("http", "", written)
    login, _, address = rest.rpartition("@")
    return scheme, login, address


def proxy_url(written: str) -> str:
    """As URL parsers take it."""
    scheme, login, address = split_proxy(written)
    user, _, password = (quote(unquote(part), safe="") for part in login.partition(":"))
    return f"{scheme}://{user}:{password}@{address}" if login else f"{scheme}://{address}"
