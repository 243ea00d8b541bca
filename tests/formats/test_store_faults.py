"""S3 as it is in use: narrow keys, profiles, throttling, dropped connections, slow copies and large files."""

import collections
import datetime as dt
import json
import re
import shutil
import sys
import time

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from s3 import CUT_ANSWER, DENIED, DROP_ANSWER, DROP_REQUEST, SLOW_DOWN, keys

import sqlmr
from sqlmr.runtime.sources import aws, stores

ROWS = "(SELECT i, i % 2 AS k FROM range(1000) t(i))"


def total(con, url):
    return con.sql(f"SELECT count(*), sum(i) FROM '{url}'").fetchall()[0]


def test_keys_for_one_folder_are_enough(s3, store, con):
    def policy(request):
        is_bulk_delete = "delete" in request.query
        return None if request.key.startswith("narrow/out/") or is_bulk_delete else DENIED

    s3.fault = policy
    for target in ("out", "out/", "out"):
        con.sql(f"COPY {ROWS} TO 's3://data/narrow/{target}' (FORMAT parquet, PARTITION_BY k, OVERWRITE)")
        assert total(con, f"s3://data/narrow/{target}") == (1000, 499_500)
    assert total(con, "s3://data/narrow/out/k=1") == (500, 250_000)
    con.sql(f"COPY {ROWS} TO 's3://data/narrow/out/one.csv'")
    assert len(keys(store, "narrow")) == 3
    for statement in (f"COPY {ROWS} TO 's3://data/narrow/other/'", "FROM 's3://data/narrow/a.csv'"):
        with pytest.raises(sqlmr.SourceError, match=r"403 Forbidden|lacked the necessary privileges"):
            con.sql(statement)


def test_keys_that_cannot_list_read_and_write_single_files(s3, con):
    s3.fault = lambda request: DENIED if request.is_listing else None
    con.sql(f"COPY {ROWS} TO 's3://data/unlisted/t.parquet'")
    assert total(con, "s3://data/unlisted/t.parquet") == (1000, 499_500)


def test_a_copy_may_take_longer_than_a_read(s3, con, monkeypatch):
    monkeypatch.setattr(stores, "_READ_TIMEOUT", dt.timedelta(seconds=1))
    monkeypatch.setenv("AWS_UNUSED", "makes a new client")
    s3.fault = lambda request: time.sleep(1.5) if "x-amz-copy-source" in request.headers else None
    con.sql(f"COPY {ROWS} TO 's3://data/slow/t.csv'")
    assert sum("x-amz-copy-source" in request.headers for request in s3.requests) == 1
    assert total(con, "s3://data/slow/t.csv") == (1000, 499_500)


@pytest.mark.parametrize("markers", [["out/"], ["out/", "out/k=0/"], ["out/k=0_$folder$"], ["out/k=0/a.b/"]])
def test_the_markers_of_empty_folders_are_no_content(markers, s3, con, tmp_path):
    for marker in markers:
        s3.client().put_object(Bucket="data", Key=f"{tmp_path.name}/{marker}")
    con.sql(f"COPY {ROWS} TO 's3://data/{tmp_path.name}/out' (PARTITION_BY k)")
    assert total(con, f"s3://data/{tmp_path.name}/out") == (1000, 499_500)


@pytest.mark.parametrize("fault", [SLOW_DOWN, DROP_REQUEST, DROP_ANSWER, CUT_ANSWER], ids=str)
def test_each_request_fails_once(fault, s3, store, con, tmp_path):
    root, tries = f"s3://data/{tmp_path.name}", collections.Counter()
    write_deltalake(f"{root}/delta", pa.table({"i": range(1000)}), storage_options={"allow_http": "true"})

    def first_time(request):
        range_end = request.headers.get("Range", "").partition("-")[2]  # a read goes on from where it broke off
        tries[kind := (request.method, request.key, range_end)] += 1
        return fault if tries[kind] == 1 else None

    s3.fault = first_time
    con.sql(f"COPY {ROWS} TO '{root}/parts' (FORMAT parquet, PARTITION_BY k); COPY {ROWS} TO '{root}/t.csv'")
    tries.clear()
    assert [total(con, f"{root}/{name}") for name in ("parts", "t.csv", "delta")] == [(1000, 499_500)] * 3
    assert not [key for key in keys(store, tmp_path.name) if "_sqlmr" in key]


@pytest.mark.parametrize("largest_copy", [10**9, 1])
def test_a_large_file_stays_within_the_limit_on_parts(largest_copy, s3, con, monkeypatch):
    monkeypatch.setattr(stores, "_SMALLEST_PART", 5 * 2**20)
    monkeypatch.setattr(stores, "_MOST_PARTS", 3)
    monkeypatch.setattr(stores, "_LARGEST_COPY", largest_copy)
    con.set("split_rows", 4000)
    con.sql("COPY (SELECT i, repeat('x', 1000) AS s FROM range(17000) t(i)) TO 's3://data/large/t.csv'")
    parts = {(r.key == "large/t.csv", int(r.query["partNumber"])) for r in s3.requests if "partNumber" in r.query}
    assert parts == {(False, 1), (False, 2)} | ({(True, 1), (True, 2), (True, 3)} if largest_copy == 1 else set())
    assert total(con, "s3://data/large/t.csv") == (17_000, sum(range(17_000)))


def test_parts_fit_the_largest_object():
    for size in (0, 10**11, 5 * 2**40):
        assert 5 * 2**20 <= stores.part_size(size) <= 5 * 2**30
        assert size <= 10_000 * stores.part_size(size)
    with pytest.raises(sqlmr.LimitError):
        stores.part_size(10**14)


def signers(s3):
    """The key, region and token of each request since the last call."""
    signed = [(re.search(r"=(\w+)/\d+/([\w-]+)", r.headers.get("Authorization", "")), r) for r in s3.requests]
    s3.reset()
    return {found and (*found.groups(), request.headers["x-amz-security-token"]) for found, request in signed}


@pytest.fixture
def sign_in(s3, con, tmp_path, monkeypatch):
    """Reads with all three clients, and says who signed. The endpoint stays the proxy's in every case."""
    if shutil.which("weed"):
        pytest.skip("SeaweedFS knows only one key")
    root = f"s3://data/{tmp_path.name}"
    write_deltalake(f"{root}/delta", pa.table({"i": range(1000)}), storage_options={"allow_http": "true"})
    for found in s3.store().list(tmp_path.name).collect():
        s3.client().put_object_acl(Bucket="data", Key=found["path"], ACL="public-read")
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))

    def read(config="", credentials="", **environment):
        (tmp_path / "config").write_text(config)
        (tmp_path / "credentials").write_text(credentials)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        s3.reset()
        assert total(con, f"{root}/delta") == (1000, 499_500)
        return signers(s3)

    return read


PROFILES = """
[default]
aws_access_key_id = DEFAULT
aws_secret_access_key = secret
[nightly]
aws_access_key_id = NIGHTLY
aws_secret_access_key = secret
aws_session_token = token
"""


def test_the_default_profile(sign_in):
    assert sign_in("[default]\nregion = eu-west-1", PROFILES) == {("DEFAULT", "eu-west-1", None)}


def test_a_named_profile(sign_in):
    config = "[profile nightly]\nregion = eu-north-1"
    assert sign_in(config, PROFILES, AWS_PROFILE="nightly") == {("NIGHTLY", "eu-north-1", "token")}


def test_a_profile_gives_the_endpoint_unless_the_environment_does(s3, tmp_path, monkeypatch):
    """No request is made."""
    (tmp_path / "config").write_text(
        f"[default]\nendpoint_url = {s3.direct}/all\n[profile own]\nendpoint_url = {s3.direct}/all\nservices = local\n"
        f"[services local]\ns3 =\n  endpoint_url = {s3.direct}/s3\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    assert aws.account().endpoint == s3.endpoint
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert aws.account().endpoint == f"{s3.direct}/all"
    monkeypatch.setenv("AWS_PROFILE", "own")
    assert aws.account().endpoint == f"{s3.direct}/s3"


def test_the_environment_comes_before_the_files(sign_in):
    keys = {"AWS_ACCESS_KEY_ID": "ENVIRONMENT", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_DEFAULT_REGION": "us-west-2"}
    assert sign_in("[default]\nregion = eu-west-1", PROFILES, **keys) == {("ENVIRONMENT", "us-west-2", None)}


def test_a_credential_process(sign_in, tmp_path):
    answer = {"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "secret", "SessionToken": "token"}
    (tmp_path / "keys.py").write_text(f"print({json.dumps(answer)!r})")
    config = f"[default]\nregion = eu-west-1\ncredential_process = {sys.executable} {tmp_path / 'keys.py'}"
    assert sign_in(config) == {("PROCESS", "eu-west-1", "token")}


def test_a_role_is_assumed(sign_in, s3):
    config = "[profile role]\nregion = eu-west-1\nsource_profile = default\nrole_arn = arn:aws:iam::123456789012:role/r"
    [(key, _, token)] = sign_in(config, PROFILES, AWS_PROFILE="role", AWS_ENDPOINT_URL_STS=s3.direct)
    assert key.startswith("ASIA") and token


def test_without_keys_requests_are_anonymous(sign_in):
    assert sign_in("[default]\nregion = eu-west-1") == {None}


def test_a_missing_profile_is_named(sign_in):
    with pytest.raises(sqlmr.SourceError, match=r"keys for S3.*absent"):
        sign_in(AWS_PROFILE="absent")
