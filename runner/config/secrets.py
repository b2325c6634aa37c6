"""Credentials leave a URI as soon as it is read, and travel in the environment.

So no setting, file or message of ours holds one. The environment reaches worker processes and
Slurm jobs, and is written to no file. Only text from other libraries has to be searched for them.
"""

import hashlib
import os
import re
from urllib.parse import unquote

from runner.messages import WITHHELD, Message

# What MLflow and the database drivers send to whichever server they are pointed at.
PASSWORD_VARIABLES = (
    *("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN"),
    *("PGPASSWORD", "MYSQL_PWD"),
)

# Query keys that say where and how to connect. The value of any other key may be a secret.
_PUBLIC_KEYS = frozenset(
    (
        *("host", "hostaddr", "port", "unix_socket", "user", "dbname", "options", "driver"),
        *("timeout", "connect_timeout", "application_name", "charset", "client_encoding"),
        *("sslmode", "sslrootcert", "sslcert", "sslkey", "ssl_ca", "ssl_cert", "ssl_key"),
        *("check_same_thread", "isolation_level", "target_session_attrs"),
    )
)
_PREFIX = "CV_RUNNER_URI_"
# One slash is what remains of a URI that was taken for a path. One letter is a Windows drive.
_URI = re.compile(r"(?<![\w+])([A-Za-z][\w+]+:/+)((?:(?!\w{2,20}://)\S)+)")
# A query follows a host and a path. A "?" elsewhere is part of a password, or of a fragment.
_QUERY = re.compile(r"((?:.*?@)??(?:\[[\w:]+\]|[^:/?#@]*)(?::\d+)?(?:/[^?#]*)?)\?(\w+=.*|[^@]*)")


def redact(text: str) -> str:
    """`text` without the credentials of any URI in it. A `Message` stays one."""
    if not isinstance(text, Message):
        return _URI.sub(lambda uri: _split(uri)[0], text)
    message = Message(redact(str(text)))
    message.public = redact(text.public)
    return message


def redact_foreign(text: str) -> str:
    """For a library's error, which may also quote a password by itself."""
    secrets = [os.environ.get(name, "").strip() for name in PASSWORD_VARIABLES]
    for name, value in os.environ.items():
        if name.startswith(_PREFIX) or name == "MLFLOW_TRACKING_URI":
            secrets += [secret for uri in _URI.finditer(value) for secret in _split(uri)[1]]
    text = redact(text)
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", WITHHELD, text)
    return text


def without_credentials(uri: str) -> str:
    """The URI as it may be shown and saved. `with_credentials` gives the whole one back."""
    whole = uri.replace(" ", "%20")
    public = redact(whole)
    if public == whole:
        return uri
    os.environ[_variable(public)] = whole
    return public


def with_credentials(uri: str) -> str:
    """The URI as the user gave it. For connecting only."""
    return os.environ.get(_variable(uri), uri)


def _split(uri: re.Match[str]) -> tuple[str, list[str]]:
    """The URI's public form, and the secrets that were taken out of it."""
    scheme, rest = uri.groups()
    place, query = match.groups() if (match := _QUERY.fullmatch(rest)) else (rest, "")
    login = ""
    if scheme.count("/") <= 2:  # with more slashes there is no host, and an "@" is the path's
        login, _, place = place.rpartition("@")  # a password may hold "@" and "/"
    items = [item for item in query.split("&") if item]
    kept = [item for item in items if item.partition("=")[0].lower() in _PUBLIC_KEYS]
    secrets = [item.split("=", 1)[-1] for item in items if item not in kept]
    public = scheme + place + (f"?{'&'.join(kept)}" if kept else "")
    return public, [login.split(":", 1)[-1], *secrets]


def _variable(uri: str) -> str:
    return _PREFIX + hashlib.sha256(uri.encode()).hexdigest()[:16].upper()
