package frontierbolt;

import static java.nio.charset.StandardCharsets.UTF_8;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** The pipe to the child. A lone frame leaves at once, and a run of them in a few writes. */
final class GatheringOutput {
    private static final long GATHER_NANOS = 2_000_000;

    private final OutputStream pipe;
    private final ThreadPoolExecutor flusher = // its thread ends when it has no work
            new ThreadPoolExecutor(0, 1, 10, TimeUnit.SECONDS, new LinkedBlockingQueue<>());
    private long flushedAt = System.nanoTime() - GATHER_NANOS;
    private boolean flushScheduled;

    GatheringOutput(OutputStream pipe) {
        this.pipe = new BufferedOutputStream(pipe, 1 << 15);
    }

    synchronized void writeNow(StringBuilder json) throws IOException {
        add(json);
        flush();
    }

    synchronized void writeSoon(StringBuilder json) throws IOException {
        add(json);
        if (flushScheduled) {
            return;
        }
        if (System.nanoTime() - flushedAt >= GATHER_NANOS) {
            flush();
        } else {
            flushScheduled = true;
            flusher.execute(this::flushLater);
        }
    }

    private void add(StringBuilder json) throws IOException {
        pipe.write(json.append("\nend\n").toString().getBytes(UTF_8));
    }

    private void flush() throws IOException {
        pipe.flush();
        flushedAt = System.nanoTime();
    }

    private void flushLater() {
        LockSupport.parkNanos(GATHER_NANOS);
        synchronized (this) {
            flushScheduled = false;
            try {
                flush();
            } catch (IOException childIsGone) {
                return; // the next read or write reports it
            }
        }
    }
}
