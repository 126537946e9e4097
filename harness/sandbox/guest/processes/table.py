"""What /proc says of the container's processes and sockets."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

LISTENING = {"tcp": "0A", "tcp6": "0A", "udp": "07", "udp6": "07"}  # socket states in /proc/net
ACCEPTS_CONNECTIONS = 0x10000
ENGINES_NAME_SERVER = "0B00007F:"  # 127.0.0.11, in a container that has sidecars


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:  # Its process has ended, or the kernel lacks that kind of socket.
        return b""


def _names(folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name.isdecimal()]
    except OSError:
        return []


def _status(folder: str) -> list[bytes]:
    """The state, the parent, and so on."""
    return _read(f"{folder}/stat").rpartition(b")")[2].split()


def parents() -> dict[int, int]:
    return {int(pid): int(status[1]) for pid in _names("/proc") if (status := _status(f"/proc/{pid}"))}


def descendants(elders: set[int]) -> set[int]:
    """With the elders themselves. An orphan descends from nobody, and so does the supervisor."""
    parent_of = parents()

    def descends(pid: int) -> bool:
        while pid > 1 and pid not in elders:
            pid = parent_of.get(pid, 1)
        return pid > 1

    return set(filter(descends, parent_of))


def command_lines() -> list[list[str]]:
    """Of all but the supervisor and zombies."""
    lines = (_read(f"/proc/{pid}/cmdline")[:4096] for pid in _names("/proc") if pid != "1")
    return [os.fsdecode(line).rstrip("\0").split("\0") for line in lines if line]


def runnable_threads(at_most: float) -> float:
    count = 0
    for pid in _names("/proc"):
        for thread in _names(f"/proc/{pid}/task") if pid != "1" else []:
            count += _status(f"/proc/{pid}/task/{thread}")[:1] == [b"R"]
            if count >= at_most:
                return at_most
    return count


def _table(name: str) -> list[list[str]]:
    rows = map(str.split, os.fsdecode(_read(f"/proc/net/{name}")).split("\n")[1:])
    return [row for row in rows if len(row) > 6 and row[0].endswith(":")]


def _bound(kinds: "Iterable[str]") -> dict[str, int]:
    """The port of each listening socket, by its inode. The supervisor's own do not count."""
    rows = [row for kind in kinds for row in _table(kind) if row[3] == LISTENING[kind]]
    ports = {row[9]: int(row[1][-4:], 16) for row in rows if not row[1].startswith(ENGINES_NAME_SERVER)}
    ours = _descriptors_of("self")
    return {inode: port for inode, port in ports.items() if f"socket:[{inode}]" not in ours}


def _descriptors_of(pid: int | str) -> set[str]:
    with os.scandir(f"/proc/{pid}/fd") as descriptors:
        return {os.readlink(descriptor.path) for descriptor in descriptors}


def tcp_ports() -> list[int]:
    return list(_bound(["tcp", "tcp6"]).values())


def listening_sockets() -> set[str]:
    """As a descriptor's link names them."""
    inodes = [row[6] for row in _table("unix") if int(row[3], 16) & ACCEPTS_CONNECTIONS]
    inodes += _bound(LISTENING)
    return {f"socket:[{inode}]" for inode in inodes}


def listeners() -> set[int]:
    """Another user's descriptors cannot be read, so its processes all count as soon as one listens."""
    sockets = listening_sockets()

    def listens(pid: int) -> bool:
        try:
            return bool(sockets & _descriptors_of(pid))
        except OSError as error:
            return isinstance(error, PermissionError)

    return set(filter(listens, parents())) - {1} if sockets else set()
