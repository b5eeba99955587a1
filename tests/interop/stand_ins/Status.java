package org.apache.stormcrawler.persistence;

/** Stands in for StormCrawler's enum. */
public enum Status {
    DISCOVERED,
    FETCHED,
    FETCH_ERROR,
    REDIRECTION,
    ERROR
}
