package cluster

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// TopicConfig is what a topic's settings say of losing and hiding records.
type TopicConfig struct {
	// Retention is 0 if it keeps records whatever their age.
	Retention lag.Maybe[time.Duration]
	// RetentionBytes is 0 if it keeps them whatever a partition's size.
	RetentionBytes, SegmentBytes int64
	Compacts                     bool
	MinInSync                    int
}

// SettingLifetime is short, as people change settings during an incident.
const SettingLifetime = 5 * time.Second

// Configs asks n about the topics that were not just read. It leaves out those that cannot be.
func (c *Cluster) Configs(ctx context.Context, n *Node, topics []string) (map[string]TopicConfig, error) {
	known := map[string]TopicConfig{}
	var wanted []string
	for _, topic := range topics {
		if config, found := c.configs.Recall(topic); config.Known {
			known[topic] = config.Value
		} else if !found && !c.Refused(ConfigsACL(topic)) {
			wanted = append(wanted, topic)
		}
	}
	if len(wanted) == 0 {
		return known, nil
	}
	answers, err := n.configs.Ask(ctx, wanted...)
	for _, topic := range wanted {
		if config, found := answers[topic]; found {
			known[topic] = config
		}
	}
	return known, err
}

func (c *Cluster) configsSender(n *Node) func(context.Context, []string) (map[string]TopicConfig, error) {
	return func(ctx context.Context, topics []string) (map[string]TopicConfig, error) {
		request := &sarama.DescribeConfigsRequest{Version: 4}
		for _, topic := range wire.Distinct(topics) {
			request.Resources = append(request.Resources, &sarama.ConfigResource{
				Type: sarama.TopicResource, Name: topic, ConfigNames: []string{"retention.ms", "retention.bytes", "segment.bytes", "cleanup.policy", "min.insync.replicas"},
			})
		}
		response, err := wire.Call(ctx, n.Pool, (*sarama.Broker).DescribeConfigs, request)
		if err != nil {
			return nil, err
		}
		answers := map[string]TopicConfig{}
		for _, resource := range response.Resources {
			if err := wire.Check(sarama.KError(resource.ErrorCode)); errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
				c.NoteRefusal(ConfigsACL(resource.Name))
			} else if err == nil {
				answers[resource.Name] = configOf(resource.Configs)
			}
			config, read := answers[resource.Name]
			c.configs.Keep(resource.Name, lag.Maybe[TopicConfig]{Value: config, Known: read}, SettingLifetime)
		}
		return answers, nil
	}
}

func configOf(entries []*sarama.ConfigEntry) TopicConfig {
	values := map[string]string{}
	for _, entry := range entries {
		values[entry.Name] = entry.Value
	}
	config := TopicConfig{Compacts: strings.Contains(values["cleanup.policy"], "compact")}
	config.MinInSync, _ = strconv.Atoi(values["min.insync.replicas"]) // 0 where the broker has no such setting
	const century = 100 * 365 * 24 * time.Hour
	millis, err := strconv.ParseInt(values["retention.ms"], 10, 64)
	config.Retention.Known = err == nil
	if !strings.Contains(values["cleanup.policy"], "delete") {
		return config
	}
	if millis >= 0 && millis <= century.Milliseconds() {
		config.Retention.Value = time.Duration(max(1, millis)) * time.Millisecond
	}
	if bytes, err := strconv.ParseInt(values["retention.bytes"], 10, 64); err == nil && bytes >= 0 {
		config.RetentionBytes = max(1, bytes)
		config.SegmentBytes, _ = strconv.ParseInt(values["segment.bytes"], 10, 64)
	}
	return config
}
