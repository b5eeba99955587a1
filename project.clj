;; `sparse submit` copies src/ into _resources/ and has Leiningen zip that into the topology's jar.
;; With a JDK it also compiles frontierbolt.Serializer, which docs/java.md describes. The sample
;; works without it, so a JRE is enough. Add any Java components of your own to :dependencies.
(def has-jdk (some? (javax.tools.ToolProvider/getSystemJavaCompiler)))

(defproject frontierbolt-crawl "0.1.0"
  :description "The sample crawl topology of frontierbolt"
  :min-lein-version "2.0.0"
  :dependencies []
  :profiles {:provided {:dependencies ~(if has-jdk '[[org.apache.storm/storm-client "2.8.3"]] [])}}
  :source-paths []
  :java-source-paths ~(if has-jdk ["src/frontierbolt/storm/java"] [])
  :javac-options ["--release" "17" "-proc:none"]
  :resource-paths ["_resources"]
  :target-path "_build"
  :jar-exclusions [#"__pycache__"])
