package frontierbolt;

import com.codahale.metrics.Counter;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.metric.api.IMetric;
import org.apache.storm.task.TopologyContext;

/** The child's counters, in the metrics API that stormcrawler.metrics.version names. */
final class Counters {
    private final TopologyContext context;
    private final boolean inVersion2;
    private final Map<String, Group> groups = new HashMap<>();
    private final Map<String, Counter> counters = new HashMap<>();
    private final Map<String, Long> gauges = new ConcurrentHashMap<>();

    @SuppressWarnings("deprecation") // StormCrawler uses the first API by default
    Counters(Map<String, Object> conf, TopologyContext context, Map<?, ?> periods) {
        String version =
                String.valueOf(conf.get("stormcrawler.metrics.version")).toLowerCase(Locale.ROOT);
        this.context = context;
        inVersion2 = version.equals("v2") || version.equals("both");
        if (!version.equals("v2")) {
            periods.forEach(
                    (name, seconds) ->
                            groups.put(
                                    (String) name,
                                    context.registerMetric(
                                            (String) name,
                                            new Group(),
                                            ((Number) seconds).intValue())));
        }
    }

    /** Takes rows of a group, a name in it or null, a number, and whether that is a gauge. */
    void update(List<?> rows) {
        for (Object each : rows) {
            List<?> row = (List<?>) each;
            String group = (String) row.get(0);
            String name = (String) row.get(1);
            long number = ((Number) row.get(2)).longValue();
            boolean isGauge = (Boolean) row.get(3);
            if (groups.containsKey(group)) {
                groups.get(group).update(name, number, isGauge);
            }
            String fullName = name == null ? group : group + "." + name;
            if (inVersion2 && !isGauge) {
                counters.computeIfAbsent(fullName, context::registerCounter).inc(number);
            } else if (inVersion2 && gauges.put(fullName, number) == null) {
                context.registerGauge(fullName, () -> gauges.get(fullName));
            }
        }
    }

    /** One metric of the first API: counts since the last report, and gauges. */
    private static final class Group implements IMetric {
        private final Map<String, Long> counts = new HashMap<>();
        private final Map<String, Long> gauges = new HashMap<>();

        synchronized void update(String name, long number, boolean isGauge) {
            if (isGauge) {
                gauges.put(name, number);
            } else {
                counts.merge(name, number, Long::sum);
            }
        }

        @Override
        public synchronized Object getValueAndReset() {
            Map<String, Long> values = new HashMap<>(counts);
            values.putAll(gauges);
            counts.replaceAll((name, number) -> 0L);
            return values.isEmpty() || values.containsKey(null) ? values.get(null) : values;
        }
    }
}
