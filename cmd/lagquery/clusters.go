package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
)

const propertiesKey = "kafka_properties"

type cluster struct {
	Name    string
	Brokers []string
	Default bool
	// origin says where the brokers were set, for errors.
	origin string
}

func addClusterFlags(flags *pflag.FlagSet) {
	flags.StringSlice(brokersKey, nil, "Kafka brokers, as `host:port,...`; makes one cluster named default, in place of the file's")
	flags.String(configKey, "", "YAML settings `file`")
}

// overrideClusters lets a flag or variable replace the file's clusters.
func (from sources) overrideClusters(listed []cluster) ([]cluster, error) {
	if !from.values.IsSet(brokersKey) {
		return listed, nil
	}
	brokers := splitBrokers(from.values.GetStringSlice(brokersKey)...)
	return []cluster{{Name: "default", Brokers: brokers, origin: from.origin(brokersKey)}}, nil
}

func newClients(s settings) (clusters []service.Cluster, closeAll func(), err error) {
	var clients []*kafkaclient.Client
	closeAll = func() {
		for _, client := range clients {
			client.Close()
		}
	}
	for _, c := range s.Clusters {
		client, err := kafkaclient.New(kafkaclient.Config{Brokers: c.Brokers, Timeout: s.KafkaTimeout, ShowKeys: s.ShowKeys})
		if err != nil {
			closeAll()
			return nil, nil, fmt.Errorf("%s: %w", c.origin, err)
		}
		clients = append(clients, client)
		clusters = append(clusters, service.Cluster{Name: c.Name, Default: c.Default, Kafka: client})
	}
	return clusters, closeAll, nil
}
