# The settings of a Java crawl, laid out as StormCrawler's users keep them.

config:
  topology.workers: 1
  topology.message.timeout.secs: 300
  topology.max.spout.pending: 100
  topology.debug: false
  topology.worker.childopts: "-Xmx2g -Djava.net.preferIPv4Stack=true"

  topology.kryo.register:
    - org.apache.stormcrawler.Metadata
    - org.apache.stormcrawler.persistence.Status

  topology.metrics.consumer.register:
    - class: "org.apache.storm.metric.LoggingMetricsConsumer"
      parallelism.hint: 1
    - class: "org.apache.stormcrawler.opensearch.metrics.MetricsConsumer"
      parallelism.hint: 1

  fetcher.threads.number: 50
  fetcher.server.delay: 2.5  # seconds
  fetcher.server.min.delay: 0.0

  # metadata.transfer:
  #  - campaign

  metadata.persist:
   - _redirTo
   - error.cause
   - isSitemap
   - isFeed

  http.agent.name: "menu-bot"
  http.agent.version: 1.10
  http.agent.description: "Collects café menus for a price index"
  http.agent.url: "https://example.org/bot"
  http.agent.email: "bot@example.org"
  http.content.limit: 65536
  http.protocol.implementation: "org.apache.stormcrawler.protocol.okhttp.HttpProtocol"
  https.protocol.implementation: "org.apache.stormcrawler.protocol.okhttp.HttpProtocol"

  sitemap.discovery: true
  jsoup.treat.non.html.as.error: false
  parsefilters.config.file: "parsefilters.json"
  urlfilters.config.file: "urlfilters.json"
  textextractor.exclude.tags:
   - STYLE
   - SCRIPT

  fetchInterval.default: 1440
  fetchInterval.fetch.error: 120
  fetchInterval.error: -1
  fetchInterval.FETCHED.isFeed=true: 10

  indexer.url.fieldname: "url"
  indexer.md.mapping:
  - parse.title=title
  - domain

  urlfrontier.max.buckets: 50
  urlfrontier.max.urls.per.bucket: 10
