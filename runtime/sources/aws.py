"""The keys, region and endpoint for S3, found by botocore as the AWS command line finds them.

Each process looks for its own, so no key travels with a task.
"""

import contextlib
import datetime as dt
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlmr.errors import SourceError

# obstore asks again after so long. botocore renews temporary keys at least ten minutes before they expire.
_KEYS_LAST = dt.timedelta(minutes=8)
_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
# A single sign-on or a credential process must not be started by sixteen threads at once.
_FINDING = threading.Lock()


class Keys(NamedTuple):
    access_key_id: str
    secret_access_key: str
    token: str | None
    expires_at: dt.datetime

    def options(self) -> dict[str, str]:
        """Under the names that Polars and deltalake use."""
        pair = {"aws_access_key_id": self.access_key_id, "aws_secret_access_key": self.secret_access_key}
        return pair | ({"aws_session_token": self.token} if self.token else {})


class Account(NamedTuple):
    """How this process reaches S3. `credentials` are botocore's; without any, requests are anonymous."""

    endpoint: str | None
    region: str | None
    credentials: Any

    def keys(self) -> Keys:
        with _reporting():
            found = self.credentials.get_frozen_credentials()
        return Keys(found.access_key, found.secret_key, found.token, dt.datetime.now(dt.UTC) + _KEYS_LAST)

    def options(self) -> dict[str, str]:
        """All but the keys, for the Rust client that obstore, Polars and deltalake each contain."""
        options = {"aws_region": self.region} if self.region else {}
        if self.endpoint:
            options |= {"aws_endpoint": self.endpoint, "allow_http": str(self.endpoint.startswith("http://")).lower()}
        return options if self.credentials else options | {"aws_skip_signature": "true"}


def account() -> Account:
    """It is looked for again once the environment or one of AWS's files has changed."""
    environment = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    paths = [os.path.expanduser(os.environ.get(name, default)) for name, default in _FILES.items()]
    times = tuple((path, os.stat(path).st_mtime_ns) for path in paths if os.path.exists(path))
    with _FINDING:
        return _account((environment, times))


@functools.lru_cache(maxsize=8)
def _account(inputs: object) -> Account:
    from botocore.session import Session

    with _reporting():
        session = Session()
        region = os.environ.get("AWS_REGION") or session.get_config_variable("region")
        return Account(_endpoint(session), region, session.get_credentials())


def _endpoint(session: Any) -> str | None:
    """In the order of AWS's tools: the environment before the profile, and in each, S3's own before that of all."""
    if session.get_config_variable("ignore_configured_endpoint_urls"):
        return None
    profile = session.get_scoped_config()
    services = session.full_config.get("services", {}).get(profile.get("services"), {})
    found = (
        os.environ.get("AWS_ENDPOINT_URL_S3"),
        os.environ.get("AWS_ENDPOINT_URL"),
        services.get("s3", {}).get("endpoint_url"),
        profile.get("endpoint_url"),
    )
    return next(filter(None, found), None)


@contextlib.contextmanager
def _reporting() -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError, OSError, ValueError) as error:
        raise SourceError(f"Cannot get the keys for S3: {str(error).strip().splitlines()[0]}") from None
