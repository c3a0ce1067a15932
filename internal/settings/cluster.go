package settings

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/lagquery/lagquery/internal/promclient"
	"github.com/lagquery/lagquery/kafkaclient/properties"
	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/service"
)

const propertiesKey = "kafka_properties"

// Cluster is one Kafka cluster, with how to reach it.
type Cluster struct {
	Name       string
	Brokers    []string
	Default    bool
	AllowReset bool
	ClientID   string
	// Origin says where the brokers were set, for errors.
	Origin   string
	prefixes properties.Prefixes
	// With a propertiesFile, security is what that held at start-up.
	security       security.Config
	propertiesFile string
	// warnings are about that file.
	warnings []string
	// prometheus has no URL unless the settings name one.
	prometheus       promclient.Config
	prometheusOrigin string
}

// AddClusterFlags adds the flags that say which clusters to serve.
func AddClusterFlags(flags *pflag.FlagSet) {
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

// warnOfReplaced names a variable that does so, as it may have been left in a shell.
func (from sources) warnOfReplaced(clusters []Cluster) []string {
	if len(clusters) == 0 || from.flagged(brokersKey) || from.flagged(propertiesKey) {
		return nil
	}
	key := propertiesKey
	if from.values.IsSet(brokersKey) {
		key = brokersKey
	}
	return []string{fmt.Sprintf("%s replaces the clusters of %s: unset it to use them", envName(key), from.values.GetString(configKey))}
}

// defaultCluster is the one that flags or variables give.
func (from sources) defaultCluster() (Cluster, error) {
	c := Cluster{Name: "default", propertiesFile: from.values.GetString(propertiesKey)}
	if from.values.IsSet(brokersKey) {
		c.Origin = from.origin(brokersKey)
		c.setBrokers(from.values.GetStringSlice(brokersKey)...)
	}
	if c.propertiesFile == "" {
		if c.prefixes != (properties.Prefixes{}) {
			return c, fmt.Errorf("%s: the prefix alone secures nothing: add --kafka-properties, with security.protocol=%s in the file", c.Origin, c.prefixes.Protocol())
		}
		return c, nil
	}
	if err := c.readProperties(from.flagged(propertiesKey) && !from.flagged(brokersKey)); err != nil {
		return c, fmt.Errorf("%s: %w", from.origin(propertiesKey), err)
	}
	return c, nil
}

func (c *Cluster) setBrokers(lists ...string) {
	c.Brokers, c.prefixes = properties.SplitBrokers(lists...), properties.PrefixesOf(lists...)
}

// readProperties checks the file, and takes its brokers if they come first or no others are set.
func (c *Cluster) readProperties(comesFirst bool) error {
	client, err := properties.Read(c.propertiesFile)
	if c.warnings = client.Warnings; err != nil {
		return err
	}
	if c.security = client.Security; len(c.Brokers) == 0 || comesFirst && len(client.Brokers) > 0 {
		c.Brokers, c.prefixes, c.Origin = client.Brokers, client.Prefixes, c.propertiesFile+": bootstrap.servers"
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
func (c Cluster) checkPrefixes(config security.Config) error {
	switch {
	case c.prefixes.TLS && !config.Has(security.TLS):
		return errors.New("the prefix asks for TLS, which is off: add tls: true, or a tls block")
	case c.prefixes.SASL && !config.Has(security.Mechanism):
		return errors.New("the prefix asks for SASL, which is off: add a sasl block")
	}
	return nil
}

// LoadSecurity reads a properties file afresh, as it may hold a password that has been rotated.
// A pipe can be read only once.
func (c Cluster) LoadSecurity() (security.Config, error) {
	if info, err := os.Stat(c.propertiesFile); c.propertiesFile == "" || err == nil && !info.Mode().IsRegular() {
		return c.security, nil
	}
	client, err := properties.Read(c.propertiesFile)
	return client.Security, err
}

// NewPrometheus gives nil for a cluster that names none.
func (c Cluster) NewPrometheus() (service.Prometheus, error) {
	if c.prometheus.URL == nil {
		return nil, nil
	}
	client, err := promclient.New(c.prometheus)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.prometheusOrigin, err)
	}
	return client, nil
}

// OnlyCluster returns the cluster with the name, as a list of one.
func (s Settings) OnlyCluster(name string) ([]Cluster, error) {
	var names []string
	for _, c := range s.Clusters {
		if names = append(names, c.Name); c.Name == name {
			return []Cluster{c}, nil
		}
	}
	return nil, fmt.Errorf("unknown cluster %q: %s", name, suggest(name, names))
}
