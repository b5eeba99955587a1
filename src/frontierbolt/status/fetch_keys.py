"""The metadata keys that the fetcher writes, besides those in `status.metadata`."""

HEADER_PREFIX = "protocol."
ETAG = "protocol.etag"
LAST_MODIFIED = "protocol.last-modified"
INCOMPLETE_HEADER = "X-Crawler-Incomplete"  # what a rendered page lacks, percent-encoded
INCOMPLETE = HEADER_PREFIX + INCOMPLETE_HEADER.lower()
RETRY_AFTER = "protocol.retry-after"
TRIMMED = "protocol.http.trimmed"
TRIMMED_REASON = "protocol.http.trimmed.reason"  # length, time or disconnect
REQUEST_TIME = "protocol._request.time_"  # when the request started, in epoch milliseconds
REQUEST_HEAD = "protocol._request.headers_"
RESPONSE_HEAD = "protocol._response.headers_"
EXCEPTION = "fetch.exception"
FETCH_TIME = "fetch.time"
SITEMAPS = "fetch.sitemaps"
CRAWL_DELAY = "robots.crawl.delay"

REPEATS = "frontierbolt.repeats"  # the spellings that a postponed URL had redirected itself to
DETOUR = "frontierbolt.detour"  # the redirects that led to a URL, in case they lead back
BLOCKED_UNTIL = "frontierbolt.blocked.until"  # when the host's pause ends, in epoch seconds
