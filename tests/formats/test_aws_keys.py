"""Keys, regions and endpoints are found as the AWS command line finds them."""

import json
import re
import sys

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from s3 import serving

import sqlmr
from sqlmr.runtime.sources import aws


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("s3"), any_keys=True) as proxy:
        yield proxy


def signers(s3):
    """The key, region and token of each request since the last call."""
    signed = [(re.search(r"=(\w+)/\d+/([\w-]+)", r.headers.get("Authorization", "")), r) for r in s3.requests]
    s3.reset()
    return {found and (*found.groups(), request.headers["x-amz-security-token"]) for found, request in signed}


@pytest.fixture
def sign_in(s3, con, tmp_path, monkeypatch):
    """Reads with all three clients, and says who signed. The endpoint stays the proxy's in every case."""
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
        assert con.sql(f"SELECT sum(i) FROM '{root}/delta'").fetchall() == [(499_500,)]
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
