import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.MapPropertySource;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/**
 * One instance of a Spring application. It puts three consumers in the group: for TOPIC, TOPIC-retry
 * and TOPIC-dlt. After failNext=true, one record fails, and is tried again retryMillis later.
 */
public class SpringMember extends Workloads.Member {
    SpringMember(String id) {
        super(id);
    }

    public static void main(String[] args) throws IOException {
        Workloads.host(SpringMember::new);
    }

    @Override
    void work() {
        try (var context = new AnnotationConfigApplicationContext()) {
            var properties = new HashMap<String, Object>(options);
            properties.put("clientId", settings.get("client.id"));
            context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("member", properties));
            context.registerBean(SpringMember.class, () -> this);
            context.register(Application.class);
            context.refresh();
            sleepUntil(Long.MAX_VALUE);
        }
    }

    // With no group of its own, the listener shares the factory's with its retry topics.
    @RetryableTopic(attempts = "2", backOff = @BackOff(delayString = "${retryMillis}"), autoCreateTopics = "false")
    @KafkaListener(topics = "${topic}", clientIdPrefix = "${clientId}")
    public void listen(ConsumerRecord<byte[], byte[]> record) {
        if (!record.topic().equals(options.get("topic"))) {
            return;
        }
        handle(record.partition(), record.offset());
        if (options.remove("failNext", "true")) {
            throw new IllegalStateException("this record fails once");
        }
    }

    @EnableKafka
    @Configuration(proxyBeanMethods = false)
    static class Application {
        @Bean
        ConcurrentKafkaListenerContainerFactory<byte[], byte[]> kafkaListenerContainerFactory(SpringMember member) {
            var settings = new HashMap<String, Object>();
            member.settings.forEach((key, value) -> settings.put((String) key, value));
            var factory = new ConcurrentKafkaListenerContainerFactory<byte[], byte[]>();
            factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer()));
            return factory;
        }

        @Bean
        DefaultKafkaProducerFactory<byte[], byte[]> producerFactory(SpringMember member) {
            Map<String, Object> settings = Map.of("bootstrap.servers", member.settings.get("bootstrap.servers"));
            return new DefaultKafkaProducerFactory<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
        }

        @Bean
        KafkaTemplate<byte[], byte[]> kafkaTemplate(DefaultKafkaProducerFactory<byte[], byte[]> producers) {
            return new KafkaTemplate<>(producers);
        }

        @Bean
        ThreadPoolTaskScheduler taskScheduler() {
            return new ThreadPoolTaskScheduler();
        }
    }
}
