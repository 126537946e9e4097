"""What can be found wrong with a model before anything is spent."""

import importlib
import os
import re
from pathlib import Path

from harness.errors import BadInput
from harness.gateway.prices import has_price
from harness.gateway.provider.endpoint import Endpoint
from harness.gateway.provider.platforms import platform_of
from harness.models import Model
from harness.scripted.script import load_script

_URL = re.compile(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[!-\"$-~]*)?", re.ASCII)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_HEADERS = ("host", "content-length", "content-type", "accept-encoding", "transfer-encoding")


def check_model(model: Model, *, needs_price: bool, needs_keys: bool = True) -> None:
    """No message shows a value, since a key may be part of what is wrong with it."""
    provider, settings = model.provider, f"providers.{model.provider_name}"
    if not model.name:
        raise BadInput(f"model '{model.id}' has no name: write model={model.provider_name}/NAME")
    if provider.scripts:
        load_script(Path(provider.scripts), model.name)
    else:
        platform = platform_of(model, provider.base_url)
        if not _URL.fullmatch(platform.base_url) or "#" in platform.query:
            raise BadInput(
                f"{settings}.base_url is not a plain http(s) URL: write it as http://HOST:PORT/v1, "
                f"and put a login in {settings}.headers"
            )
        _check_headers(provider.headers, settings)
        if needs_keys:
            _check_credentials(model, settings)
    if fixed := {"model", "stream", "stream_options"} & model.extra_request.keys():
        raise BadInput(f"extra_request cannot set '{min(fixed)}', which metering depends on: remove it")
    if needs_price and not has_price(model):
        raise BadInput(
            f"a cost cap needs a price, and none is listed for {model.id}: give yours in dollars per "
            "million tokens, as in price='{input:3,output:15}', or cap tokens with limits.max_tokens"
        )


def _check_headers(headers: dict[str, str], settings: str) -> None:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise BadInput(f"{settings}.headers has a key that is not a header's name: write {{NAME: VALUE}}")
        if name.lower() in _OWN_HEADERS:
            raise BadInput(f"{settings}.headers cannot set '{name}', which the gateway sets: remove it")
        if not (value.isascii() and value.isprintable()):
            raise BadInput(f"{settings}.headers.{name} holds a line break or a character outside ASCII")


def _check_credentials(model: Model, settings: str) -> None:
    provider, endpoint = model.provider, Endpoint(model, model.provider.base_url)
    for variable in provider.named_variables:
        _check_variable(variable, f"{settings} names a variable that is not set")
    if provider.api_key_env and not re.fullmatch(r"[A-Za-z_]\w*", provider.api_key_env):
        raise BadInput(f"{settings}.api_key_env must be the name of an environment variable, not a key")
    if endpoint.sign_in:
        _check_extra(model, endpoint.sign_in.library, "to sign in without a key")
    elif provider.api_key_env and (provider.api_key_env in os.environ or not endpoint.has_own_login):
        _check_variable(provider.api_key_env, f"{model.id} needs an API key")
    if provider.platform == "bedrock" and "messages" in provider.protocols:
        _check_extra(model, "botocore", "to read Bedrock's streams")


def _check_variable(variable: str, problem: str) -> None:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise BadInput(f"{problem}: export {variable}=...")
    if not (value.isascii() and value.isprintable()):
        raise BadInput(f"{variable} holds a line break or a character outside ASCII: copy the key again")


def _check_extra(model: Model, library: str, purpose: str) -> None:
    try:
        importlib.import_module(library)
    except ImportError:
        raise BadInput(
            f"{model.id} needs {library} {purpose}: "
            f"pip install 'autonomous-eval-harness[{model.provider.platform}]'"
        ) from None
