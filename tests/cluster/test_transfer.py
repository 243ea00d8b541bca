"""The block server gives all of what is asked for by its secret id, or the fetch fails."""

import socket
import ssl
import threading

import distributed
import polars as pl
import pytest
from clusters import client_of, wait_for
from polars.testing import assert_frame_equal
from processes import free_ports

import sqlmr
from sqlmr.runtime.shuffle.blocks import Block, all_blocks
from sqlmr.runtime.shuffle.outputs import OUTPUTS, Location, OutputRef
from sqlmr.runtime.shuffle.partitioning import cut
from sqlmr.runtime.shuffle.reader import ShuffleReader
from sqlmr.runtime.shuffle.store import STORE
from sqlmr.runtime.shuffle.transfer import BlockServer, FetchFailed, fetch

JOIN = """
SET split_rows = 100000; SET reducers = 4; SET broadcast_bytes = 0;
SELECT count(*) FROM range(400000) t(i) JOIN range(0, 400000, 2) u(j) ON i = j
"""


@pytest.fixture
def served():
    """Where an output named "key" is, whose bucket b has one block of the numbers below b."""
    is_wanted = [True]
    buckets = {bucket: [Block.of(pl.select(n=pl.int_range(bucket)))] for bucket in (1, 2, 5000)}
    OUTPUTS.add("key", buckets, "stage", lambda: is_wanted[0])
    server = BlockServer("127.0.0.1", 0, None)
    yield Location("worker", "127.0.0.1", server.port, False)
    server.close()
    is_wanted[0] = False
    OUTPUTS.sweep()


def fetched(location, output, tls=None):
    return [(bucket, block.frame().height) for _, bucket, block in fetch(location, [output], range(2, 9999), tls, bool)]


def test_only_the_right_id_gets_rows(served):
    assert fetched(served, "key") == [(2, 2), (5000, 5000)]
    with pytest.raises(FetchFailed, match="no longer has them"):
        fetched(served, "guess")
    with socket.create_connection((served.host, served.port)) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert stranger.recv(100) == b""


@pytest.mark.parametrize("length", [0, 9, 20, 60, 1000])
def test_a_response_that_is_cut_short_is_no_answer(length, served):
    def relay():
        with listener.accept()[0] as reader, socket.create_connection((served.host, served.port)) as server:
            server.sendall(reader.recv(1000))
            reader.sendall(server.makefile("rb").read(length))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay).start()
        with pytest.raises(FetchFailed, match="closed early"):
            fetched(served._replace(port=listener.getsockname()[1]), "key")


def test_a_reader_spills_what_is_past_its_memory(served, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.shuffle.reader.OUTPUTS", {})
    reader = ShuffleReader(100, lambda block: STORE.spill(block, None, "test"), None, bool)
    blocks = all_blocks(reader.read([OutputRef("key", served)], range(9999)))
    assert [(block.frame().height, block.is_spilled) for block in blocks] == [(1, False), (2, False), (5000, True)]


def test_a_tls_cluster_serves_blocks_only_to_holders_of_its_certificate(monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
    options = {"protocol": "tls://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(
            n_workers=2, security=(security := distributed.Security.temporary()), **options
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
        sqlmr.connect(scheduler=client) as con,
    ):
        result = con.sql(JOIN)
        output = result._answer.rows._partitions.snapshot()[0].output
        assert output.location.uses_tls and result.fetchall() == [(200_000,)]
        own = security.get_connection_args("worker")["ssl_context"]
        assert len(list(fetch(output.location, [output.id], range(1), own, bool))) == 1
        anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
        for location, tls in ((output.location, anonymous), (output.location._replace(uses_tls=False), None)):
            with pytest.raises(FetchFailed):
                fetched(location, output.id, tls)


def test_block_ports_can_be_chosen_and_close_when_idle(monkeypatch):
    def listens(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    [port] = free_ports(1)
    monkeypatch.setenv("DASK_SQLMR__BLOCK_PORTS", str(port))
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
    with sqlmr.connect(workers=1) as con:
        result = con.sql(JOIN)
        assert listens(port) and result.fetchall() == [(200_000,)]
        del result
        wait_for(lambda: not listens(port))


def test_workers_that_cannot_reach_each_other():
    def behind_a_firewall():
        from sqlmr.runtime.shuffle import transfer

        def refuse(*arguments):
            raise ConnectionRefusedError("refused")

        transfer._connect = refuse

    with sqlmr.connect(workers=2) as con:
        client_of(con).run(behind_a_firewall)
        with pytest.raises(sqlmr.ClusterError, match=r"Cannot fetch shuffled rows .* sqlmr\.block-ports"):
            con.sql(JOIN.replace("100000", "25000"))


def test_a_block_is_encoded_without_the_other_blocks_strings():
    number = pl.col("i")
    text = number.cast(pl.String) + " is a text too long to lie in its view"
    rows = pl.select(i=pl.int_range(5000)).with_columns(
        wide=number.cast(pl.Int128),
        none=None,
        texts=pl.concat_list(text, text),
        pair=pl.when(number % 3 > 0).then(pl.struct(a=text, b=text.cast(pl.Binary), c=number.cast(pl.Decimal(38, 2)))),
    )
    buckets = cut(rows, number % 50)
    assert sorted(buckets) == list(range(50))
    block = Block.of(buckets[7])
    data = block.encoded()
    assert len(data) < 2 * block.size
    assert_frame_equal(Block(data, block.rows, block.size).frame(), rows.filter(number % 50 == 7))
