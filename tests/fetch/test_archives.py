"""What the fetcher gives to a WARC file."""

import subprocess
import sys
import time
from datetime import datetime

from warcio import ArchiveIterator

from frontierbolt.bolts import Page
from frontierbolt.records.warc import WarcSink
from support.servers import Fetching, Site, reply
from support.tls import ADDRESS, Authority, running_nginx

WARC = {"frontierbolt.warc": True, "http.robots.file.skip": True}


def archive(folder, url, result):
    """Return the response record's WARC headers, HTTP headers and body, once warcio accepts it."""
    sink = WarcSink(folder, "1", 10**6)
    sink.write(Page(url, result.body, result.metadata, {}))
    sink.sync()
    (path,) = folder.glob("*.warc.gz")
    subprocess.run([sys.executable, "-m", "warcio.cli", "check", path], check=True)
    with path.open("rb") as file:
        response = next(r for r in ArchiveIterator(file, verify_http=True) if r.http_headers)
        return response.rec_headers, response.http_headers, response.content_stream().read()


def test_an_http2_response(tmp_path):
    authority = Authority(tmp_path)
    chain, key = authority.issue()
    server = f"""server {{
        listen {ADDRESS} ssl http2; ssl_certificate {chain}; ssl_certificate_key {key};
        return 200 $request_uri;
    }}"""
    config = WARC | {"frontierbolt.cacert.file": str(authority.certificate)}
    with running_nginx(tmp_path, server) as address, Fetching(config) as fetcher:
        url = f"https://{address}/a?b"
        fields, head, body = archive(tmp_path, url, fetcher.get(url))
    assert (fields["WARC-Protocol"], head.get_statuscode(), body) == ("h2", "200", b"/a?b")


def test_the_date_is_the_start_of_the_fetch_and_a_cut_gives_its_reason(tmp_path):
    asked_at = []

    def answer():
        asked_at.append(time.time())
        time.sleep(0.05)
        return [b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"]

    before = time.time() - 0.002
    with Site({"/": answer}) as site, Fetching(WARC) as fetcher:
        fields, _, _ = archive(tmp_path, site.url, fetcher.get(site.url))
    assert before <= datetime.fromisoformat(fields["WARC-Date"]).timestamp() <= asked_at[0]
    assert fields["WARC-Truncated"] == "disconnect"


def test_a_304_is_a_revisit(tmp_path):
    with Site({"/": reply(304, ETag='"1"')}) as site, Fetching(WARC) as fetcher:
        fields, head, body = archive(tmp_path, site.url, fetcher.get(site.url))
    assert (fields["WARC-Type"], head.get_statuscode(), body) == ("revisit", "304", b"")
    assert fields["WARC-Profile"].endswith("/revisit/server-not-modified")
    assert "WARC-Payload-Digest" not in fields
