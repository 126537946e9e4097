"""A round's patch, file by file, with tools' caches set aside so that they do not bury the work."""

import re
from collections import Counter

from harness.analysis.display.table import Row, counted
from harness.records.layout import RunFolder
from harness.snapshots.patch import unquoted
from harness.snapshots.views import round_diff
from harness.text import visible, visible_lines

_CACHE = re.compile(
    r"(?:^|/)(__pycache__|\.\w+_cache|\.cache|\.hypothesis|\.tox|\.venv|\.gradle|node_modules|[^/]+\.egg-info"
    r"|target/(?:debug|release))/"
)


def changed_files(folder: RunFolder, number: int) -> Row:
    return by_file(round_diff(folder, number))


def by_file(patch: str) -> Row:
    """A file's `diff` holds only its hunks, so the first character of a line says what the line is."""
    files, caches = [], Counter[str]()
    for part in re.split(r"^diff (?:--git )?", patch, flags=re.MULTILINE)[1:]:
        names = part.partition("\n")[0]
        path = unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")
        if cache := _CACHE.search(path):
            caches[cache[1]] += 1
            continue
        header, first, hunks = part.partition("\n@@")
        diff = visible_lines((first + hunks).strip("\n").replace("\r\n", "\n"))
        files.append({"path": visible(path), "summary": _summary(header, diff), "diff": diff})
    left_out = f"Not shown: {counted(caches.total(), 'file')} in {visible(', '.join(sorted(caches)))}."
    return {"files": files, "caches": left_out if caches else None}


def _summary(header: str, diff: str) -> str:
    kinds = {
        "new": r"^(new file|--- /dev/null)",
        "deleted": r"^(deleted file|\+\+\+ /dev/null)",
        "mode changed": r"^new mode",
        "binary or large": r"^(GIT binary|Binary)",
    }
    found = [kind for kind, pattern in kinds.items() if re.search(pattern, header, re.MULTILINE)]
    added, removed = diff.count("\n+"), diff.count("\n-")
    return ", ".join([*found, f"+{added} -{removed}"] if diff else found)
