"""Hides credentials in the text that is sent to the scheduler, and leaves all other text as it is."""

import re

HIDDEN = "***"
_URL = re.compile(r"(?<![\w+.-])(?P<scheme>[\w+.-]*)://(?P<tail>(?:[^\s']|'')+)")
# Escapes, classes and counts of a regular expression, whose letters and digits are nobody's name.
_PATTERN_SYNTAX = re.compile(r"\\[wWsSdD]|\[\^?(?:\w-\w|[\W_])+?\]|\{\d*,?\d*\}")
_TOKEN = re.compile(r"[\w.~%+=!$*-]+")
_HOST_AND_PORT = re.compile(r"(?:localhost|[\w-]+(?:\.[\w-]+)+):\d+/")
# Before the `@` these have the name of a container.
_AZURE = ("abfs", "abfss", "wasb", "wasbs")
_SECRET_NAME = re.compile(r"sig|token|key|secret|pass|pwd|cred|auth|code|session|sid|jwt|sas|ticket|hash|mac", re.I)
_OPAQUE_VALUE = re.compile(r"[\w%+/=.~-]{16}")
# Other engines take keys in these statements. Here they fail, and failures are listed.
_ABOUT_SECRETS = re.compile(
    r"""(?:^|(?<=;)|(?<=\*/))[ \t]*
    (?:(?:CREATE|ALTER)\s+(?:OR\s+REPLACE\s+)?(?:PERSISTENT\s+|TEMP(?:ORARY)?\s+)?(?:SECRET|USER|ROLE)\b|ATTACH\b
      |(?:SET|PRAGMA)\s+(?:GLOBAL\s+|SESSION\s+|LOCAL\s+)?
       (?:s3|azure|http|fs\.|spark\.)[\w.]*(?:secret|password|token|key|connection_string)[\w.]*)
    (?P<rest>(?:'[^']*(?:'|\Z)|[^;'])*)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def without_credentials(words: str) -> str:
    """A URL loses its `user:password@`, and a query string that may be a signature. A pattern for URLs has neither."""
    return (
        _URL.sub(lambda url: f"{url['scheme']}://{_tail(url['scheme'], url['tail'])}", words)
        if "://" in words
        else words
    )


def statement_without_credentials(sql: str) -> str:
    """A statement whose purpose is to give a key also loses all but its first words."""

    def hide(found: re.Match[str]) -> str:
        return f"{found[0].removesuffix(found['rest'])} {HIDDEN}" if re.search("['=\"]", found["rest"]) else found[0]

    return without_credentials(_ABOUT_SECRETS.sub(hide, sql))


def _tail(scheme: str, tail: str) -> str:
    address, mark, query = tail.partition("?")
    if "=" not in query:  # the question mark is a glob's, or a password's
        address, mark, query = tail, "", ""
    if "@" in query and "@" not in address and _is_login(scheme, tail.rpartition("@")[0]):
        return HIDDEN  # it may be a password's as well, so no part is known to be safe
    login, _, place = address.rpartition("@")
    if _is_login(scheme, login):
        return f"{HIDDEN}@{place}{mark}{HIDDEN if query else ''}"
    # A path or a parameter may hold another URL.
    first, *others = re.split("://", f"{address}{mark}{HIDDEN if _may_be_signed(query) else query}", maxsplit=1)
    return "://".join([first, *[HIDDEN if "@" in other else other for other in others]])


def _is_login(scheme: str, words: str) -> bool:
    """Whether what stands before an `@` is a user and a password, or a token. A password may have a slash."""
    if not _names_something(words) or _HOST_AND_PORT.match(words):
        return False
    if ":" in words.partition("/")[0]:
        return True
    return scheme.lower() not in _AZURE and bool(_TOKEN.fullmatch(words.partition("@")[0]))


def _may_be_signed(query: str) -> bool:
    parameters = (each.partition("=") for each in query.split("&"))
    return any(
        _names_something(value) and (_SECRET_NAME.search(name) or _OPAQUE_VALUE.search(value))
        for name, _, value in parameters
    )


def _names_something(words: str) -> bool:
    """Wildcards alone do not."""
    return any(character.isalnum() for character in _PATTERN_SYNTAX.sub("", words))
