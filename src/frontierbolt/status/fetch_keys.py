"""The metadata that the fetcher writes, beyond what `status.metadata` names."""

HEADER_PREFIX = "protocol."
ETAG = "protocol.etag"
LAST_MODIFIED = "protocol.last-modified"
RETRY_AFTER = "protocol.retry-after"
TRIMMED = "protocol.http.trimmed"
REQUEST_HEAD = "protocol._request.headers_"
RESPONSE_HEAD = "protocol._response.headers_"
EXCEPTION = "fetch.exception"
FETCH_TIME = "fetch.time"
SITEMAPS = "fetch.sitemaps"
CRAWL_DELAY = "robots.crawl.delay"

BLOCKED_UNTIL = "frontierbolt.blocked.until"  # epoch seconds before which its host takes no more
