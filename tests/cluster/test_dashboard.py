"""The dashboard's pages: who can see them, what reaches them, and what they leave on a scheduler."""

import contextlib
import json
import re
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urljoin, urlsplit

import distributed
import polars as pl
import pytest
from clusters import Gate, client_of, meanwhile, wait_for
from dashboards import ask, ended, figure, read, status
from playwright.sync_api import expect
from processes import LOOPBACK, dask_cluster, free_ports, program, running

import sqlmr
from sqlmr.runtime.dashboard.membership import Membership
from sqlmr.runtime.dashboard.redaction import statement_without_credentials

MARKUP = "<img src=x onerror=alert(1)>"
SPREAD = "SET split_rows = 100000; SET reducers = 2; SET shuffle = 'disk'"
# The scan ends at once, and the stage after it goes on until it is interrupted.
STUCK = f"""{SPREAD};
SELECT max(xor(a, b)) FROM (SELECT DISTINCT k FROM customer) t(a), (SELECT unnest(range(100000))) u(b), range(9) v
"""
ORPHANED = "SELECT max(xor(a, b)) AS orphaned FROM range(3000000) t(a), range(3000000) u(b)"
PLOTTED = "JSON.stringify(window.Bokeh?.documents[0]?.to_json())"
PLOTS = ("individual-exceptions", "tasks", "graph", "profile")


@pytest.fixture(scope="module")
def local():
    with sqlmr.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def processes():
    with sqlmr.connect(workers=2) as connection:
        yield connection


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with dask_cluster(folder, 1, "--dashboard") as (client, _, _), sqlmr.connect(scheduler=client) as connection:
        yield connection


@pytest.mark.parametrize("deployment", ["local", "remote"])
def test_both_pages_follow_a_running_query(deployment, page, request):
    connection = request.getfixturevalue(deployment)
    connection.register("customer", pl.select(k=pl.int_range(300_000)))
    page.goto(connection.dashboard_url)
    page.get_by_role("link", name="Status", exact=True).click()
    with meanwhile(connection, STUCK):
        page.wait_for_function(f"() => /q\\d+_s\\d+_map_scan_customer/.test({PLOTTED})", polling=500)
        page.go_back()
        expect(page.locator("#summary .state")).to_have_text("running")
        expect(page.locator("#text")).to_contain_text("SELECT DISTINCT k FROM customer")
        scan = page.locator(".stage", has_text="map · customer")
        expect(scan.locator(".tasks")).to_have_text("3/3")
        expect(figure(scan, "rows out")).to_have_text("300k")
        expect(figure(scan, "shuffled")).to_have_text("2.4 MB")
        expect(figure(scan, "spilled")).to_have_text("2.4 MB")
        expect(figure(page.locator(".stage", has_text="reduce").first, "input skew")).to_have_text(
            re.compile(r"^1(\.0\d)$")
        )
        scan.click()
        expect(page.locator("#details")).to_contain_text("shuffle by hash of k into 2 buckets on disk")
        expect(page.locator("#details")).to_contain_text(re.compile(r"q\d+_s\d+_map_scan_customer"))
        expect(page.locator('.stage[data-state="running"]').first).to_be_visible()
    expect(page.locator("#summary .state")).to_have_text("cancelled")


def test_a_failure_is_shown_and_markup_stays_text(local, page):
    local.register(MARKUP, pl.DataFrame({MARKUP: [MARKUP] * 4}))
    sql = f'SELECT sum("{MARKUP}"::INTEGER) FROM "{MARKUP}"'
    with pytest.raises(sqlmr.DataError):
        local.sql(f"SET split_rows = 2; {sql}")
    local.sql("SELECT count(*) AS later FROM range(4)")
    page.goto(local.dashboard_url)
    expect(page.locator("#text")).to_contain_text("later")
    page.locator('.entry[data-state="failed"]', has_text=MARKUP).click()
    expect(page.locator("#text")).to_have_text(sql)
    expect(page.locator("#error")).to_contain_text(f"Cannot convert '{MARKUP}' to INTEGER")
    expect(page.locator(".work", has_text=MARKUP)).to_be_visible()
    assert page.locator("img").count() == 1  # Dask's logo


def test_an_adaptive_query_ends_with_the_stages_that_ran(local):
    local.sql("RESET split_rows; RESET reducers; RESET shuffle")
    local.sql("SELECT i % 7 AS adapted, count(*) FROM range(16000000) t(i) GROUP BY 1").fetchall()
    statement = ended(local, "adapted")
    plan, [query] = statement["plans"]["1"], statement["queries"]
    assert {s["id"]: s["done"] for s in query["stages"]} == {s["id"]: s["tasks"] for s in plan["stages"]}
    assert (statement["state"], plan["is_partial"], statement["rows"]) == ("finished", False, 7)


def test_statements_start_no_cluster_and_are_listed_once_it_has_started():
    with sqlmr.connect() as connection:
        connection.sql("SELECT 1 AS early")
        with pytest.raises(sqlmr.ParseError):
            connection.sql("SELEC mistyped")
        assert not connection._session.engine.cluster.has_dashboard
        assert ended(connection, "mistyped")["state"] == "failed"
        connection.sql("SELECT 1 AS late")
        early, late = ended(connection, "early"), ended(connection, "late")
        assert (early["rows"], early["has_lost_plans"], early["queries"]) == (1, True, [])
        assert (late["rows"], late["has_lost_plans"], late["used_cluster"], len(late["queries"])) == (
            1,
            False,
            False,
            1,
        )


def test_previews_and_executemany_make_one_entry(local):
    assert local.dashboard_url
    assert local.preview("SELECT 1 AS unpreviewed", 5) is None
    assert local.preview("SELECT range AS glimpsed FROM range(1000000000)", 5)
    local.sql("CREATE TABLE many (a INTEGER)")
    local.executemany("INSERT INTO many VALUES (?)", [(1,), (2,), (3,)])
    assert ended(local, "INSERT INTO many")["rows"] == 3
    counts = [len(ask(local, search=words)["statements"]) for words in ("unpreviewed", "glimpsed", "INTO many")]
    assert counts == [0, 1, 1]


@pytest.mark.parametrize("deployment", ["local", "processes", "remote"])
def test_no_markup_or_credential_reaches_dasks_pages(deployment, page, request, tmp_path):
    """Dask shows a task only while it is held. So here the failed tasks are held, and another is kept running."""
    connection = request.getfixturevalue(deployment)
    client, value = client_of(connection), f"{MARKUP} https://me:hunter2@127.0.0.1/"
    pl.DataFrame({MARKUP: [value] * 4}).write_parquet(file := tmp_path / f"{MARKUP}.parquet", row_group_size=2)

    def refuse(text: str) -> int:
        raise ValueError(text)

    connection.create_function("refuse", refuse)
    connection.sql("SET split_rows = 2")
    with pytest.MonkeyPatch.context() as patch:
        held = []
        patch.setattr(distributed.Future, "release", lambda future: held.append(future))
        for failing in (f'"{MARKUP}"::INTEGER', f'refuse("{MARKUP}")', f"error('{value}' || \"{MARKUP}\")::INTEGER"):
            with pytest.raises(sqlmr.Error, match=re.escape(MARKUP)):
                connection.sql(f"SELECT sum({failing}) FROM '{file}'")
        gate = Gate(connection, tmp_path, "gate", is_open=False)
        with ThreadPoolExecutor(1) as pool:
            query = pool.submit(connection.sql, f"SELECT sum(gate(length(\"{MARKUP}\"))) FROM '{file}'")
            try:
                wait_for(gate.rows)
                tasks = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
                assert len({key.partition("_")[0] for key in tasks}) >= 4
                shown = all_that_dask_shows(page, connection.dashboard_url, tasks, client.nthreads())
            finally:
                gate.open()
        assert query.result().fetchall() == [(4 * len(value),)]
    for future in held:
        future.release()
    assert "map_scan_imgsrcxonerroralert1" in shown  # a task's name
    assert "in run_task" in shown  # a call stack
    assert not re.findall(r"src=x|alert\(1\)|hunter2", shown)


def all_that_dask_shows(page, url, tasks, workers):
    """The HTML of Dask's plain pages, and the data that the browser holds for its plots."""
    plain = [f"main/{name}" for name in ("workers", "exceptions", "logs")]
    plain += [f"{kind}/{quote(key, safe='')}" for kind in ("task", "call-stack") for key in tasks]
    plain += [f"{kind}/{quote(each, safe='')}" for kind in ("worker", "logs", "call-stacks") for each in workers]
    shown = [page.request.get(urljoin(url, f"info/{path}.html")).text() for path in plain]
    for plot in PLOTS:
        page.goto(urljoin(url, plot))
        page.wait_for_function("() => window.Bokeh?.documents[0]?.is_idle")
        shown.append(page.evaluate(PLOTTED))
        assert page.locator('img[src="x"]').count() == 0
    return "\n".join(shown)


def test_a_local_dashboard_needs_its_key_and_a_loopback_name(local):
    url = local.dashboard_url
    for path in ("status", "sql", "sql/statements.json", "info/main/workers.html"):
        assert status(urljoin(url, path)) == status(urljoin(url, path), Host="localhost:8787") == 200
        assert status(urljoin(url, path), Host="example.invalid") == 403
        assert status(urljoin(url, f"/{path}")) == status(urljoin(url, f"/{'0' * 32}/{path}")) == 403
    assert status(urljoin(url, "/statics/css/base.css"), Host="example.invalid") == 403
    assert status(urljoin(url, "/")) == status(urljoin(url, "/sitemap.json")) == 403
    schedulers_own = f"http://127.0.0.1:{client_of(local).scheduler_info()['services']['dashboard']}"
    assert json.loads(read(f"{schedulers_own}/sitemap.json")) == {"paths": ["/sitemap.json"]}


def test_the_sql_page_of_your_own_scheduler_needs_its_key(remote):
    url = remote.dashboard_url
    key = urlsplit(url).path.split("/")[1]
    for path in ("sql", "sql/statements.json", "sql/sql.js"):
        assert status(urljoin(url, path)) == 200
        assert status(urljoin(url, f"/{path}")) == status(urljoin(url, f"/{'0' * 32}/{path}")) == 404
    assert status(urljoin(url, "statics/images/dask-logo.svg")) == status(urljoin(url, "info")) == 200
    remote.sql("SELECT 1 AS keyed")
    assert key not in json.dumps(ended(remote, "keyed"))
    assert key not in read(urljoin(url, "/info/main/logs.html"))


def test_credentials_never_reach_the_scheduler(local):
    with pytest.raises(sqlmr.DataError, match="hunter2"):
        local.sql("SET split_rows = 2; SELECT ('s3://me:hunter2@b/' || i)::INTEGER AS hidden FROM range(4) t(i)")
    told = json.dumps(ended(local, "hidden"))
    assert "hunter2" not in told and told.count("s3://***@b/") == 3  # text, operator and error


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT 'https://{'x' * 80}:hunter2@host/' FORM t",  # the excerpt under the error begins within the URL
        f"SELECT nothing, 'https://me:hunter2{'x' * 80}@host/'",  # or ends there
        "CREATE SECRET (TYPE s3, KEY_ID 'me', SECRET 'a;hunter2')",
        "SET s3_secret_access_key = 'hunter2'",
        "SELECT 1;\nATTACH 'dbname=shop password=hunter2' AS shop",
    ],
)
def test_nor_do_those_of_a_statement_that_is_refused(local, sql):
    marker = uuid.uuid4().hex
    with pytest.raises(sqlmr.Error):
        local.sql(sql)
    local.sql(f"SELECT '{marker}'")
    ended(local, marker)
    refused = ask(local, id=ask(local)["statements"][1]["id"])["chosen"]
    assert refused["state"] == "failed" and "***" in refused["text"] and "hunter2" not in json.dumps(refused)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:a/b+c@bucket/t.parquet", "s3://***@bucket/t.parquet"),
        ("https://me:p@ss?''w@host/t", "https://***@host/t"),
        ("https://me:pw@host/t?sig=a@b&x=1", "https://***@host/t?***"),
        ("https://me:p?a=b@host/t", "https://***"),
        ("https://ghp_abc123@host/t", "https://***@host/t"),
        ("s3://key:123/abc@bucket/t", "s3://***@bucket/t"),
        ("http://me:hunter2@%", "http://***@%"),
        ("https://host/t?X-Amz-Signature=ab12&x=1", "https://host/t?***"),
        ("https://host/t?k=0123456789abcdef0123", "https://host/t?***"),
        ("https://proxy/to/https://me:pw@host/t", "https://proxy/to/https://***"),
    ],
)
def test_what_is_hidden_of_a_url(url, shown):
    assert statement_without_credentials(f"FROM '{url}' WHERE a = 'b@c'") == f"FROM '{shown}' WHERE a = 'b@c'"


@pytest.mark.parametrize(
    "text",
    [
        "s3://bucket/part-?.parquet",
        "http://%@%",
        "%://%:%@%",
        r"^https?://[^@]+@\w+",
        r"https?://[a-z]+:\w{8,}@.*",
        "https://medium.com/@someone",
        "http://localhost:8080/@someone",
        "https://shop.example/item?id=7&colour=red",
        "https://shop.example/contact?to=me@example.org",
        "https://%?token=%",
        "abfss://container@account.dfs.core.windows.net/t",
    ],
)
def test_what_holds_no_credential_is_left_alone(text):
    sql = f"UPDATE users\nSET password = 'x' WHERE url LIKE '{text}'"
    assert statement_without_credentials(sql) == sql


def scheduler_state(client):
    """All that a client could leave on a scheduler. Dask itself gives each client and worker a topic of events."""

    def state(dask_scheduler):
        from distributed.dashboard.components.scheduler import env
        from distributed.dashboard.scheduler import template_variables

        events, application = dask_scheduler.get_events(), dask_scheduler.http_application
        return {
            "plugins": sorted(dask_scheduler.plugins),
            "handlers": {name: id(each) for name, each in dask_scheduler.handlers.items()},
            "stream handlers": sorted(dask_scheduler.stream_handlers),
            "extensions": sorted(dask_scheduler.extensions),
            "metadata": repr(dask_scheduler.task_metadata),
            "routes": list(map(id, application.default_router.rules + application.wildcard_router.rules)),
            "applications": repr(application.applications),
            "attributes": sorted([*vars(dask_scheduler), *vars(application)]),
            "topics": sorted(topic for topic in events if not topic.startswith(("Client-", "tcp://"))),
            "events with SQL": "SELECT" in repr(events),
            "templates": repr((template_variables(dask_scheduler), env.filters)),
        }

    return client.run_on_scheduler(state)


def test_the_last_connection_to_close_or_die_leaves_the_scheduler_as_it_was(tmp_path):
    with dask_cluster(tmp_path, 1, "--dashboard", "--dashboard-prefix", "team") as (client, _, _):
        client.submit(int).result()  # with a client's first task, Dask starts its topic of stealing
        before = scheduler_state(client)
        with sqlmr.connect(scheduler=client) as first, sqlmr.connect(scheduler=client.scheduler.address) as second:
            first.sql(f"{SPREAD}; SELECT count(DISTINCT i) AS earlier FROM range(300000) t(i)")
            urls = first.dashboard_url, second.dashboard_url
            assert urlsplit(urls[0]).path.startswith("/team/") and status(urljoin(urls[0], "health")) == 200
            assert scheduler_state(client) != before
            first.close()
            assert [status(url) for url in urls] == [404, 200]
            assert ended(second, "earlier")["state"] == "finished"
        assert scheduler_state(client) == before
        assert status(urls[1]) == 404

        def orphan():
            return running(program("sqlmr"), "--scheduler", client.scheduler.address, "-c", ORPHANED)

        def is_listed(count):
            return sum("orphaned" in query["text"] for query in ask(watcher)["statements"]) == count

        with sqlmr.connect(scheduler=client) as watcher:
            with orphan():
                wait_for(lambda: is_listed(1))
            assert ended(watcher, "orphaned")["error"] == "Its client has disconnected."
            with orphan():
                wait_for(lambda: is_listed(2))
                watcher.close()
                assert scheduler_state(client) != before
        wait_for(lambda: scheduler_state(client) == before)


def test_a_program_that_does_not_close_still_reports_its_last_statement(remote):
    code = "import sqlmr, sys; con = sqlmr.connect(scheduler=sys.argv[1]); con.sql('SELECT 1 AS unclosed')"
    assert remote.dashboard_url
    subprocess.run([sys.executable, "-c", code, client_of(remote).scheduler.address], check=True)
    assert ended(remote, "unclosed")["state"] == "finished"


def test_a_scheduler_that_restarts_gets_the_page_again():
    port, web_port = free_ports(2)
    web = ("--dashboard", "--dashboard-address", f"127.0.0.1:{web_port}")
    scheduler = program("dask"), "scheduler", "--port", port, *LOOPBACK, *web

    def answers():
        with contextlib.suppress(OSError):
            return status(url) == 200

    with contextlib.ExitStack() as stack:
        with running(*scheduler):
            client = distributed.Client(f"tcp://127.0.0.1:{port}", set_as_default=False, timeout=60)
            connection = stack.enter_context(sqlmr.connect(scheduler=stack.enter_context(client)))
            url = connection.dashboard_url
            assert answers()
        with running(*scheduler):
            wait_for(answers)
            assert connection.dashboard_url == url
            client.close()


def test_a_query_does_not_wait_for_the_dashboard(local, monkeypatch):
    """The report is held up until the query has ended, and then fails."""
    is_reporting, has_ended = threading.Event(), threading.Event()

    def stuck(membership):
        is_reporting.set()
        has_ended.wait(60)
        raise OSError

    assert local.dashboard_url
    with monkeypatch.context() as patch:
        patch.setattr(Membership, "renew", stuck)
        assert is_reporting.wait(60)
        assert local.sql("SET split_rows = 2; SELECT sum(i) FROM range(4) t(i)").fetchall() == [(6,)]
        has_ended.set()
    local.sql("SELECT 1 AS afterwards")
    assert ended(local, "afterwards")["state"] == "finished"


def test_a_scheduler_without_a_dashboard_serves_no_page(tmp_path):
    with dask_cluster(tmp_path, 0) as (client, _, _), sqlmr.connect(scheduler=client) as connection:
        assert connection.dashboard_url == client.dashboard_link
        assert "sql" not in read(urljoin(client.dashboard_link, "/sitemap.json"))
