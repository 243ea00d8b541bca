"""Fixtures for tests in Chromium."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

OFFLINE = ("disable-quic", "disable-background-networking", "disable-component-update", "disable-sync")
# Dask's Info pages ask for this, and work without it.
INFO_STYLE = "https://cdnjs.cloudflare.com/ajax/libs/bulma/0.6.0/css/bulma.min.css"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in OFFLINE])


@pytest.fixture
def page(browser):
    """It reaches only loopback, and no script may fail or open a dialog."""
    faults = []

    def refuse(way):
        if way.request.url != INFO_STYLE:
            faults.append(way.request.url)
        way.abort()

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", refuse)
        opened = context.new_page()
        opened.set_default_timeout(60_000)
        for event in ("pageerror", "dialog"):
            opened.on(event, lambda fault: faults.append(fault))
        yield opened
    assert faults == []
