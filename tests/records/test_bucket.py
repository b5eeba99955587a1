"""The record store in a bucket, on a real S3 server."""

import gzip
import json
import os
import sys
import threading
from contextlib import suppress
from itertools import count

import pytest
from benchmarks.s3_server import KEY_ID

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.admission import Admission
from frontierbolt.records import bucket as bucket_module
from frontierbolt.records import bucket_lock
from frontierbolt.records.archive import read_responses
from frontierbolt.records.bucket_client import BucketClient
from frontierbolt.records.compaction import compact
from frontierbolt.records.folder import open_folder
from frontierbolt.records.following import RecordFollower
from frontierbolt.records.places import check_place, copy_records, open_store
from frontierbolt.records.reading import latest_records
from frontierbolt.records.store import BucketError
from frontierbolt.settings.parser import ParserSettings
from support.commands import record, run
from support.crawls import until
from support.parsing import SITE, read, store
from support.servers import Site, reply
from support.sites import serve
from support.stored import all_records


def write(place, *paths):
    """Store a visit to each path as one task would, with a sync after each."""
    sinks = open_folder(ParserSettings(pages_dir=str(place), warc=True), "1")
    head = {"protocol._response.headers_": ["HTTP/1.1 200 OK\r\nContent-Type: text/html"]}
    for path in paths:
        assert store([read(f"<title>{path}", f"{SITE}/{path}", metadata=head)], sinks) is None
    for sink in sinks:
        sink.close()


def titles(place):
    return sorted(each["title"] for each in latest_records(place))


def archived(place):
    return sorted(each.url[-1] for each in read_responses(open_store(place), pytest.fail))


def test_each_sync_is_one_gzipped_object_that_readers_find(bucket, tmp_path):
    follower = RecordFollower(bucket.url, tmp_path / "reader.json")
    write(bucket.url, *"abc")
    objects = [bucket.folder / name for name in bucket.names("*.jsonl.gz")]
    assert [json.loads(gzip.decompress(each.read_bytes()))["title"] for each in objects] == [*"abc"]
    assert titles(bucket.url) == archived(bucket.url) == [*"abc"]
    assert [each["title"] for each in follower.read()] == [*"abc"]
    open_store(bucket.url).delete([objects[0].name])
    write(bucket.url, "d")
    assert titles(bucket.url) == [*"bcd"]
    assert [each["title"] for each in follower.read()] == ["d"]


def test_objects_that_a_user_put_there_are_read_and_damage_is_named(bucket, caplog):
    write(f"{bucket.url}2", "x")  # another crawl, whose name begins alike
    client = BucketClient(bucket.url)
    for name, title in ("old 100% é/a+b.jsonl", "a"), (".hidden/b.jsonl", "b"):
        client.put(name, json.dumps(record(f"{SITE}/{title}", title=title)).encode() + b"\n")
    client.put("broken.jsonl.gz", b"not gzip")
    assert titles(bucket.url) == ["a"]
    assert f"{bucket.url}/broken.jsonl.gz is damaged" in caplog.text


class KilledError(Exception):
    pass


@pytest.mark.parametrize("survived", range(7))
def test_compact_merges_records_and_archives_wherever_it_is_killed(bucket, monkeypatch, survived):
    write(bucket.url, *"ab")
    steps, put, delete = count(), BucketClient.put, BucketClient.delete

    def step(name):
        if not name.startswith(".locks") and next(steps) >= survived:
            raise KilledError

    with monkeypatch.context() as patch, suppress(KilledError):
        patch.setattr(BucketClient, "put", lambda c, name, data: step(name) or put(c, name, data))
        patch.setattr(
            BucketClient, "delete", lambda c, names: [step(n) or delete(c, [n]) for n in names]
        )
        compact(bucket.url, 1)
    assert titles(bucket.url) == sorted(set(archived(bucket.url))) == [*"ab"]
    compact(bucket.url, 1)
    assert len(bucket.names()) == 2 and len(list(all_records(bucket.url))) == 2
    assert titles(bucket.url) == archived(bucket.url) == [*"ab"]


def test_a_long_listing_that_misses_a_merged_file_is_repeated(bucket, monkeypatch):
    write(bucket.url, *"abc")
    before = BucketClient(bucket.url).objects()
    compact(bucket.url, 1)
    after = BucketClient(bucket.url).objects()
    torn = [file for file in before if "-00000001.jsonl" in file.name or "warc" in file.name]
    listings = iter([before, torn, after, after])
    monkeypatch.setattr(BucketClient, "objects", lambda client: next(listings))
    monkeypatch.setattr(bucket_module, "_PAGE_OF_LISTING", 1)
    assert titles(bucket.url) == [*"abc"]


def test_one_machine_at_a_time_rewrites_a_bucket(bucket, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(bucket_lock, "_RENEWALS", 600)
    here, there = open_store(bucket.url), open_store(bucket.url)
    there.cache, entered = tmp_path / "elsewhere", threading.Event()

    def rewrite():
        with there.rewriting():
            entered.set()

    with here.rewriting():
        (other := threading.Thread(target=rewrite)).start()
        until(lambda: "Waiting for another command" in caplog.text, "the other to wait", 30)
        assert not entered.wait(0.3)
    other.join()
    assert entered.is_set()


@pytest.mark.slow
def test_a_stale_claim_is_ignored_and_its_holder_deletes_nothing(bucket, tmp_path, monkeypatch):
    write(bucket.url, "a")
    monkeypatch.setattr(bucket_lock, "_FRESH_SECONDS", 0.01)
    monkeypatch.setattr(bucket_lock, "_RENEWALS", 1e-4)  # as if the holder's machine slept
    here, there = open_store(bucket.url), open_store(bucket.url)
    there.cache = tmp_path / "elsewhere"
    with here.rewriting():
        with there.rewriting():
            pass
        with pytest.raises(BucketError, match="lost the lock"):
            here.delete(bucket.names())
    assert titles(bucket.url) == ["a"]


def test_a_folder_is_copied_to_a_bucket_and_back_however_often(bucket, tmp_path):
    write(tmp_path / "first", *"ab")
    for _ in range(2):
        assert copy_records(str(tmp_path / "first"), bucket.url) == 2
        assert copy_records(bucket.url, str(tmp_path / "second")) == 2
    assert bucket.names() == bucket.names("*")
    for place in bucket.url, tmp_path / "second":
        assert list(all_records(place)) == list(all_records(tmp_path / "first"))
        assert archived(place) == [*"ab"]


def test_a_refusal_names_the_bucket_and_no_credentials(bucket, tmp_path, monkeypatch):
    with pytest.raises(BucketError, match=r"cannot list s3://absent/x: .*NoSuchBucket"):
        titles("s3://absent/x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    error = run("crawl", "--demo", "--pages", bucket.url, cwd=tmp_path, code=1).stderr
    assert f"cannot write to {bucket.url}" in error and "SignatureDoesNotMatch" in error
    assert "a-wrong-secret" not in error and not list(tmp_path.iterdir())


def test_an_answer_that_repeats_the_request_is_not_shown(bucket, monkeypatch):
    body = f"denied {KEY_ID} <Error><Code>Expired</Code><Request>token:abc</Request></Error>"
    with Site({"/b/name": reply(403, body.encode())}) as site:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", site.url.rstrip("/"))
        with pytest.raises(BucketError, match="Expired") as caught:
            open_store("s3://b").open_bytes("name")
    assert KEY_ID not in str(caught.value) and "abc" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_the_other_schemes_go_to_the_endpoint_in_the_environment(monkeypatch, scheme):
    for name in [name for name in os.environ if name.startswith(("AZURE_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    with serve(lambda path, headers: (403, {}, "")) as site:
        account = dict.fromkeys(["private_key", "private_key_id", "client_email"], "")
        account |= {"gcs_base_url": site.url, "disable_oauth": True}
        monkeypatch.setenv("GOOGLE_SERVICE_ACCOUNT_KEY", json.dumps(account))
        monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "account")
        monkeypatch.setenv("AZURE_STORAGE_SAS_KEY", "sv=1&sig=signature")
        monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", site.url)
        with pytest.raises(BucketError, match=f"cannot read from {scheme}://b/c: .*403") as caught:
            open_store(f"{scheme}://b/c").open_bytes("name")
    assert len(site.requests) == 1 and "signature" not in str(caught.value)


@pytest.mark.parametrize(
    "place",
    ["hdfs://a/b", "file:///tmp/a", "S3://a/b", "s3:/a/b", "s3://", "s3://a/../b", "s3://k:pw@a/b"],
)
def test_a_url_that_is_no_bucket_is_refused(place):
    with pytest.raises(SettingsError, match="s3://, gs:// or az://") as caught:
        check_place(place)
    assert "pw" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch, scheme):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(SettingsError, match=r'pip install ".\[cloud\]"'):
        open_store(f"{scheme}://a/b")


def test_a_host_limit_with_a_bucket_is_refused_outside_a_crawl_folder():
    conf = {"frontierbolt.pages.dir": "s3://a/b", "frontierbolt.max.pages.per.host": 5}
    with pytest.raises(SettingsError, match=r"frontierbolt\.max\.pages\.per\.host"):
        Admission.from_files(conf)
