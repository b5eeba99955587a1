package org.apache.stormcrawler;

import java.util.Map;

/** Stands in for StormCrawler's class. Like it, this has no getter that a JSON encoder finds. */
public class Metadata {
    private Map<String, String[]> values;

    public Metadata() {}

    public Metadata(Map<String, String[]> values) {
        this.values = values;
    }

    public Map<String, String[]> asMap() {
        return values;
    }
}
