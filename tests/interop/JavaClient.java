import com.google.protobuf.MessageOrBuilder;
import com.google.protobuf.util.JsonFormat;
import crawlercommons.urlfrontier.URLFrontierGrpc;
import crawlercommons.urlfrontier.Urlfrontier.AckMessage;
import crawlercommons.urlfrontier.Urlfrontier.ListUrlParams;
import crawlercommons.urlfrontier.Urlfrontier.URLItem;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;

/**
 * A frontier client made of the classes that StormCrawler uses. Messages go in and out as JSON
 * lines, so that only Java's own schema encodes and decodes the wire.
 *
 * <pre>
 * JavaClient HOST PORT put            stores the items on standard input, and prints the acks
 * JavaClient HOST PORT list CRAWL_ID  prints the crawl's items
 * </pre>
 */
public class JavaClient {
    private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

    public static void main(String[] args) throws Exception {
        ManagedChannel channel =
                ManagedChannelBuilder.forAddress(args[0], Integer.parseInt(args[1]))
                        .usePlaintext()
                        .build();
        try {
            switch (args[2]) {
                case "put" -> put(channel);
                case "list" -> list(channel, args[3]);
                default -> throw new IllegalArgumentException(args[2]);
            }
        } finally {
            channel.shutdownNow();
        }
    }

    private static void put(ManagedChannel channel) throws Exception {
        var ended = new CompletableFuture<Void>();
        var acks =
                new StreamObserver<AckMessage>() {
                    public void onNext(AckMessage ack) {
                        print(ack);
                    }

                    public void onError(Throwable error) {
                        ended.completeExceptionally(error);
                    }

                    public void onCompleted() {
                        ended.complete(null);
                    }
                };
        StreamObserver<URLItem> items = URLFrontierGrpc.newStub(channel).putURLs(acks);
        for (String line : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\n")) {
            URLItem.Builder item = URLItem.newBuilder();
            JsonFormat.parser().merge(line, item);
            items.onNext(item.build());
        }
        items.onCompleted();
        ended.get();
    }

    private static void list(ManagedChannel channel, String crawlId) {
        ListUrlParams crawl = ListUrlParams.newBuilder().setCrawlID(crawlId).build();
        URLFrontierGrpc.newBlockingStub(channel).listURLs(crawl).forEachRemaining(JavaClient::print);
    }

    private static void print(MessageOrBuilder message) {
        try {
            OUT.println(
                    JsonFormat.printer()
                            .includingDefaultValueFields()
                            .omittingInsignificantWhitespace()
                            .print(message));
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }
}
