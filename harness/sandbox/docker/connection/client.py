"""The Docker library's client, for the engine that `DOCKER_HOST` or the current context names."""

import os
from contextlib import suppress
from typing import Any

import docker
import docker.constants
import docker.errors
import docker.utils
import requests
from docker.context import ContextAPI
from requests.adapters import HTTPAdapter

from harness.errors import BadInput
from harness.sandbox.docker.connection.ssh import Tunnel

NO_ANSWER = (docker.errors.DockerException, OSError)  # The latter covers those of `requests`.


def _chosen() -> dict[str, Any]:
    """The client's arguments."""
    chosen = {**docker.utils.kwargs_from_env()}
    return chosen if "base_url" in chosen else {**ContextAPI.kwargs_from_context(), **chosen}


def is_at_a_local_socket() -> bool:
    """Told without connecting. What is wrong with the settings is said when a Client is made."""
    with suppress(*NO_ANSWER, ValueError):
        return str(_chosen().get("base_url", "unix:")).removeprefix("http+").startswith("unix:")
    return False


class Client(docker.APIClient):
    """Making one does not block. `greet` does, and comes before any other call."""

    own_platform: str  # as in linux/arm64

    def __init__(self, timeout_s: int, connections: int) -> None:
        self._tunnel: Tunnel | None = None
        self._place = os.environ.get("DOCKER_HOST")
        try:
            chosen = _chosen()
            self._place = chosen.get("base_url")
            if self._place and self._place.startswith("ssh://"):
                self._tunnel = Tunnel(self._place)
                chosen = {"base_url": f"unix://{self._tunnel.socket}"}
            oldest = docker.constants.MINIMUM_DOCKER_API_VERSION  # With none, it would ask at once.
            super().__init__(**chosen, version=oldest, timeout=timeout_s, max_pool_size=connections)
        except (*NO_ANSWER, ValueError) as error:
            raise BadInput(f"the settings of the Docker engine at {self._where} are wrong: {error}") from None
        # REQUESTS_CA_BUNDLE would replace the engine's own authority. And looking up proxies and .netrc
        # costs as much as the call itself.
        self.trust_env = False
        adapter: Any = self.get_adapter(self.base_url)
        if socket := getattr(adapter, "socket_path", None):
            pool = adapter.get_connection(self.base_url)  # With one per URL, every call would connect anew.
            adapter.get_connection = lambda *_: pool
        else:
            self.mount(self.base_url, HTTPAdapter(pool_maxsize=connections))
        # The same for every process that uses this engine in this way.
        self.address: str = self._where if self._tunnel else socket or self.base_url

    def greet(self) -> dict[str, Any]:
        """Returns what the engine says of itself."""
        try:
            if self._tunnel:
                self._tunnel.open()
            version = self.version(api_version=False)
            self._version, self.own_platform = version["ApiVersion"], f"{version['Os']}/{version['Arch']}"
            return self.info()
        except (*NO_ANSWER, KeyError) as error:
            raise BadInput(self._why_not(error)) from None

    def close(self) -> None:
        super().close()
        if self._tunnel:
            self._tunnel.close()

    @property
    def _where(self) -> str:
        return self._place or "its usual socket"

    def _why_not(self, error: Exception) -> str:
        if self._tunnel and isinstance(error, requests.RequestException):
            return (
                f"ssh logged in, but no Docker engine answers at {self._where}. The engine must be running, "
                "the user must be in the `docker` group there, and sshd must allow forwarding. "
                f"({self._tunnel.complaint or error})"
            )
        if self._tunnel:
            return f"cannot reach the Docker engine at {self._where}: {error}. {self._tunnel.complaint}"
        if isinstance(error, requests.exceptions.SSLError):
            return (
                f"TLS failed with the Docker engine at {self._where}. Check ca.pem, cert.pem and key.pem in "
                f"DOCKER_CERT_PATH. ({error})"
            )
        if "Permission denied" in str(error):
            return (
                f"no permission to use the Docker engine at {self._where}. "
                "Join the `docker` group and log in again."
            )
        return f"no Docker engine answers at {self._where}. Start one, or point DOCKER_HOST at one. ({error})"
