import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;

/**
 * Hosts the paced consumers of the accuracy benchmark. Each line of input is a member's id and then
 * KEY=VALUE words. The first line for an id starts that member, and later ones change it. A key with
 * a dot is a Kafka client setting. It ends when its input does, and prints:
 *
 * <pre>
 * ready                                 once, first
 * ID at MILLIS PARTITION NEXT_OFFSET    how far the handler has got
 * ID ended [ERROR]
 * </pre>
 */
public class Workloads {
    static final Map<String, Member> members = new ConcurrentHashMap<>();

    public static void main(String[] args) throws IOException {
        host(Member::new);
    }

    static void host(Function<String, Member> newMember) throws IOException {
        System.out.println("ready");
        Executors.newSingleThreadScheduledExecutor().scheduleAtFixedRate(Workloads::report, 0, 100, TimeUnit.MILLISECONDS);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            Member member = members.computeIfAbsent(words[0], newMember);
            for (String word : Arrays.copyOfRange(words, 1, words.length)) {
                String[] pair = word.split("=", 2);
                if (pair[0].contains(".")) {
                    member.settings.put(pair[0], pair[1]);
                } else {
                    member.options.put(pair[0], pair[1]);
                }
            }
            if (member.getState() == Thread.State.NEW) {
                member.start();
            }
        }
        Runtime.getRuntime().halt(0);
    }

    static void report() {
        var lines = new StringBuilder();
        long now = System.currentTimeMillis();
        for (Member member : members.values()) {
            for (Integer partition : member.unreported.keySet()) {
                lines.append(member.getName() + " at " + now + " " + partition + " " + member.unreported.remove(partition) + "\n");
            }
        }
        System.out.print(lines);
    }

    static class Member extends Thread {
        static final long SECOND = 1_000_000_000L;
        static final long NAP = SECOND / 40;

        final Properties settings = new Properties();
        final Map<String, String> options = new ConcurrentHashMap<>();
        final Map<Integer, Long> unreported = new ConcurrentHashMap<>();
        Random random;
        long due;
        long redrawAt;
        double speed;

        Member(String id) {
            super(id);
        }

        boolean is(String option) {
            return Boolean.parseBoolean(options.get(option));
        }

        double number(String option) {
            return Double.parseDouble(options.get(option));
        }

        @Override
        public void run() {
            String failure = "";
            try {
                random = new Random(Long.parseLong(options.get("seed")));
                work();
            } catch (Exception | Error error) {
                error.printStackTrace();
                failure = error.toString().replace('\n', ' ');
            }
            System.out.println(getName() + " ended " + failure);
        }

        /** Returns once the member has been told to stop, and has left its group. */
        void work() throws Exception {
            if (settings.containsKey("application.id")) {
                stream();
            } else {
                consume();
            }
        }

        void sleepUntil(long epochMillis) {
            while (System.currentTimeMillis() < epochMillis && !is("stop")) {
                LockSupport.parkNanos(4 * NAP);
            }
        }

        /** Takes 1/capacity seconds by the clock, and makes up for as much as a second without CPU. */
        void handle(int partition, long offset) {
            while (is("hung") && !is("stop")) {
                LockSupport.parkNanos(4 * NAP);
            }
            long now = System.nanoTime();
            if (due == 0) {
                due = redrawAt = now;
            }
            if (now >= redrawAt) {
                speed = Math.max(0.5, 1 + number("jitter") * random.nextGaussian());
                redrawAt = now + SECOND;
            }
            due = Math.max(due, now - SECOND) + (long) (SECOND / (number("capacity") * speed));
            if (due - now > NAP && !is("stop")) {
                LockSupport.parkNanos(due - now);
            }
            unreported.put(partition, offset + 1);
        }

        void consume() {
            String topic = options.get("topic");
            boolean commitsItself = settings.get("enable.auto.commit").equals("false");
            try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
                if (is("manual")) {
                    consumer.assign(consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList());
                } else {
                    consumer.subscribe(List.of(topic));
                }
                while (!is("stop")) {
                    int stuck = (int) number("stuck");
                    consumer.pause(consumer.assignment().stream().filter(p -> p.partition() == stuck).toList());
                    Map<TopicPartition, OffsetAndMetadata> done = new HashMap<>();
                    for (var record : consumer.poll(Duration.ofMillis(500))) {
                        if (record.partition() != stuck) {
                            sleepUntil(record.timestamp() + (long) number("delayMillis"));
                            handle(record.partition(), record.offset());
                            long next = record.offset() + (is("offByOne") ? 0 : 1);
                            done.put(new TopicPartition(topic, record.partition()), new OffsetAndMetadata(next));
                        }
                    }
                    if (commitsItself && !done.isEmpty() && !is("mute")) {
                        commit(consumer, done);
                    }
                }
            }
        }

        static void commit(KafkaConsumer<?, ?> consumer, Map<TopicPartition, OffsetAndMetadata> done) {
            try {
                consumer.commitSync(done);
            } catch (RebalanceInProgressException | CommitFailedException rebalancing) {
                // Whoever gets these partitions next reads the records again.
            }
        }

        void stream() {
            var topology = new StreamsBuilder();
            topology.stream(options.get("topic"), Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .processValues(() -> new ContextualFixedKeyProcessor<byte[], byte[], byte[]>() {
                    @Override
                    public void process(FixedKeyRecord<byte[], byte[]> record) {
                        context().recordMetadata().ifPresent(source -> handle(source.partition(), source.offset()));
                        context().forward(record);
                    }
                })
                .to(options.get("topic") + "-out", Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
            try (var streams = new KafkaStreams(topology.build(), settings)) {
                streams.setUncaughtExceptionHandler(error -> StreamThreadExceptionResponse.SHUTDOWN_CLIENT);
                streams.start();
                while (!is("stop")) {
                    if (streams.state() == KafkaStreams.State.ERROR) {
                        throw new IllegalStateException("the Streams application failed");
                    }
                    LockSupport.parkNanos(SECOND / 2);
                }
            }
        }
    }
}
