package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/kafkaclient/properties"
	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/service"
)

const propertiesKey = "kafka_properties"

type cluster struct {
	Name       string
	Brokers    []string
	Default    bool
	AllowReset bool
	// origin says where the brokers were set, for errors.
	origin string
	// At most one of these is set.
	security       security.Config
	propertiesFile string
}

func addClusterFlags(flags *pflag.FlagSet) {
	flags.StringSlice(brokersKey, nil, "Kafka brokers, as `host:port,...`; makes one cluster named default, in place of the file's")
	flags.String(flagName(propertiesKey), "", "Kafka client properties `file`, for TLS, SASL and the brokers; makes one cluster named default")
	flags.String(configKey, "", "YAML settings `file`")
}

// overrideClusters lets a flag or variable replace the file's clusters.
func (from sources) overrideClusters(listed []cluster) ([]cluster, error) {
	c := cluster{Name: "default", propertiesFile: from.values.GetString(propertiesKey)}
	if from.values.IsSet(brokersKey) {
		c.Brokers, c.origin = properties.SplitBrokers(from.values.GetStringSlice(brokersKey)...), from.origin(brokersKey)
	} else if c.propertiesFile == "" {
		return listed, nil
	}
	if c.propertiesFile != "" {
		if err := c.readProperties(); err != nil {
			return nil, fmt.Errorf("%s: %w", from.origin(propertiesKey), err)
		}
	}
	return []cluster{c}, nil
}

// readProperties checks the file, and takes its brokers unless others are set.
func (c *cluster) readProperties() error {
	client, err := properties.Read(c.propertiesFile)
	if err != nil || len(c.Brokers) > 0 {
		return err
	}
	if c.Brokers, c.origin = client.Brokers, c.propertiesFile+": bootstrap.servers"; len(c.Brokers) == 0 {
		return fmt.Errorf("%s has no bootstrap.servers: add it, or give the brokers beside the file", c.propertiesFile)
	}
	return nil
}

// loadSecurity reads a properties file afresh, as it may hold a password that has been rotated.
func (c cluster) loadSecurity() (security.Config, error) {
	if c.propertiesFile == "" {
		return c.security, nil
	}
	client, err := properties.Read(c.propertiesFile)
	return client.Security, err
}

func (c cluster) newClient(s settings) (*kafkaclient.Client, error) {
	connector, err := security.New(c.loadSecurity)
	if err != nil {
		return nil, err
	}
	client, err := kafkaclient.New(kafkaclient.Config{
		Brokers: c.Brokers, Security: connector, Timeout: s.KafkaTimeout, ShowKeys: s.ShowKeys, OnRequest: s.Metrics.KafkaCounter(c.Name),
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.origin, err)
	}
	return client, nil
}

func newClients(s settings) (clusters []service.Cluster, closeAll func(), err error) {
	var clients []*kafkaclient.Client
	closeAll = func() {
		for _, client := range clients {
			client.Close()
		}
	}
	for _, c := range s.Clusters {
		client, err := c.newClient(s)
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		clients = append(clients, client)
		clusters = append(clusters, service.Cluster{Name: c.Name, Default: c.Default, AllowReset: c.AllowReset, Kafka: client})
	}
	return clusters, closeAll, nil
}
