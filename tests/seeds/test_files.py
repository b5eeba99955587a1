"""Every way of writing the same seeds gives the same seeds."""

import gzip
import itertools
import json
import os
import tracemalloc

import pytest

from frontierbolt.cli.terminal import note
from frontierbolt.client.admin import StoredUrl
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.seeds import Rejected, Seed, SeedFile, parse_urls
from frontierbolt.seeds.items import from_json, to_json
from frontierbolt.textfile import MAX_LINE

A, B, C = "https://a.test/", "https://b.test/x?q=1,2", "https://c.test/café"
CLEAN = [A, B, "https://c.test/caf%C3%A9"]
LIST = f"{A}\n{B}\n{C}\n"
TABLE = f'Name,URL,Note\nA,{A},x\n"B, Inc.","{B}",y\nC,{C},z\n'

SPELLINGS = {
    "list": LIST,
    "no last newline": LIST.rstrip(),
    "crlf": LIST.replace("\n", "\r\n"),
    "cr": LIST.replace("\n", "\r"),
    "blank and comment lines": f"# ours\n\n{A}\n  # https://old.test/\n \t\n{B}  # shop\n{C}\n\x1a",
    "a URL that is commented out": f"#\thttps://old.test/\n{LIST}#https://old.test/\n",
    "title": f"Sites to crawl\n\n{LIST}",
    "header": f"URL\n{LIST}",
    "title and header": f"Seeds\n2030-01-01\n\nurl\n{LIST}",
    "stray spaces": f"  {A} \n\t{B}\t\n\xa0{C}\u200b\n",
    "quotes": f"\"{A}\"\n'{B}'\n“{C}”\n",
    "angle brackets": f"<{A}>\n<{B}>\n<{C}>\n",
    "upper case": f"HTTPS://A.TEST\nHttps://B.test:443/x?q=1,2#top\n{C}\n",
    "bare": "a.test\nb.test/x?q=1,2\nc.test/café\n",
    "trailing semicolons": f"{A};\n{B};\n{C};\n",
    "several to a line": f"{A}; {B}\n{C}\n",
    "all on one line": f"{A};{B};{C}",
    "labels": f"{A} Home page\n{B}\n{C}\n",
    "bullets": f"- {A}\n* {B}\n3. {C}\n",
    "pasted": f"```text\n{LIST}```\n",
    "csv": TABLE,
    "csv under titles": f"Site links,,\nMade 2030-01-01,,\n,,\n{TABLE},,\n",
    "semicolons": f"Name;Web site\nA;{A}\nB;{B}\nC;{C}\n",
    "excel's hint": f"sep=;\nurl;n\n{A};1,5\n{B};2,5\n{C};3,5\n",
    "tsv": f"id\tPage URL\n1\t{A}\n2\t{B}\n3\t{C}\n",
    "spaces after commas": f'name, url\nA, {A}\nB, "{B}"\nC, {C}\n',
    "ranks": f'#,Link\n#1,{A}\n#2,"{B}"\n#3,{C}\n',
    "a cell of several lines": f'url,note\n{A},"one\n\nhttps://no.test/\n"\n"{B}",\n{C},\n',
    "an unclosed quote": f'url,note\n{A},"12 inch\n"{B}",\n{C},\n',
    "other URL columns": f'Referrer URL,url\n{C},{A}\n{C},"{B}"\n{A},{C}\n',
    "a street address": f'Address,Domain\n1 High St,a.test\n2 Low St,"{B}"\n3 Mid St,{C}\n',
    "an unknown header": f'Nom,Lien\nA,{A}\nB,"{B}"\nC,{C}\n',
    "no header, URL second": f'1,{A},x\n2,"{B}",y\n3,{C},z\n',
    "no header, URL first": f"{A};Home\n{B};Shop\n{C};Cafe\n",
    "no header, quotes": f'"{A}",""\n"{B}","Shop"\n"{C}","Cafe"\n',
    "a title like a header": f"Seeds\n\n{TABLE}",
    "no header, an empty column": f'{A},,1\n"{B}",,2\n{C},,3\n',
    "no header, a tab in a cell": f"{A};Home\tpage\n{B};Shop\n{C};Cafe\n",
    "no header, tabs": f"A\t{A}\nB\t{B}\nC\t{C}\n",
    "hyperlinks": f'url\tn\n=HYPERLINK("{A}")\t1\n=HYPERLINK("{B}";"B")\t2\n{C}\t3\n',
    "records": "".join(json.dumps({"url": url, "title": "x"}) + "\n" for url in (A, B, C)),
    "items among text": f'{A}\n{{"discovered": {{"info": {{"url": "{B}"}}}}}}\n{C}\n',
}
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "seeds"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(SeedFile(path, note))

    return read


def urls(entries):
    return [entry.url if isinstance(entry, Seed) else entry for entry in entries]


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings(read, text):
    assert urls(read(text)) == CLEAN


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", [LIST, TABLE], ids=["list", "table"])
def test_encodings(read, text, encoding, pack):
    assert urls(read(pack(text.encode(encoding)))) == CLEAN


def test_concatenated_files_may_differ_in_encoding(read):
    content = f"{C}\n".encode("utf-8-sig") * 2 + f"{C}\n".encode("cp1252")
    assert urls(read(content)) == [CLEAN[2]] * 3


@pytest.mark.parametrize(
    ("line", "url"),
    [
        ("https://a.test/a,b", "https://a.test/a,b"),
        ("https://a.test/tags/,python", "https://a.test/tags/,python"),
        ("https://a.test/tags/;python", "https://a.test/tags/;python"),
        ("https://a.test/page.html;jsessionid=1", "https://a.test/page.html;jsessionid=1"),
        ("https://a.test/?u=1,https://b.test/", "https://a.test/?u=1,https://b.test/"),
        ("https://a.test/2030/https://b.test/", "https://a.test/2030/https://b.test/"),
        ("https://a.test/my file.pdf", "https://a.test/my%20file.pdf"),
        ('"https://a.test/a,"', "https://a.test/a,"),
        ("bücher.test", "https://xn--bcher-kva.test/"),
        ("my_host.test:8080/x", "http://my_host.test:8080/x"),
        ("a.test:443", "https://a.test/"),
        ("127.0.0.1", "http://127.0.0.1/"),
        ("localhost:8000", "http://localhost:8000/"),
        ("[::1]:8000", "http://[::1]:8000/"),
        ("//a.test/x", "https://a.test/x"),
    ],
)
def test_one_line_alone_or_among_others(read, line, url):
    assert urls(read(line)) == [url]
    assert urls(read(f"{A}\n{line}\n{A}\n")) == [A, url, A]


def test_ambiguous_commas_get_a_note(read, capsys):
    maps = ["https://a.test/@1,2", "https://a.test/@3,4"]
    assert urls(read("\n".join(maps))) == maps
    assert "add a header row" in capsys.readouterr().err
    assert urls(read("\n".join(["url", *maps]))) == maps
    assert capsys.readouterr().err == ""


def test_a_comma_after_a_folder_is_never_read_either_way_in_silence(read, capsys):
    tags = ["https://a.test/tags/,python", "https://a.test/tags/,java"]
    assert urls(read("\n".join(tags))) == tags
    assert "',' is read as part of each URL" in capsys.readouterr().err
    assert urls(read(f"{A}shop/,Shop\n{A}blog/,Blog")) == [f"{A}shop/", f"{A}blog/"]
    assert "',' is read as a column separator" in capsys.readouterr().err


@pytest.mark.parametrize("gap", ["\t", "  "])
def test_stormcrawler_metadata(read, gap):
    (seed,) = read(gap.join([A, "tag=a", "tag=b=c", "empty=", "max.depth=2"]))
    assert seed.url == A
    assert seed.metadata == {
        "tag": ["a", "b=c"],
        "max.depth": ["2"],
        "isSeed": ["true"],
        "frontierbolt.scope": ["a.test"],
        "frontierbolt.private": ["a.test"],
    }


def test_metadata_may_come_before_the_url(read):
    (seed,) = read(f"tag=a, b\t{B}")
    assert (seed.url, seed.metadata["tag"]) == (B, ["a, b"])


def test_a_seed_is_the_same_from_anywhere(read):
    item = '{"discovered": {"info": {"url": "HTTPS://A.test"}}}'
    seeds = [*parse_urls(["a.test"]), *read(A), *read(item)]
    assert seeds[0][1:] == seeds[1][1:] == seeds[2][1:]


def test_a_known_item_is_left_as_it_is(read):
    info = {"url": "http://A.test", "key": "a%5fb", "crawlID": "x%5fy"}
    (seed,) = read(json.dumps({"known": {"info": info, "refetchable_from_date": 7}}))
    assert seed[1:] == ("http://A.test", {}, "a_b", "x_y", 7, "")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("not a url", "not a URL"),
        ("index.html", "not a URL"),
        ("/about", "not a URL"),
        ("3.14", "not a URL"),
        ("someone@a.test", "not a URL"),
        ("mailto:someone@a.test", "only http and https"),
        ("ftp://a.test/", "only http and https"),
        ("htp://a.test/", "only http and https"),
        ("http://", "not a valid URL"),
        ("http://a.test:99999/", "not a valid URL"),
        ("http://a.test,b.test/", "not a valid URL"),
        ("http://a.test/\ufffd", "damaged"),
        ("http://a.test/\x00\x00", "damaged"),
        ('{"discovered": ', "not a whole JSON object"),
        ('{"name": 1}', "needs url"),
        ('{"known": {"refetchableFromDate": -1}}', "not a URLItem"),
        ('{"known": 3}', "not a URLItem"),
        pytest.param("http://a.test/" + "x" * MAX_LINE, "too long", id="endless"),
    ],
)
def test_a_bad_line_is_reported_and_the_rest_go_in(read, line, reason):
    first, bad, last = read(f"{A}\n\n{line}\n{A}\n")
    assert isinstance(bad, Rejected)
    assert "line 3: " in str(bad)
    assert reason in str(bad)
    assert first.url == last.url == A


def test_a_bad_first_line_is_not_skipped_in_silence(read, capsys):
    assert isinstance(read(f"ftp://a.test/\n{A}\n")[0], Rejected)
    assert urls(read(f"nonsense\n{A}\n")) == [A]
    assert "line 1: skipped as a title: 'nonsense'" in capsys.readouterr().err


def test_a_row_is_reported_by_its_line(read):
    _, bad = read(f'url,note\n{A},"two\nlines"\n,no link\n')
    assert "line 4: not a URL" in str(bad)


def test_files_that_are_not_text_are_named(read):
    with pytest.raises(FrontierboltError, match="save it as CSV"):
        read(b"PK\x03\x04\x14\x00\x06\x00")
    with pytest.raises(FrontierboltError, match="line 2: JSON must have one object a line"):
        read(json.dumps([{"url": A, "hosts": ["b.test"]}], indent=2))
    with pytest.raises(FrontierboltError, match="cut-off gzip"):
        read(gzip.compress(LIST.encode())[:-9])


def test_a_file_given_as_a_url_gets_a_hint():
    with pytest.raises(SettingsError, match="--seeds"):
        parse_urls([__file__])


@pytest.mark.parametrize("header", ["", "url,n\n"])
def test_memory_does_not_grow_with_the_file(tmp_path, header):
    path = tmp_path / "seeds"
    tail = ",1" if header else ""
    path.write_text(header + "".join(f"{A}{n:0200}{tail}\n" for n in range(10_000)))
    seeds = iter(SeedFile(path, note))
    assert len(list(itertools.islice(seeds, 10))) == 10
    tracemalloc.start()
    try:
        assert sum(1 for _ in seeds) == 9_990
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 10
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("due", [0, 7, 2**64 - 1])
@pytest.mark.parametrize("metadata", [{}, {"é": ["", "2"], "none": []}])
def test_a_listed_item_is_read_as_protobuf_reads_it(due, metadata):
    item = to_json(StoredUrl(C, "a%5fb", "my%5fcrawl", due, 5, metadata))
    expected = Seed("here", C, metadata, "a_b", "my_crawl", due)
    assert from_json("here", json.dumps(item)) == expected
    assert from_json("here", json.dumps(item | {"ID": "only protobuf reads this"})) == expected


def test_progress_can_be_read_while_another_thread_closes_the_file(tmp_path):
    (tmp_path / "seeds.txt").write_text("http://a.test/\n")
    seeds = SeedFile(tmp_path / "seeds.txt", print)
    descriptor = seeds._file.fileno()
    spare = os.dup(descriptor)
    os.close(descriptor)  # the system call is done, but Python does not know yet
    try:
        assert seeds.share_read() == 1
    finally:
        os.dup2(spare, descriptor)
        os.close(spare)
    assert len(list(seeds)) == 1
