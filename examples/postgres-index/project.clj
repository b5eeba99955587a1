(defproject postgres-index "0.1.0"
  :source-paths []
  :resource-paths ["_resources"]
  :target-path "_build")
