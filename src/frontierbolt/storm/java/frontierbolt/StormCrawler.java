package frontierbolt;

import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.storm.shade.net.minidev.json.JSONValue;

/** StormCrawler's Metadata and Status, found by name so that this builds without them. */
final class StormCrawler {
    private static final Class<?> METADATA = find("Metadata");
    private static final Class<?> STATUS = find("persistence.Status");
    private static final Method AS_MAP;
    private static final Constructor<?> FROM_MAP;

    static {
        try {
            AS_MAP = METADATA == null ? null : METADATA.getMethod("asMap");
            FROM_MAP = METADATA == null ? null : METADATA.getConstructor(Map.class);
        } catch (NoSuchMethodException error) {
            throw new IllegalStateException("this StormCrawler's Metadata is unknown", error);
        }
    }

    static boolean isMetadata(Object value) {
        return METADATA != null && METADATA.isInstance(value);
    }

    static Object asMap(Object metadata) {
        try {
            return AS_MAP.invoke(metadata);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException("cannot read " + METADATA, error);
        }
    }

    /** Returns the value as the type that StormCrawler's bolts expect in a field of this name. */
    static Object convert(String field, Object value) {
        if (METADATA != null
                && field.equals("metadata")
                && (value == null || value instanceof Map)) {
            return metadata(value == null ? Map.of() : (Map<?, ?>) value);
        }
        if (STATUS != null && field.equals("status") && value instanceof String) {
            for (Object status : STATUS.getEnumConstants()) {
                if (((Enum<?>) status).name().equalsIgnoreCase((String) value)) {
                    return status;
                }
            }
        }
        return value;
    }

    private static Object metadata(Map<?, ?> map) {
        Map<String, String[]> lists = new HashMap<>();
        map.forEach(
                (key, members) ->
                        lists.put(
                                (String) key,
                                Json.asList(members).stream()
                                        .filter(Objects::nonNull)
                                        .map(
                                                member ->
                                                        member instanceof String
                                                                ? member
                                                                : JSONValue.toJSONString(member))
                                        .toArray(String[]::new)));
        try {
            return FROM_MAP.newInstance(lists);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException("cannot make a " + METADATA, error);
        }
    }

    private static Class<?> find(String name) {
        for (String home : List.of("org.apache.stormcrawler.", "com.digitalpebble.stormcrawler.")) {
            try {
                return Class.forName(home + name);
            } catch (ClassNotFoundException absent) {
                continue;
            }
        }
        return null;
    }
}
