"""Dask's pages and the SQL page, over HTTP and in Chromium."""

import json
import os
import re
import shutil
import urllib.error
import urllib.request
from contextlib import ExitStack
from urllib.parse import urljoin, urlsplit

import distributed
import polars as pl
import pytest
from clusters import meanwhile, wait_for
from playwright.sync_api import expect, sync_playwright
from processes import LOOPBACK, program, running

import sqlmr
from sqlmr.runtime.dashboard.outline import without_credentials

MARKUP = "<img src=x onerror=alert(1)>"
SPREAD = "SET split_rows = 100000; SET reducers = 2; SET shuffle = 'disk'"
# The scan ends at once, and the stage after it goes on until it is interrupted.
STUCK = f"""{SPREAD};
SELECT max(xor(a, b)) FROM (SELECT DISTINCT k FROM customer) t(a), (SELECT unnest(range(100000))) u(b), range(9) v
"""
OFFLINE = ("disable-quic", "disable-background-networking", "disable-component-update", "disable-sync")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in OFFLINE])


@pytest.fixture
def page(browser):
    """It may ask only loopback for anything, and no script may fail or open a dialog."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda way: (faults.append(way), way.abort()))
        opened = context.new_page()
        opened.set_default_timeout(60_000)
        for event in ("pageerror", "dialog"):
            opened.on(event, lambda fault: faults.append(fault))
        yield opened
    assert faults == []


@pytest.fixture(scope="module")
def local():
    with sqlmr.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    address = ("--scheduler-file", tmp_path_factory.mktemp("dask") / "scheduler.json")
    with ExitStack() as stack:
        stack.enter_context(running(program("dask"), "scheduler", "--port", 0, *address, *LOOPBACK, "--dashboard"))
        worker = program("dask"), "worker", "--no-nanny", "--nthreads", 1, "--local-directory", address[1].parent
        stack.enter_context(running(*worker, *address, *LOOPBACK))
        client = distributed.Client(scheduler_file=str(address[1]), set_as_default=False, timeout=60)
        stack.enter_context(client).wait_for_workers(1, timeout=60)
        yield stack.enter_context(sqlmr.connect(scheduler=client))


def status(url, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as response:
            return response.status
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code


def ask(connection, query=""):
    with urllib.request.urlopen(urljoin(connection.dashboard_url, f"sql/queries.json?id={query}")) as response:
        return json.load(response)


def ended(connection, words):
    """All that the page is told about the query with those words."""
    found = wait_for(lambda: [q for q in ask(connection)["queries"] if words in q["text"] and q["state"] != "running"])
    return ask(connection, found[0]["id"])["chosen"]


def figure(within, label):
    return within.locator(".figure", has_text=label).locator("b")


@pytest.mark.parametrize("deployment", ["local", "remote"])
def test_both_pages_follow_a_running_query(deployment, page, request):
    connection = request.getfixturevalue(deployment)
    connection.register("customer", pl.select(k=pl.int_range(300_000)))
    page.goto(connection.dashboard_url)
    with meanwhile(connection, STUCK):
        page.wait_for_function(
            """() => [...window.Bokeh?.documents[0]?.all_models ?? []].some(
                (model) => model.data?.name?.some?.((name) => /^q\\d+_s\\d+_map_scan_customer$/.test(name)))"""
        )
        page.get_by_role("link", name="SQL", exact=True).click()
        expect(page.locator("#summary .state")).to_have_text("running")
        expect(page.locator("#text")).to_contain_text("SELECT DISTINCT k FROM customer")
        scan = page.locator(".stage", has_text="map · customer")
        expect(scan.locator(".tasks")).to_have_text("3/3")
        expect(figure(scan, "rows")).to_have_text("300k")
        expect(figure(scan, "shuffled")).to_have_text("2.4 MB")
        expect(figure(scan, "spilled")).to_have_text("2.4 MB")
        expect(figure(scan, "skew")).to_have_text(re.compile(r"1\.0\d"))
        expect(page.locator(".how", has_text="shuffle by hash of k into 2 buckets on disk")).to_be_visible()
        expect(page.locator('.stage[data-state="running"]').first).to_be_visible()
    expect(page.locator("#summary .state")).to_have_text("cancelled")


def test_a_failure_is_shown_and_markup_stays_text(local, page):
    local.register(MARKUP, pl.DataFrame({MARKUP: [MARKUP] * 4}))
    sql = f'SELECT sum("{MARKUP}"::INTEGER) FROM "{MARKUP}"'
    with pytest.raises(sqlmr.DataError):
        local.sql(f"SET split_rows = 2; {sql}")
    local.sql("SELECT count(*) AS later FROM range(4)")
    page.goto(urljoin(local.dashboard_url, "sql"))
    expect(page.locator("#text")).to_contain_text("later")
    page.locator('.query[data-state="failed"]', has_text=MARKUP).click()
    expect(page.locator("#text")).to_have_text(sql)
    expect(page.locator("#error")).to_contain_text(f"Cannot convert '{MARKUP}' to INTEGER")
    expect(page.locator(".work", has_text=MARKUP)).to_be_visible()
    assert page.locator("img").count() == 1  # Dask's logo


def test_an_adaptive_query_ends_with_the_stages_that_ran(local):
    local.sql("RESET split_rows; RESET reducers; RESET shuffle")
    local.sql("SELECT i % 7 AS adapted, count(*) FROM range(16000000) t(i) GROUP BY 1").fetchall()
    query = ended(local, "adapted")
    done = {stage["id"]: stage["done"] for stage in query["measured"]}
    assert done == {stage["id"]: stage["tasks"] for stage in query["stages"]} == dict(query["started_tasks"])
    assert (query["state"], query["is_partial"], query["measured"][-1]["rows"]) == ("finished", False, 7)


def test_a_query_that_runs_in_the_client_is_listed(local):
    assert local.dashboard_url
    local.sql("RESET split_rows; RESET reducers; SELECT 1 AS tiny")
    query = ended(local, "tiny")
    assert (query["name"], query["state"], query["measured"][0]["rows"]) == ("", "finished", 1)


def test_a_query_is_one_span_with_all_its_tasks(local):
    local.sql("SET split_rows = 2; SET reducers = 2; SELECT i % 2 AS spanned FROM range(4) t(i) GROUP BY 1")
    name = ended(local, "spanned")["name"]
    [span] = local._session.engine.cluster.executor().client.cluster.scheduler.extensions["spans"].find_by_tags(name)
    assert {group.prefix.name for group in span.groups} == {f"{name}_s1_map", f"{name}_s1_shuffle", f"{name}_s2_reduce"}


def test_a_local_dashboard_needs_its_key_and_a_loopback_name(local):
    url = local.dashboard_url
    for path in ("status", "sql", "sql/queries.json", "info/main/workers.html"):
        assert status(urljoin(url, path)) == status(urljoin(url, path), Host="localhost:8787") == 200
        assert status(urljoin(url, path), Host="example.invalid") == 403
        assert status(urljoin(url, f"/{path}")) == status(urljoin(url, f"/{'0' * 32}/{path}")) == 403
    assert status(urljoin(url, "/")) == status(urljoin(url, "/sitemap.json")) == 403


def test_credentials_never_reach_the_scheduler(local):
    with pytest.raises(sqlmr.DataError, match="hunter2"):
        local.sql("SET split_rows = 2; SELECT ('s3://me:hunter2@b/' || i)::INTEGER AS hidden FROM range(4) t(i)")
    told = json.dumps(ended(local, "hidden"))
    assert "hunter2" not in told and told.count("s3://***@b/") == 3  # text, operator and error


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:a/b+c@bucket/t.parquet", "s3://***@bucket/t.parquet"),
        ("https://me:p@ss?''w@host/t", "https://***@host/t"),
        ("https://me:pw@host/t?sig=a@b&x=1", "https://***@host/t?***"),
        ("https://me:p?a=b@host/t", "https://***"),
        ("s3://bucket/part-?.parquet", "s3://bucket/part-?.parquet"),
    ],
)
def test_what_is_hidden_of_a_url(url, shown):
    assert without_credentials(f"FROM '{url}' WHERE a = 'b@c'") == f"FROM '{shown}' WHERE a = 'b@c'"


def test_the_query_of_a_client_that_dies_is_not_left_running(remote):
    sql = "SELECT max(xor(a, b)) AS orphaned FROM range(3000000) t(a), range(3000000) u(b)"
    with running(
        program("sqlmr"), "--scheduler", remote._session.engine.cluster.executor().client.scheduler.address, "-c", sql
    ):
        wait_for(lambda: any("orphaned" in query["text"] for query in ask(remote)["queries"]))
    assert ended(remote, "orphaned")["error"] == "Its client has disconnected."
