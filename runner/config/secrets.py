"""Credentials leave a URI as soon as it is read, and travel in the environment.

The environment reaches worker processes and Slurm jobs, and is written to no file.
"""

import hashlib
import os
import re

# A password may hold "@" or "/", so the login runs to the last "@". Local URIs have no host.
_LOGIN = re.compile(r"(?<=://)(?!/)(?:(?!://)\S)+@")
_QUERY = re.compile(r"(?<=[?&])(?:password|passwd|pwd|token|secret|\w+_token)=[^&\s]*&?", re.I)


def redact(text: str) -> str:
    """`text` without the credentials of any URI in it."""
    return _QUERY.sub("", _LOGIN.sub("", text))


def without_credentials(uri: str) -> str:
    """The URI as it may be shown and saved. `with_credentials` gives the whole one back."""
    whole = uri.replace(" ", "%20")
    public = redact(whole)
    if public == whole:
        return uri
    public = public.rstrip("?&")
    os.environ[_variable(public)] = whole
    return public


def with_credentials(uri: str) -> str:
    """The URI as the user gave it. For connecting only."""
    return os.environ.get(_variable(uri), uri)


def _variable(uri: str) -> str:
    return f"CV_RUNNER_URI_{hashlib.sha256(uri.encode()).hexdigest()[:16].upper()}"
