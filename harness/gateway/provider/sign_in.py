"""Signing in to a cloud without a key, through its maker's own library. All of it blocks."""

import logging
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from harness.gateway.provider.redaction import Redaction


@dataclass
class Post:
    """An HTTP request, ready to send."""

    url: str
    headers: dict[str, str]  # with names in lower case
    body: bytes


class SignIn(ABC):
    library: ClassVar[str]

    def __init__(self, redaction: Redaction) -> None:
        self.has_worked = False
        self._redaction = redaction
        self._lock = threading.Lock()  # so that many runs cause one sign-in
        self._credentials: Any = None
        # Its warnings would reach the terminal unredacted, and say no more than the error does.
        logging.getLogger(self.library).setLevel(logging.CRITICAL)

    def authorize(self, post: Post) -> None:
        with self._lock:
            self._authorize(post)
        self.has_worked = True

    @abstractmethod
    def _authorize(self, post: Post) -> None: ...

    def _bear(self, post: Post, token: str) -> None:
        self._redaction.add(token)
        post.headers["authorization"] = f"Bearer {token}"


class AzureSignIn(SignIn):
    library = "azure.identity"

    def _authorize(self, post: Post) -> None:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        if self._credentials is None:
            resource = "ai.azure.com" if "/anthropic/" in post.url else "cognitiveservices.azure.com"
            scope = f"https://{resource}/.default"
            self._credentials = get_bearer_token_provider(DefaultAzureCredential(), scope)
        self._bear(post, self._credentials())


class GoogleSignIn(SignIn):
    library = "google.auth"

    def _authorize(self, post: Post) -> None:
        import google.auth
        from google.auth.transport.requests import Request

        if self._credentials is None:
            self._credentials, _ = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
        if not self._credentials.valid:
            self._credentials.refresh(Request())
        self._bear(post, self._credentials.token)
        if project := self._credentials.quota_project_id:
            post.headers.setdefault("x-goog-user-project", project)


class AwsSignIn(SignIn):
    library = "botocore"

    def __init__(self, redaction: Redaction, service: str, region: str) -> None:
        super().__init__(redaction)
        self._service, self._region = service, region

    def _authorize(self, post: Post) -> None:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import NoCredentialsError
        from botocore.session import Session

        self._credentials = self._credentials or Session().get_credentials()
        if self._credentials is None:
            raise NoCredentialsError
        current = self._credentials.get_frozen_credentials()
        for secret in current:  # AWS quotes the request's headers when it finds a signature wrong.
            self._redaction.add(secret or "")
        request = AWSRequest("POST", post.url, post.headers, post.body)
        SigV4Auth(current, self._service, self._region).add_auth(request)
        post.headers = {name.lower(): value for name, value in request.headers.items()}
