import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.connect.cli.ConnectStandalone;
import org.apache.kafka.connect.converters.ByteArrayConverter;
import org.apache.kafka.connect.runtime.Herder;
import org.apache.kafka.connect.runtime.rest.entities.ConnectorInfo;
import org.apache.kafka.connect.util.FutureCallback;

/**
 * One sink task on a standalone Connect worker. Each is a connector of its own, in the group that its
 * settings name, so that members can come and go one at a time, as they do with workers.
 */
public class ConnectMember extends Workloads.Member {
    /** The flush interval is a worker's setting, so there is a worker for each. */
    static final Map<String, Herder> workers = new ConcurrentHashMap<>();

    ConnectMember(String id) {
        super(id);
    }

    public static void main(String[] args) throws IOException {
        Workloads.host(ConnectMember::new);
    }

    @Override
    void work() throws Exception {
        Herder worker = workers.computeIfAbsent(options.get("flushMillis"), this::startWorker);
        var connector = new HashMap<>(Map.of("name", getName(), "connector.class", PacedSink.class.getName(), "topics", options.get("topic")));
        settings.forEach((key, value) -> connector.put("consumer.override." + key, (String) value));
        var created = new FutureCallback<Herder.Created<ConnectorInfo>>();
        worker.putConnectorConfig(getName(), connector, false, created);
        created.get();
        sleepUntil(Long.MAX_VALUE);
        var deleted = new FutureCallback<Herder.Created<ConnectorInfo>>();
        worker.deleteConnectorConfig(getName(), deleted);
        deleted.get();
    }

    Herder startWorker(String flushMillis) {
        return new ConnectStandalone().startConnect(new HashMap<>(Map.of(
            "bootstrap.servers", settings.getProperty("bootstrap.servers"),
            "listeners", "http://127.0.0.1:0",
            "plugin.discovery", "service_load",
            "key.converter", ByteArrayConverter.class.getName(),
            "value.converter", ByteArrayConverter.class.getName(),
            "offset.storage.file.filename", Path.of(options.get("scratch"), "offsets-" + flushMillis).toString(),
            "offset.flush.interval.ms", flushMillis))).herder();
    }
}
