import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/**
 * A sink that works at the pace of the member that it is named after. With a commitCount, it is like
 * one that writes files of that many records: it commits only whole files, as soon as it has one.
 */
public class PacedSink extends SinkConnector {
    Map<String, String> settings;

    @Override
    public void start(Map<String, String> settings) {
        this.settings = settings;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int maxTasks) {
        return List.of(settings);
    }

    @Override
    public Class<PacedTask> taskClass() {
        return PacedTask.class;
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public String version() {
        return "1";
    }

    @Override
    public void stop() {}

    public static class PacedTask extends SinkTask {
        final Map<TopicPartition, OffsetAndMetadata> filed = new HashMap<>();
        Workloads.Member member;
        long commitCount;

        @Override
        public void start(Map<String, String> settings) {
            member = Workloads.members.get(settings.get("name"));
            commitCount = (long) member.number("commitCount");
        }

        @Override
        public void put(Collection<SinkRecord> records) {
            for (SinkRecord record : records) {
                member.handle(record.kafkaPartition(), record.kafkaOffset());
                long next = record.kafkaOffset() + 1;
                if (commitCount > 0 && next % commitCount == 0) {
                    filed.put(new TopicPartition(record.topic(), record.kafkaPartition()), new OffsetAndMetadata(next));
                    context.requestCommit();
                }
            }
        }

        @Override
        public Map<TopicPartition, OffsetAndMetadata> preCommit(Map<TopicPartition, OffsetAndMetadata> delivered) {
            if (commitCount == 0) {
                return delivered;
            }
            var whole = new HashMap<>(filed);
            whole.keySet().retainAll(delivered.keySet());
            filed.keySet().removeAll(whole.keySet());
            return whole;
        }

        @Override
        public String version() {
            return "1";
        }

        @Override
        public void stop() {}
    }
}
