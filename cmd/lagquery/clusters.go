package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/lagquery/lagquery/internal/promclient"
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
	ClientID   string
	// origin says where the brokers were set, for errors.
	origin   string
	prefixes properties.Prefixes
	// With a propertiesFile, security is what that held at start-up.
	security       security.Config
	propertiesFile string
	// prometheus has no URL unless the settings name one.
	prometheus       promclient.Config
	prometheusOrigin string
}

func addClusterFlags(flags *pflag.FlagSet) {
	flags.StringSlice(brokersKey, nil, "Kafka brokers, as `host:port,...`; makes one cluster named default, in place of the file's")
	flags.String(flagName(propertiesKey), "", "Kafka client properties `file`, for TLS, SASL and the brokers; makes one cluster named default")
	flags.String(configKey, "", "YAML settings `file`")
}

// replacesClusters reports whether a flag or variable takes the place of the file's clusters.
// A variable left in a shell must not turn a question away from the file that its command line names.
func (from sources) replacesClusters() bool {
	if asking := from.flags.Lookup(serverKey) != nil; asking && from.flagged(configKey) && !from.flagged(brokersKey) && !from.flagged(propertiesKey) {
		return false
	}
	return from.values.IsSet(brokersKey) || from.values.GetString(propertiesKey) != ""
}

func (from sources) overrideClusters(listed []cluster) ([]cluster, error) {
	if !from.replacesClusters() {
		return listed, nil
	}
	c := cluster{Name: "default", propertiesFile: from.values.GetString(propertiesKey)}
	if from.values.IsSet(brokersKey) {
		c.origin = from.origin(brokersKey)
		c.setBrokers(from.values.GetStringSlice(brokersKey)...)
	}
	if c.propertiesFile == "" {
		if c.prefixes != (properties.Prefixes{}) {
			return nil, fmt.Errorf("%s: the prefix alone secures nothing: add --kafka-properties, with security.protocol=%s in the file", c.origin, c.prefixes.Protocol())
		}
		return []cluster{c}, nil
	}
	if err := c.readProperties(from.flagged(propertiesKey) && !from.flagged(brokersKey)); err != nil {
		return nil, fmt.Errorf("%s: %w", from.origin(propertiesKey), err)
	}
	return []cluster{c}, nil
}

func (c *cluster) setBrokers(lists ...string) {
	c.Brokers, c.prefixes = properties.SplitBrokers(lists...), properties.PrefixesOf(lists...)
}

// readProperties checks the file, and takes its brokers if they come first or no others are set.
func (c *cluster) readProperties(comesFirst bool) error {
	client, err := properties.Read(c.propertiesFile)
	if err != nil {
		return err
	}
	if c.security = client.Security; len(c.Brokers) == 0 || comesFirst && len(client.Brokers) > 0 {
		c.Brokers, c.prefixes, c.origin = client.Brokers, client.Prefixes, c.propertiesFile+": bootstrap.servers"
	}
	if len(c.Brokers) == 0 {
		return fmt.Errorf("%s has no bootstrap.servers: add it, or give the brokers beside the file", c.propertiesFile)
	}
	if c.checkPrefixes(client.Security) != nil {
		return fmt.Errorf("%s gives less protection than the brokers' prefix asks for: set security.protocol=%s", c.propertiesFile, c.prefixes.Protocol())
	}
	return nil
}

// checkPrefixes keeps an address such as SASL_SSL://host:9093 from being reached in plaintext.
func (c cluster) checkPrefixes(config security.Config) error {
	switch {
	case c.prefixes.TLS && !config.Has(security.TLS):
		return errors.New("the prefix asks for TLS, which is off: add tls: true, or a tls block")
	case c.prefixes.SASL && !config.Has(security.Mechanism):
		return errors.New("the prefix asks for SASL, which is off: add a sasl block")
	}
	return nil
}

// loadSecurity reads a properties file afresh, as it may hold a password that has been rotated.
// A pipe can be read only once.
func (c cluster) loadSecurity() (security.Config, error) {
	if info, err := os.Stat(c.propertiesFile); c.propertiesFile == "" || err == nil && !info.Mode().IsRegular() {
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
	config := kafkaclient.Config{
		Brokers: c.Brokers, Security: connector, Timeout: s.KafkaTimeout, ShowKeys: s.ShowKeys, OnRequest: s.Metrics.KafkaCounter(c.Name),
		ClientID: cmp.Or(c.ClientID, s.KafkaClientID), Budget: s.Budget,
	}
	if s.Metrics != nil {
		config.Meter = s.Metrics.BudgetMeter(c.Name)
	}
	client, err := kafkaclient.New(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.origin, err)
	}
	return client, nil
}

// newPrometheus gives nil for a cluster that names none.
func (c cluster) newPrometheus() (service.Prometheus, error) {
	if c.prometheus.URL == nil {
		return nil, nil
	}
	client, err := promclient.New(c.prometheus)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.prometheusOrigin, err)
	}
	return client, nil
}

func newClients(s settings) (clusters []service.Cluster, closeAll func(), err error) {
	if s.Budget, err = kafkaclient.NewBudget(s.ReadLimits); err != nil {
		return nil, nil, err
	}
	if limits := s.Budget.Limits(); s.Metrics != nil {
		s.Metrics.ShowBudget(limits.PerCall, limits.PerSecond, limits.InFlight, s.Budget.InFlight)
	}
	var clients []*kafkaclient.Client
	closeAll = func() {
		for _, client := range clients {
			client.Close()
		}
	}
	for _, c := range s.Clusters {
		prometheus, err := c.newPrometheus()
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		client, err := c.newClient(s)
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		clients = append(clients, client)
		clusters = append(clusters, service.Cluster{Name: c.Name, Default: c.Default, AllowReset: c.AllowReset, Kafka: client, Prometheus: prometheus})
	}
	return clusters, closeAll, nil
}
