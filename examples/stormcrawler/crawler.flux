# A StormCrawler topology with two Python bolts, "words" and "status". docs/java.md explains it.
name: crawler

includes:
  - {resource: true, file: /crawler-default.yaml, override: false}
  - {resource: false, file: crawler-conf.yaml, override: true}

config:
  topology.multilang.serializer: frontierbolt.Serializer

spouts:
  - {id: spout, className: org.apache.stormcrawler.urlfrontier.Spout}

bolts:
  - {id: partitioner, className: org.apache.stormcrawler.bolt.URLPartitionerBolt}
  - {id: fetcher, className: org.apache.stormcrawler.bolt.FetcherBolt}
  - {id: sitemap, className: org.apache.stormcrawler.bolt.SiteMapParserBolt}
  - {id: parse, className: org.apache.stormcrawler.bolt.JSoupParserBolt}

  - id: words
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs:
      - [streamparse_run, words.WordCountBolt]
      - [url, content, metadata, text]

  - {id: index, className: org.apache.stormcrawler.indexing.DummyIndexer}

  - id: status
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs:
      - [streamparse_run, frontierbolt.bolts.StatusUpdaterBolt]
    configMethods:
      - {name: setNamedStream, args: [deletion, [url, metadata]]}
      - {name: setNamedStream, args: [queue, [key, metadata]]}

streams:
  - {from: spout, to: partitioner, grouping: {type: SHUFFLE}}
  - {from: partitioner, to: fetcher, grouping: {type: FIELDS, args: [key]}}
  - {from: fetcher, to: sitemap, grouping: {type: LOCAL_OR_SHUFFLE}}
  - {from: sitemap, to: parse, grouping: {type: LOCAL_OR_SHUFFLE}}
  - {from: parse, to: words, grouping: {type: LOCAL_OR_SHUFFLE}}
  - {from: words, to: index, grouping: {type: LOCAL_OR_SHUFFLE}}
  - {from: fetcher, to: status, grouping: {type: FIELDS, args: [url], streamId: status}}
  - {from: sitemap, to: status, grouping: {type: FIELDS, args: [url], streamId: status}}
  - {from: parse, to: status, grouping: {type: FIELDS, args: [url], streamId: status}}
  - {from: index, to: status, grouping: {type: FIELDS, args: [url], streamId: status}}
