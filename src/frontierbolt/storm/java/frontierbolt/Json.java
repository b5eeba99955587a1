package frontierbolt;

import java.io.IOException;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.shade.net.minidev.json.JSONValue;
import org.apache.storm.shade.net.minidev.json.parser.ParseException;

/** Converts the values in tuples to and from JSON. */
final class Json {
    /** Writes a value as JSON. Storm's encoder does whatever holds no Metadata or bytes. */
    static void append(StringBuilder json, Object value) throws IOException {
        if (value instanceof String && isPlain((String) value)) {
            json.append('"').append((String) value).append('"');
        } else if (value instanceof Object[]) {
            append(json, Arrays.asList((Object[]) value));
        } else if (value instanceof List) {
            String separator = "";
            json.append('[');
            for (Object element : (List<?>) value) {
                append(json.append(separator), element);
                separator = ",";
            }
            json.append(']');
        } else if (value instanceof Map) {
            String separator = "";
            json.append('{');
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
                append(json.append(separator), String.valueOf(entry.getKey()));
                append(json.append(':'), entry.getValue());
                separator = ",";
            }
            json.append('}');
        } else if (value instanceof Enum) {
            append(json, ((Enum<?>) value).name());
        } else if (value instanceof byte[]) {
            json.append('"').append(Base64.getEncoder().encodeToString((byte[]) value)).append('"');
        } else if (StormCrawler.isMetadata(value)) {
            append(json, StormCrawler.asMap(value));
        } else {
            JSONValue.writeJSONString(value, json);
        }
    }

    private static boolean isPlain(String text) {
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (c < ' ' || c > '~' || c == '"' || c == '\\') {
                return false;
            }
        }
        return true;
    }

    /** Replaces the JSON parser's classes by those that Storm can send to another worker. */
    static Object forKryo(Object value) {
        if (value instanceof Map) {
            Map<Object, Object> map = new HashMap<>();
            ((Map<?, ?>) value).forEach((key, member) -> map.put(key, forKryo(member)));
            return map;
        }
        if (value instanceof List) {
            List<Object> list = new ArrayList<>((List<?>) value);
            list.replaceAll(Json::forKryo);
            return list;
        }
        return value instanceof BigDecimal ? (Object) ((BigDecimal) value).doubleValue() : value;
    }

    static Map<?, ?> parse(String frame) throws IOException {
        try {
            return (Map<?, ?>) JSONValue.parseWithException(frame);
        } catch (ParseException | ClassCastException error) {
            throw new IOException(
                    "not a multilang message: " + frame.substring(0, Math.min(frame.length(), 200)),
                    error);
        }
    }

    static List<?> asList(Object value) {
        return value instanceof List ? (List<?>) value : value == null ? List.of() : List.of(value);
    }
}
