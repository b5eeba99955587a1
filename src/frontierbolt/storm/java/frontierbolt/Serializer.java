package frontierbolt;

import static java.nio.charset.StandardCharsets.UTF_8;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.multilang.BoltMsg;
import org.apache.storm.multilang.ISerializer;
import org.apache.storm.multilang.NoOutputException;
import org.apache.storm.multilang.ShellMsg;
import org.apache.storm.multilang.SpoutMsg;
import org.apache.storm.shade.net.minidev.json.JSONValue;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.utils.Utils;

/**
 * Storm's multilang protocol, with StormCrawler's types and fewer system calls. To use it, set
 * {@code topology.multilang.serializer} to {@code frontierbolt.Serializer}.
 *
 * <p>The frames are Storm's own JSON, so any shell component understands them. There are three
 * additions, which other components can ignore:
 *
 * <ul>
 *   <li>A tuple's key {@code bytes} lists the positions of the values that are base64.
 *   <li>A frontierbolt component answers the handshake with the key {@code metrics}, and later
 *       sends the command {@code counters}.
 *   <li>Such a spout gets acks and failures with {@code "reply": false}, and sends no sync for
 *       them.
 * </ul>
 */
public class Serializer implements ISerializer {
    private static final long serialVersionUID = 1L;
    private static final String ACK_START = "{\"command\":\"ack\",\"id\":\"";

    private final Set<String> binaryFields = ConcurrentHashMap.newKeySet();
    private transient GatheringOutput toChild;
    private transient BufferedReader fromChild;
    private transient TopologyContext context;
    private transient Counters counters; // null unless the child is a frontierbolt component
    private boolean owesSync;

    @Override
    public void initialize(OutputStream processIn, InputStream processOut) {
        toChild = new GatheringOutput(processIn);
        fromChild = new BufferedReader(new InputStreamReader(processOut, UTF_8), 1 << 16);
    }

    @Override
    public Number connect(Map<String, Object> conf, TopologyContext context)
            throws IOException, NoOutputException {
        this.context = context;
        writeNow(Map.of("pidDir", context.getPIDDir(), "conf", conf, "context", context));
        Map<?, ?> answer = Json.parse(readFrame());
        if (answer.get("metrics") != null) {
            counters = new Counters(conf, context, (Map<?, ?>) answer.get("metrics"));
        }
        return (Number) answer.get("pid");
    }

    // To the child

    @Override
    public void writeBoltMsg(BoltMsg message) throws IOException {
        StringBuilder json = new StringBuilder(512);
        Json.append(json.append("{\"id\":"), message.getId());
        Json.append(json.append(",\"comp\":"), message.getComp());
        Json.append(json.append(",\"stream\":"), message.getStream());
        Json.append(
                json.append(",\"task\":").append(message.getTask()).append(",\"tuple\":"),
                message.getTuple());
        List<Integer> binary = new ArrayList<>();
        for (int i = 0; i < message.getTuple().size(); i++) {
            if (message.getTuple().get(i) instanceof byte[]) {
                binary.add(i);
                binaryFields.add(
                        context.getComponentOutputFields(message.getComp(), message.getStream())
                                .get(i));
            }
        }
        if (!binary.isEmpty()) {
            Json.append(json.append(",\"bytes\":"), binary);
        }
        toChild.writeSoon(json.append('}'));
    }

    @Override
    public void writeSpoutMsg(SpoutMsg message) throws IOException {
        String command = message.getCommand();
        owesSync = counters != null && (command.equals("ack") || command.equals("fail"));
        StringBuilder json = new StringBuilder("{\"command\":\"").append(command);
        Json.append(json.append("\",\"id\":"), message.getId());
        if (owesSync) {
            toChild.writeSoon(json.append(",\"reply\":false}"));
        } else {
            toChild.writeNow(json.append('}'));
        }
    }

    @Override
    public void writeTaskIds(List<Integer> taskIds) throws IOException {
        writeNow(taskIds);
    }

    private void writeNow(Object message) throws IOException {
        toChild.writeNow(new StringBuilder(JSONValue.toJSONString(message)));
    }

    // From the child

    @Override
    public ShellMsg readShellMsg() throws IOException, NoOutputException {
        if (owesSync) {
            owesSync = false;
            return command("sync", null);
        }
        String frame = readFrame();
        int idEnd = frame.length() - 2;
        if (frame.startsWith(ACK_START) && frame.indexOf('"', ACK_START.length()) == idEnd) {
            return command("ack", frame.substring(ACK_START.length(), idEnd)); // most frames
        }
        Map<?, ?> fields = Json.parse(frame);
        ShellMsg message = command((String) fields.get("command"), fields.get("id"));
        if ("counters".equals(message.getCommand()) && counters != null) {
            counters.update((List<?>) fields.get("values"));
            return readShellMsg();
        }
        if ("emit".equals(message.getCommand())) {
            readEmit(fields, message);
        }
        if (fields.get("level") instanceof Number) {
            message.setLogLevel(((Number) fields.get("level")).intValue());
        }
        message.setMsg((String) fields.get("msg"));
        message.setMetricName(Objects.toString(fields.get("name"), null));
        message.setMetricParams(fields.get("params"));
        return message;
    }

    private void readEmit(Map<?, ?> fields, ShellMsg message) {
        message.setStream(Objects.toString(fields.get("stream"), Utils.DEFAULT_STREAM_ID));
        message.setTask(fields.get("task") == null ? 0 : ((Number) fields.get("task")).longValue());
        message.setNeedTaskIds(!Boolean.FALSE.equals(fields.get("need_task_ids")));
        for (Object anchor : Json.asList(fields.get("anchors"))) {
            message.addAnchor((String) anchor);
        }
        List<String> names = context.getThisOutputFields(message.getStream()).toList();
        List<?> binary = Json.asList(fields.get("bytes"));
        List<Object> values = new ArrayList<>();
        for (Object value : (List<?>) fields.get("tuple")) {
            String name = values.size() < names.size() ? names.get(values.size()) : "";
            // Other components cannot mark bytes, so a field that came as bytes goes back as bytes.
            boolean isBinary =
                    counters == null ? binaryFields.contains(name) : binary.contains(values.size());
            if (isBinary && value instanceof String) {
                values.add(Base64.getDecoder().decode((String) value));
            } else {
                values.add(StormCrawler.convert(name, Json.forKryo(value)));
            }
        }
        message.setTuple(values);
    }

    private String readFrame() throws IOException, NoOutputException {
        String frame = "";
        for (String line; !"end".equals(line = fromChild.readLine()); ) {
            if (line == null) { // in Storm's words, which log searches and alerts know
                throw new NoOutputException(
                        "Pipe to subprocess seems to be broken! "
                                + (frame.isEmpty()
                                        ? "No output read."
                                        : "Currently read output: " + frame)
                                + "\nSerializer Exception:\n");
            }
            frame = frame.isEmpty() ? line : frame + "\n" + line;
        }
        return frame;
    }

    private static ShellMsg command(String name, Object id) {
        ShellMsg message = new ShellMsg();
        message.setCommand(name);
        message.setId(id);
        return message;
    }
}
