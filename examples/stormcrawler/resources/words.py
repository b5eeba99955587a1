"""A Python bolt between StormCrawler's parser and its indexer. A model would go here."""

from frontierbolt.bolts import BasicBolt


class WordCountBolt(BasicBolt):
    outputs = ("url", "content", "metadata", "text")

    def process(self, tup):
        url, content, metadata, text = tup.values  # a str, bytes, a dict of lists, and a str
        metadata["words"] = [str(len(text.split()))]
        metadata["has.doctype"] = [str(content.lstrip().lower().startswith(b"<!doctype")).lower()]
        self.emit([url, content, metadata, text])
