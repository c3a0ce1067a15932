import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;

/**
 * Hosts many Java consumers in one JVM, until a signal makes them leave their groups. Its arguments
 * are the bootstrap servers and a scratch folder. Each line of input starts one consumer, from five
 * tab-separated fields:
 *
 * <pre>classic|consumer|streams|defaults  GROUP  CLIENT_ID  TOPIC,TOPIC  STOP_OFFSET</pre>
 *
 * A consumer commits what it reads below the stop offset, and then stays in its group without
 * committing more. A streams application has no stop offset and reads everything. Nor has
 * a consumer with defaults, which keeps the client's own settings and so commits every five seconds.
 */
public class Consumers {
    record Member(String protocol, String group, String clientId, List<String> topics, long stopOffset) {
        static Member parse(String line) {
            String[] fields = line.split("\t");
            if (fields.length != 5) {
                throw new IllegalArgumentException("want five tab-separated fields: " + line);
            }
            return new Member(fields[0], fields[1], fields[2], List.of(fields[3].split(",")), Long.parseLong(fields[4]));
        }
    }

    public static void main(String[] args) throws IOException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            Member member = Member.parse(line);
            Properties settings = new Properties();
            settings.put("bootstrap.servers", args[0]);
            if (member.protocol().equals("defaults")) {
                new Thread(() -> consumeWithDefaults(member, settings), member.clientId()).start();
                continue;
            }
            settings.put("group.protocol", member.protocol());
            settings.put("client.id", member.clientId());
            if (member.protocol().equals("streams")) {
                stream(member, settings, args[1]);
            } else {
                new Thread(() -> consume(member, settings), member.clientId()).start();
            }
        }
    }

    static void consumeWithDefaults(Member member, Properties settings) {
        settings.put("group.id", member.group());
        var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        consumer.subscribe(member.topics());
        while (true) {
            consumer.poll(Duration.ofMillis(100));
        }
    }

    static void consume(Member member, Properties settings) {
        settings.put("group.id", member.group());
        settings.put("enable.auto.commit", "false");
        settings.put("auto.offset.reset", "earliest");
        // A hundred idle consumers should cost little.
        settings.put("fetch.max.wait.ms", "10000");
        settings.put("enable.metrics.push", "false");
        settings.put("metric.reporters", "");
        var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        var left = new CompletableFuture<Void>();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            consumer.wakeup();
            left.join();
        }));
        try {
            consumer.subscribe(member.topics());
            while (true) {
                commitBelow(member.stopOffset(), consumer, consumer.poll(Duration.ofSeconds(10)));
            }
        } catch (WakeupException signalled) {
            consumer.close(CloseOptions.timeout(Duration.ofSeconds(3)));
            left.complete(null);
        }
    }

    static void commitBelow(long stopOffset, KafkaConsumer<byte[], byte[]> consumer, ConsumerRecords<byte[], byte[]> records) {
        Map<TopicPartition, OffsetAndMetadata> done = new HashMap<>();
        for (ConsumerRecord<byte[], byte[]> record : records) {
            if (record.offset() < stopOffset) {
                done.put(new TopicPartition(record.topic(), record.partition()), new OffsetAndMetadata(record.offset() + 1));
            }
        }
        try {
            if (!done.isEmpty()) {
                consumer.commitSync(done);
            }
        } catch (RebalanceInProgressException | CommitFailedException rebalancing) {
            // Read them again, in case these partitions stay with this member.
            for (TopicPartition partition : done.keySet()) {
                if (consumer.assignment().contains(partition)) {
                    consumer.seek(partition, records.records(partition).get(0).offset());
                }
            }
        }
    }

    static void stream(Member member, Properties settings, String scratch) {
        settings.put("application.id", member.group());
        settings.put("state.dir", scratch + "/" + member.clientId());
        settings.put("commit.interval.ms", "200");
        StreamsBuilder topology = new StreamsBuilder();
        topology.stream(member.topics(), Consumed.with(Serdes.ByteArray(), Serdes.ByteArray())).foreach((key, value) -> {});
        new KafkaStreams(topology.build(), settings).start();
    }
}
