"""`protect` and `ignore` paths: globs as bash reads them, relative to the workdir."""

import functools
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator

from harness.errors import BadInput
from harness.schema import did_you_mean
from harness.snapshots.tree import Tree

_WILDCARD = re.compile(r"[*?\[{\\]|[@+!]\(")


def to_regex(patterns: Iterable[str]) -> str:
    """Matches, from the start of a path, the named paths and all below them. Empty for no patterns."""
    return "|".join(map(_translate, patterns))


@functools.cache
def _translate(pattern: str) -> str:
    pattern = posixpath.normpath(pattern)
    as_spelt = rf"{re.escape(pattern)}(?:/|\Z)"  # `app/[id]` is also a folder's real name.
    if not _WILDCARD.search(pattern):
        return as_spelt
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.EXTGLOB | glob.FORCEUNIX
    globs = [one + below for one in _alternatives(pattern) for below in ("", "/**")]
    return "|".join([as_spelt, *glob.translate(globs, flags=flags, limit=0)[0]])


def _alternatives(pattern: str) -> list[str]:
    """With its braces expanded."""
    import bracex

    try:
        return [posixpath.normpath(one) for one in bracex.expand(pattern, keep_escapes=True, limit=1000)]
    except bracex.ExpansionLimitException:
        raise BadInput(f"'{pattern}' has more than 1,000 alternatives. Use a wildcard") from None


def without(changes: Tree, patterns: list[str]) -> Tree:
    """Drops the changes to these paths, and any link or file put in place of a folder above them."""
    if not patterns:
        return changes
    pinned = re.compile(to_regex(patterns)).match
    parts = [one.split("/") for pattern in patterns for one in _spellings(pattern)]
    above = {"/".join(names[:depth]) for names in parts for depth in range(1, len(names))}
    return {
        path: entry
        for path, entry in changes.items()
        if not (path and pinned(path)) and (entry.kind == "dir" or path not in above)
    }


def _spellings(pattern: str) -> list[str]:
    return [posixpath.normpath(pattern), *(_alternatives(pattern) if "{" in pattern else [])]


def _plain_part(spelling: str) -> str:
    wildcard = _WILDCARD.search(spelling)
    return spelling[: wildcard.start()].rpartition("/")[0] if wildcard else spelling


def named_paths(protect: Iterable[str]) -> list[str]:
    """All that `protect_problems` looks for."""
    return [path for pattern in protect for one in _spellings(pattern) for path in (one, _plain_part(one))]


def protect_problems(protect: Iterable[str], start: Collection[str]) -> Iterator[str]:
    """A mistyped path would protect nothing. `start` has the paths of the starting workdir, folders too.

    A wildcard may match nothing yet, but the folder that is spelt out ahead of it has to be there.
    """
    for pattern in protect:
        spellings = _spellings(pattern)
        if spellings[0] in start:
            continue
        for spelling in spellings[1:] or spellings:
            if (plain := _plain_part(spelling)) and plain not in start:
                beside = [path for path in start if path.count("/") == plain.count("/")]
                yield (
                    f"protect: the starting workspace has no '{plain}'{did_you_mean(plain, beside[:5000])}. "
                    f"To keep the agent from adding it, protect '**/{spelling}' or list it under `ignore`"
                )
