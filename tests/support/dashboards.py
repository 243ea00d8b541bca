"""Reads the dashboard of a connection over HTTP."""

import json
import urllib.error
import urllib.request
from urllib.parse import urlencode, urljoin

from clusters import wait_for


def status(url, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as response:
            return response.status
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code


def read(url):
    with urllib.request.urlopen(url) as response:
        return response.read().decode()


def ask(connection, **parameters):
    return json.loads(read(urljoin(connection.dashboard_url, f"sql/statements.json?{urlencode(parameters)}")))


def ended(connection, words):
    """All that the page is told about the newest statement with those words, once it has ended."""
    return wait_for(
        lambda: (found := ask(connection, search=words)["chosen"]) and found["state"] != "running" and found
    )


def figure(within, label):
    return within.locator(f'.figure:has(span:text-is("{label}")) b')
