"""Takes secrets out of text that is going to be shown or stored."""

import os
import re

# A password may hold a slash, and a path may have lost one of the scheme's two.
_USER = re.compile(r"(\w://?)(?:[^/\s:]*:(?!\d+/)[^\s@]*@)?(?:[^/\s]*@)?")
_QUERY = re.compile(r"(\w://?[^\s?]*)(?:\?\S*?(?=['\"`),.:]*(?:\s|$)))?")
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|CREDENTIAL|AUTH|KEY|_PAT$|_PWD$", re.IGNORECASE)
_SHORTEST_SECRET = 8
"""A shorter value, such as `true`, would be found in innocent text."""


def without_credentials(text: str) -> str:
    """Each URL loses its user, its password and its query, which may be a signature."""
    return _QUERY.sub(r"\1", _USER.sub(r"\1", text))


def without_secrets(text: str) -> str:
    """For others' words, which may also quote the environment."""
    for name, value in sorted(os.environ.items(), key=lambda item: -len(item[1])):
        if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
            text = text.replace(value, f"${name}")
    return without_credentials(text)
