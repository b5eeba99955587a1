"""Customising the bolt that fetches and parses: another field in each page's record."""

from frontierbolt.bolts import FetchParseBolt, Page


class DescribingFetcher(FetchParseBolt):
    def extract(self, page: Page) -> dict[str, str | None]:
        meta = page.html.css_first('meta[name="description"]')
        return {"description": meta.attributes.get("content") if meta else None}
