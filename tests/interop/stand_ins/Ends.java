import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.storm.metric.api.IMetricsConsumer;
import org.apache.storm.shade.net.minidev.json.JSONValue;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.IErrorReporter;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.stormcrawler.Metadata;
import org.apache.stormcrawler.persistence.Status;

/** The Java ends of a mixed topology. They write what they see to a file, as JSON lines. */
public class Ends {
    static synchronized void note(Map<String, Object> conf, String kind, Object value) {
        String line = JSONValue.toJSONString(List.of(kind, value)) + "\n";
        try {
            Path file = Path.of((String) conf.get("test.notes"));
            Files.writeString(file, line, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Emits one parsed page, and the statuses of three URLs. */
    public static class Source extends BaseRichSpout {
        private transient Map<String, Object> conf;
        private transient SpoutOutputCollector collector;
        private boolean done;

        @Override
        public void open(Map<String, Object> conf, TopologyContext c, SpoutOutputCollector out) {
            this.conf = conf;
            collector = out;
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("url", "content", "metadata", "text"));
            declarer.declareStream("status", new Fields("url", "metadata", "status"));
        }

        @Override
        public void nextTuple() {
            if (!done) {
                done = true;
                byte[] body = HexFormat.of().parseHex("3c21646f63747970653e00ff0a656e640a");
                Metadata title = metadata("title", "caf\u00e9 \"\uD83D\uDD77\"\nend\n", "a\\b");
                collector.emit(new Values("http://a.test/", body, title, "one two three"), "page");
                status("new", metadata("depth", "2"), Status.DISCOVERED);
                status("twice", metadata("fetch.error.count", "1"), Status.FETCH_ERROR);
                status("thrice", metadata("fetch.error.count", "2"), Status.FETCH_ERROR);
            }
        }

        private void status(String name, Metadata metadata, Status status) {
            collector.emit("status", new Values("http://a.test/" + name, metadata, status), name);
        }

        private static Metadata metadata(String key, String... values) {
            return new Metadata(new HashMap<>(Map.of(key, values)));
        }

        @Override
        public void ack(Object id) {
            note(conf, "ack", id);
        }

        @Override
        public void fail(Object id) {
            note(conf, "fail", id);
        }
    }

    /** Notes each value with its Java type. */
    public static class Sink extends BaseBasicBolt {
        private transient Map<String, Object> conf;

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext context) {
            this.conf = conf;
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}

        @Override
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            Map<String, Object> seen = new HashMap<>();
            for (String field : tuple.getFields()) {
                Object value = tuple.getValueByField(field);
                Object shown = value;
                if (value instanceof Metadata metadata) {
                    shown = metadata.asMap();
                } else if (value instanceof byte[] bytes) {
                    shown = HexFormat.of().formatHex(bytes);
                }
                seen.put(field, Arrays.asList(value.getClass().getSimpleName(), shown));
            }
            note(conf, tuple.getSourceComponent(), seen);
        }
    }

    /** Notes Storm's metrics, of both APIs. */
    public static class Consumer implements IMetricsConsumer {
        private Map<String, Object> conf;

        @Override
        public void prepare(
                Map<String, Object> conf, Object argument, TopologyContext c, IErrorReporter r) {
            this.conf = conf;
        }

        @Override
        public void handleDataPoints(TaskInfo task, Collection<DataPoint> points) {
            for (DataPoint point : points) {
                if (!point.name.startsWith("__")) {
                    note(conf, "metric", List.of(task.srcComponentId, point.name, point.value));
                }
            }
        }

        @Override
        public void cleanup() {}
    }
}
