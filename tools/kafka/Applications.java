import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.StateRestoreListener;
import org.apache.kafka.streams.state.Stores;

/**
 * Hosts share consumers and Kafka Streams applications in one JVM. Each line of input starts one, from
 * tab-separated KEY=VALUE settings. They go to the client as they are, and these are read here too:
 *
 * <pre>
 * kind           share, or streams for an application that repartitions and counts
 * topic          what it reads
 * record.ms      how long a share consumer works on a record
 * release        an offset that a share consumer releases whenever it gets it
 * release.ms     how long it tries that record first
 * restore.ms     how long an application pauses after each batch of a changelog
 * </pre>
 */
public class Applications {
    public static void main(String[] args) throws IOException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            Properties settings = new Properties();
            settings.load(new StringReader(line.replace('\t', '\n')));
            if (settings.getProperty("kind").equals("share")) {
                new Thread(() -> share(settings)).start();
            } else {
                count(settings);
            }
        }
    }

    static long number(Properties settings, String key, long fallback) {
        return Long.parseLong(settings.getProperty(key, Long.toString(fallback)));
    }

    static void pause(long millis) {
        LockSupport.parkNanos(Duration.ofMillis(millis).toNanos());
    }

    static void share(Properties settings) {
        settings.put("share.acknowledgement.mode", "explicit");
        long recordMillis = number(settings, "record.ms", 0);
        long released = number(settings, "release", -1);
        var consumer = new KafkaShareConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        consumer.subscribe(List.of(settings.getProperty("topic")));
        while (true) {
            for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofSeconds(1))) {
                pause(record.offset() == released ? number(settings, "release.ms", 0) : recordMillis);
                consumer.acknowledge(record, record.offset() == released ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT);
            }
        }
    }

    static void count(Properties settings) {
        StreamsBuilder topology = new StreamsBuilder();
        topology.stream(settings.getProperty("topic"), Consumed.with(Serdes.String(), Serdes.String()))
            .groupBy((key, value) -> "by " + key, Grouped.with("words", Serdes.String(), Serdes.String()))
            .count(Materialized.<String, Long>as(Stores.inMemoryKeyValueStore("counts")).withKeySerde(Serdes.String()).withCachingDisabled());
        var application = new KafkaStreams(topology.build(), settings);
        application.setGlobalStateRestoreListener(new SlowRestore(number(settings, "restore.ms", 0)));
        Runtime.getRuntime().addShutdownHook(new Thread(() -> application.close(Duration.ofSeconds(5))));
        application.start();
    }

    record SlowRestore(long batchMillis) implements StateRestoreListener {
        @Override
        public void onRestoreStart(TopicPartition changelog, String store, long from, long to) {}

        @Override
        public void onBatchRestored(TopicPartition changelog, String store, long offset, long records) {
            pause(batchMillis);
        }

        @Override
        public void onRestoreEnd(TopicPartition changelog, String store, long records) {}
    }
}
