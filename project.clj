;; `sparse submit` copies src/ into _resources/ and has Leiningen zip that into the topology's jar.
;; Every component is Python and the cluster brings Storm, so there is nothing to download. For Java
;; components, add them to :dependencies, and storm-client to the :provided profile.
(defproject frontierbolt-crawl "0.1.0"
  :description "The sample crawl topology of frontierbolt"
  :min-lein-version "2.0.0"
  :dependencies []
  :source-paths []
  :resource-paths ["_resources"]
  :target-path "_build"
  :jar-exclusions [#"__pycache__"])
