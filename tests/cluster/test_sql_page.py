"""The SQL page in Chromium: on the embedded cluster, and on a `dask scheduler` where a second client watches."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urljoin, urlsplit

import polars as pl
import pytest
from clusters import Gate, meanwhile, wait_for
from dashboards import ask, ended, figure, read, status
from playwright.sync_api import expect
from processes import dask_cluster

import sqlmr
from sqlmr.runtime.dashboard.board import CLIENT_HISTORY
from sqlmr.runtime.sources import formats

ENDLESS = "SELECT max(xor(a, b)) AS endless FROM range(3000000) t(a), range(3000000) u(b)"
SIZES = [{"width": 1280, "height": 800}, {"width": 420, "height": 800}]


@pytest.fixture(scope="module", params=["embedded", "scheduler"])
def address(request, tmp_path_factory):
    """That of the scheduler, if there is one. It serves its pages under a prefix, which is the harder case."""
    if request.param == "embedded":
        yield None
        return
    with dask_cluster(tmp_path_factory.mktemp("dask"), 1, "--dashboard", "--dashboard-prefix", "team") as cluster:
        yield cluster[0].scheduler.address


@pytest.fixture(scope="module")
def watcher(address):
    """The connection whose page is opened."""
    with sqlmr.connect(scheduler=address) as connection:
        assert connection.dashboard_url
        yield connection


@pytest.fixture
def con(address, watcher):
    """The connection that runs the statements."""
    with sqlmr.connect(scheduler=address) if address else watcher.session() as connection:
        assert connection.dashboard_url
        yield connection


@pytest.fixture
def look_at(page, watcher):
    """Opens the one statement that has some words, once it has ended."""

    def open_it(words):
        statement = ended(watcher, words)
        page.goto(f"{watcher.dashboard_url}#{statement['id']}")
        page.get_by_role("searchbox").fill(words)
        expect(page.locator(".entry")).to_have_count(1)
        expect(page.locator("#summary h1")).to_have_text(f"#{statement['number']}")
        return statement

    return open_it


def state(page):
    return page.locator("#summary .state")


def test_a_statement_that_fails_after_its_last_stage_has_failed(con, page, look_at, tmp_path):
    with pytest.raises(sqlmr.LimitError):
        con.sql(f"COPY (SELECT range AS sheeted FROM range(1500000)) TO '{tmp_path}/big.xlsx'")
    look_at("sheeted")
    expect(state(page)).to_have_text("failed")
    expect(page.locator("#error")).to_contain_text("An Excel sheet holds")
    expect(figure(page, "rows")).to_have_text("\N{EN DASH}")
    expect(page.locator(".stage").last).to_have_attribute("data-state", "finished")


def test_syntax_and_binding_errors_are_listed(con, page, look_at):
    for sql, words in [("SELECT 1 FORM misspelt", "Syntax error"), ("SELECT unbound", 'no column "unbound"')]:
        with pytest.raises(sqlmr.ProgrammingError):
            con.sql(sql)
        look_at(sql.split()[-1])
        expect(page.locator("#text")).to_have_text(sql)
        expect(page.locator("#error")).to_contain_text(words)
        expect(page.locator("#planless")).to_have_text("It ended before any query ran.")
        expect(page.locator(".stage:visible")).to_have_count(0)


def test_the_time_to_type_a_csv_file_is_counted(con, watcher, page, look_at, tmp_path, monkeypatch):
    pl.select(surveyed=pl.int_range(100)).write_csv(file := tmp_path / "slow.csv")
    typed, may_go_on = formats.typed, []
    monkeypatch.setattr(formats, "typed", lambda *arguments: wait_for(lambda: may_go_on) and typed(*arguments))
    page.goto(watcher.dashboard_url)
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(con.sql, f"SELECT sum(surveyed) FROM '{file}'")
        expect(page.locator("#progress")).to_contain_text("column types of slow.csv")
        time.sleep(held := 0.5)
        may_go_on.append(True)
    assert query.result().fetchall() == [(4950,)]
    statement = look_at("sum(surveyed)")
    activities = dict(statement["activities"])
    assert activities["finding the files and column types of slow.csv"] >= held
    assert sum(activities.values()) == pytest.approx(statement["seconds"])
    expect(page.locator(".verdict")).to_contain_text("went to finding the files and column types of slow.csv")


def test_a_statement_of_several_queries_is_one_entry(con, watcher, page, look_at):
    con.sql("CREATE TABLE stock (k INTEGER PRIMARY KEY, v INTEGER); INSERT INTO stock SELECT i, 0 FROM range(90) t(i)")
    merge = "MERGE INTO stock USING range(85, 95) ON k = range WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT"
    for sql, rows in [
        ("UPDATE stock SET v = 1 WHERE k < 7", "7"),
        ("DELETE FROM stock WHERE k < 3", "3"),
        (f"{merge} VALUES (range, 2)", "10"),
    ]:
        con.sql(sql)
        statement = look_at(" ".join(sql.split()[:3]))
        expect(figure(page, "rows affected")).to_have_text(rows)
        expect(page.locator("#queries a")).to_have_count(len(statement["queries"]))
    page.locator("#queries a", has_text="checking keys").click()
    expect(page.locator('#queries [aria-current="true"]')).to_contain_text("checking keys")

    con.sql("EXPLAIN ANALYZE SELECT v AS analyzed FROM stock")
    assert len(look_at("analyzed")["queries"]) == 1
    expect(figure(page, "rows")).to_have_text("\N{EN DASH}")
    expect(figure(page.locator(".stage"), "rows out")).to_have_text("87")


def test_a_commit_that_checks_keys_is_one_entry(address, watcher, page, tmp_path):
    with sqlmr.connect(tmp_path, scheduler=address) as first, first.session() as second:
        page.goto((watcher if address else first).dashboard_url)
        first.sql("CREATE TABLE raced (k INTEGER PRIMARY KEY); BEGIN; INSERT INTO raced VALUES (1)")
        second.sql("INSERT INTO raced VALUES (1)")
        with pytest.raises(sqlmr.DatabaseError):
            first.commit()
        expect(page.locator("#text")).to_have_text("COMMIT")
        expect(state(page)).to_have_text("failed")
        expect(page.locator(".stage").first).to_be_visible()
        expect(page.locator(".entry").nth(1)).to_contain_text("INSERT INTO raced")


def test_an_address_shows_its_statement_or_says_that_it_is_gone(con, watcher, page, look_at):
    con.sql("SELECT 1 AS forgotten")
    first = look_at("forgotten")
    con.sql("SELECT 1 AS newer")
    assert ended(watcher, "newer")["number"] > first["number"]
    page.reload()
    expect(page.locator("#text")).to_contain_text("forgotten")
    con.sql("SET reducers = 2;" * CLIENT_HISTORY)
    expect(page.locator("#empty")).to_contain_text("is gone")
    expect(page.locator("main")).to_be_hidden()
    page.get_by_role("link", name="Follow the newest").click()
    expect(page.locator("#text")).to_have_text("SET reducers = 2")


def test_no_number_is_used_twice(con, watcher, address, page):
    con.sql("SET split_rows = 1;" + "SELECT range AS numbered FROM range(2);" * 52)
    watcher.sql("SELECT 1 AS numbered")
    wait_for(lambda: len(ask(watcher, search="numbered finished")["statements"]) == 53)
    page.goto(watcher.dashboard_url)
    page.get_by_role("searchbox").fill("NUMBERED")
    expect(page.locator(".entry")).to_have_count(53)
    assert len(set(page.locator(".entry b").all_text_contents())) == 53
    owners = page.locator(".entry .owner").all_text_contents()
    assert (owners[0], owners[1].partition(" ")[0]) == (("yours", "client") if address else ("", ""))
    page.get_by_role("searchbox").fill("numbered nowhere")
    expect(page.locator("#empty")).to_have_text("No statement has those words.")


def test_a_hot_key_is_shown_and_a_small_stage_is_not(con, page, look_at):
    def slow(values):
        time.sleep(len(values) / 600_000)
        return values

    con.create_function("slow", slow, [int], int, batch=True)
    con.register("visits", pl.select(i=pl.int_range(400_000)).with_columns(k=pl.col("i") * (pl.col("i") % 10 == 0)))
    con.sql("SET split_rows = 100000; SET reducers = 4")
    con.sql("SELECT sum(slow(n)) AS hot FROM (SELECT row_number() OVER (PARTITION BY k ORDER BY i) AS n FROM visits)")
    look_at("AS hot")
    expect(figure(slowest := page.locator(".stage.slowest"), "input skew")).to_have_text(re.compile(r"^3\.[67]\d$"))
    expect(slowest.locator(".figure.alert")).to_have_count(1)
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"9[23]% of the input: probably one value of k is"))
    slowest.click()
    expect(page.locator("#details tr", has_text="rows in").locator("td").last).to_have_text(re.compile(r"^3[67]\dk$"))
    expect(page.locator("#details tr", has_text="time").locator("td")).to_have_count(5)

    con.sql("SET split_rows = 10; SELECT rank() OVER (PARTITION BY i = 0 ORDER BY i) AS harmless FROM range(35) t(i)")
    look_at("harmless")
    assert max(map(float, figure(page, "input skew").all_text_contents())) > 3
    expect(page.locator("#graph .figure.alert")).to_have_count(0)


def test_progress_never_falls_back_and_has_the_time_left(con, watcher, page):
    """The plan adapts, so its later stages are not settled at first; and the statement runs several queries."""

    def paced(values):
        time.sleep(len(values) / 400_000)
        return values

    con.create_function("paced", paced, [int], int, batch=True)
    con.sql("CREATE TABLE totals AS SELECT i AS k, 0 AS n FROM range(9) t(i); SET split_rows = 50000; SET reducers = 4")
    page.goto(watcher.dashboard_url)
    page.get_by_role("searchbox").fill("paced")
    expect(page.locator("#empty")).to_be_visible()
    page.evaluate("""() => {
        const progress = document.getElementById("progress");
        window.seen = [];
        const note = () => progress.hidden || seen.push(progress.textContent);
        new MutationObserver(note).observe(progress, {childList: true});
    }""")
    update = """
        UPDATE totals SET n = c FROM (
            SELECT paced(j) % 9 AS g, count(*) AS c
            FROM (SELECT DISTINCT paced(i) AS j FROM range(500000) t(i)) GROUP BY 1
        ) WHERE k = g
    """
    with ThreadPoolExecutor(1) as pool:  # the page's requests pass through this thread
        updated = pool.submit(con.sql, update)
        expect(page.locator("#text")).to_contain_text("paced")
        expect(state(page)).to_have_text("finished")
    assert updated.result().row_count == 9
    seen = page.evaluate("seen")
    percents = [int(words.partition("%")[0]) for words in seen]
    assert percents == sorted(percents) and len(set(percents)) > 2 and percents[-1] < 100
    assert any(re.search(r"about \d+ s left", words) for words in seen)


def is_within(inner, outer):
    return all(
        outer[at] - 1 <= inner[at] and inner[at] + inner[extent] <= outer[at] + outer[extent] + 1
        for at, extent in (("x", "width"), ("y", "height"))
    )


def test_a_large_plan_fits_and_zooms_and_its_stages_open(con, page, look_at):
    condition = " AND ".join(f"i % {n} <> 5" for n in range(101, 141)) + " AND i <> 987654"
    sides = [f"(SELECT DISTINCT i % {20 + n} AS k FROM range(40) t(i) WHERE {condition})" for n in range(14)]
    con.sql("SET split_rows = 20; SET reducers = 2; SET broadcast_bytes = 0")
    con.sql(f"SELECT count(*) AS sprawling FROM {sides[0]}" + "".join(f" FULL JOIN {s} USING (k)" for s in sides[1:]))
    look_at("sprawling")
    stages, details = page.locator(".stage"), page.locator("#details")
    assert stages.count() >= 28

    def all_fit():
        pane = page.locator("#scroller").bounding_box()
        boxes = stages.evaluate_all("cards => cards.map(card => card.getBoundingClientRect().toJSON())")
        return all(is_within(box, pane) for box in boxes)

    for size in reversed(SIZES):
        page.set_viewport_size(size)
        wait_for(all_fit)
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    for _ in range(10):
        page.get_by_role("button", name="Zoom in").click()
    assert not all_fit()
    expect(page.locator(".operators").first).to_be_visible()
    page.keyboard.press("0")
    assert all_fit()

    page.locator('[data-stage="1"]').click()
    expect(details).to_contain_text("Stage 1")
    expect(details.locator(".lines")).to_contain_text("987654")
    assert details.locator(".lines").evaluate("lines => lines.scrollWidth <= lines.clientWidth")
    page.keyboard.press("ArrowDown")
    expect(details).to_contain_text("Stage 2")
    page.keyboard.press("Escape")
    expect(details).to_be_hidden()
    page.keyboard.press("Enter")
    expect(details).to_contain_text("Stage 2")
    page.reload()
    expect(details).to_contain_text("Stage 2")


def test_a_long_statement_is_shown_whole_and_unaltered(con, page, look_at):
    sql = (
        f"SELECT 'a\tb' LIKE 'http://%@%' -- {'long ' * 6000}\n  AND '<b>😀</b>' <> 'https://x.org/?q=1' AS at_the_end"
    )
    con.sql(sql)
    look_at("at_the_end")
    assert page.locator("#text").text_content() == sql
    page.get_by_role("button", name="Full width").click()
    assert page.locator("#text").bounding_box()["width"] > 900


def test_after_close_nothing_is_running_and_the_notice_is_in_view(address, watcher, page):
    page.set_viewport_size(SIZES[1])
    with ThreadPoolExecutor(2) as pool, sqlmr.connect(scheduler=address) as connection:
        page.goto(connection.dashboard_url)
        query = pool.submit(connection.sql, ENDLESS)
        expect(page.locator("#text")).to_contain_text("endless")
        expect(page.locator('.stage[data-state="running"]').first).to_be_visible()
        pool.submit(connection.close)  # the page's requests pass through this thread
        expect(page.locator("#offline")).to_contain_text("has closed")
    assert isinstance(query.exception(), sqlmr.Error)
    expect(state(page)).to_have_text("cancelled")
    expect(page.locator('[data-state="running"]')).to_have_count(0)
    page.locator("#text").scroll_into_view_if_needed()
    expect(page.locator("#offline")).to_be_in_viewport(ratio=1)
    if address:
        assert ended(watcher, "endless")["state"] == "cancelled"


def test_while_the_scheduler_is_out_of_reach_the_state_is_unknown(con, watcher, page):
    page.goto(watcher.dashboard_url)
    with meanwhile(con, ENDLESS):
        expect(state(page)).to_have_text("running")
        page.context.set_offline(True)
        expect(state(page)).to_have_text("unknown")
        expect(page.locator('[data-state="running"]')).to_have_count(0)
        page.context.set_offline(False)
        expect(state(page)).to_have_text("running")
        expect(page.locator("#offline")).to_be_hidden()


def test_every_page_of_the_menu_works_during_a_shuffle(con, watcher, address, page, tmp_path):
    refused, url = [], watcher.dashboard_url
    page.on("response", lambda response: response.status >= 400 and refused.append(response.url))
    gate = Gate(con, tmp_path, "gate", is_open=False)
    con.sql("SET split_rows = 10; SET reducers = 3")
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        stack.callback(gate.open)
        query = pool.submit(
            con.sql, "SELECT sum(gate(n)) FROM (SELECT count(*) AS n FROM range(40) GROUP BY range % 7)"
        )
        wait_for(gate.rows)
        page.goto(url)
        for link in page.locator("nav a").evaluate_all("links => links.map(link => link.href)"):
            page.goto(link)
            if urlsplit(link).path.rpartition("/")[2] not in ("sql", "info"):
                page.wait_for_function("() => window.Bokeh?.documents[0]?.is_idle")
        page.get_by_role("link", name="Logs", exact=True).click()
        page.wait_for_load_state()
        if not address:  # then Dask's own menu is ours too
            pages = re.findall(r'<a href="([\w-]+)"', read(urljoin(url, "status")))
            assert "sql" in pages
            refused += [each for each in pages if status(urljoin(url, each)) != 200]
    assert query.result().fetchall() == [(40,)]
    assert refused == []
