"""The metadata keys that the fetcher writes, besides those in `status.metadata`."""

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

BLOCKED_UNTIL = "frontierbolt.blocked.until"  # when the host's pause ends, in epoch seconds
