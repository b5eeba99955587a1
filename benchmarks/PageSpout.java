import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Constructor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/**
 * The load for the bolt: fetched pages with 50 new links each, as fast as they are acked. It is in
 * Java because a Python spout would be slower than the bolt that it is meant to measure.
 *
 * <p>The first page goes alone, and its ack starts the clock. Once the time or the pages have run
 * out and every tuple is settled, the spout writes what it saw to a JSON file.
 */
public class PageSpout extends BaseRichSpout {
    private static final int LINKS = 50;
    private static final int HOSTS = 1000;

    /** How many URLs had been acked by a moment. */
    private record Mark(long epochMillis, long urls) {
        @Override
        public String toString() {
            return "[" + epochMillis / 1000.0 + ", " + urls + "]";
        }
    }

    /** Acks and does nothing else: its rate is the most that this spout and Storm can offer. */
    public static class Sink extends BaseBasicBolt {
        @Override
        public void execute(Tuple tuple, BasicOutputCollector collector) {}

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }

    /** Its classes are found by name, so that the other rows run without them. */
    private static class StormCrawler {
        static final Constructor<?> METADATA;
        static final Map<String, Object> STATUSES = new HashMap<>();

        static {
            try {
                METADATA =
                        Class.forName("org.apache.stormcrawler.Metadata").getConstructor(Map.class);
                for (Object status :
                        Class.forName("org.apache.stormcrawler.persistence.Status")
                                .getEnumConstants()) {
                    STATUSES.put(status.toString(), status);
                }
            } catch (ReflectiveOperationException error) {
                throw new IllegalStateException("StormCrawler is not on the class path", error);
            }
        }

        @SuppressWarnings("unchecked")
        static void convert(Values values) {
            Map<String, String[]> own = new HashMap<>(); // the Java bolt changes it
            ((Map<String, List<String>>) values.get(1))
                    .forEach((key, list) -> own.put(key, list.toArray(String[]::new)));
            try {
                values.set(1, METADATA.newInstance(own));
            } catch (ReflectiveOperationException error) {
                throw new IllegalStateException(error);
            }
            values.set(2, STATUSES.get(values.get(2)));
        }
    }

    private final boolean pageTuples;
    private final boolean javaTypes; // StormCrawler's Metadata and Status, not maps and strings
    private final int maxPages;
    private final int maxMillis;
    private final String resultFile;

    private transient SpoutOutputCollector collector;
    private transient Mark start, warm, stop;
    private long pages, pending, ackedUrls, failed;
    private boolean reported;

    public PageSpout(String shape, int maxPages, int maxMillis, String resultFile) {
        this.pageTuples = shape.equals("pages");
        this.javaTypes = shape.equals("StormCrawler");
        this.maxPages = maxPages;
        this.maxMillis = maxMillis;
        this.resultFile = resultFile;
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(
                pageTuples
                        ? new Fields("url", "metadata", "status", "outlinks")
                        : new Fields("url", "metadata", "status"));
    }

    @Override
    public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
        collector = out;
    }

    @Override
    public void nextTuple() {
        if (start == null) {
            if (pages == 0) {
                emitPage();
            } else if (pending == 0) {
                start = mark();
            }
        } else if (stop == null) {
            if (pages > maxPages || (warm != null && hasWorked(warm, maxMillis / 3 * 2))) {
                stop = mark();
                return;
            }
            if (warm == null && hasWorked(start, maxMillis / 3)) {
                warm = mark();
            }
            emitPage();
        } else if (pending == 0 && !reported) {
            reported = true;
            report();
        }
    }

    @Override
    public void ack(Object id) {
        pending--;
        ackedUrls += pageTuples ? LINKS + 1 : 1;
    }

    @Override
    public void fail(Object id) {
        pending--;
        failed++;
    }

    private void emitPage() {
        String page = "https://host-" + pages % HOSTS + ".test/section/" + pages + "/";
        pages++;
        List<String> links = new ArrayList<>();
        for (int n = 0; n < LINKS; n++) {
            links.add(page + "article-" + n + ".html");
        }
        var metadata = Map.of("depth", List.of("1"), "fetch.statusCode", List.of("200"));
        if (pageTuples) {
            emit(new Values(page, metadata, "FETCHED", links));
            return;
        }
        // What the bolt itself gives the links of a page tuple, so that both shapes store the same.
        var inherited = Map.of("depth", List.of("2"), "url.path", List.of(page));
        for (String link : links) {
            emit(new Values(link, inherited, "DISCOVERED"));
        }
        emit(new Values(page, metadata, "FETCHED"));
    }

    private void emit(Values values) {
        if (javaTypes) {
            StormCrawler.convert(values);
        }
        pending++;
        collector.emit(values, values.get(0));
    }

    private boolean hasWorked(Mark since, int millis) {
        return ackedUrls > since.urls()
                && System.currentTimeMillis() - since.epochMillis() >= millis;
    }

    private Mark mark() {
        return new Mark(System.currentTimeMillis(), ackedUrls);
    }

    private void report() {
        String json =
                """
                {"sent": %s, "failed": %s, "start": %s, "warm": %s, "stop": %s, "end": %s}
                """
                        .formatted(pages * (LINKS + 1), failed, start, warm, stop, mark());
        try {
            Path draft = Files.writeString(Path.of(resultFile + ".tmp"), json);
            Files.move(draft, Path.of(resultFile), StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
