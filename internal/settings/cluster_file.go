package settings

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/kafkaclient/properties"
	"github.com/lagquery/lagquery/kafkaclient/security"
)

func (f *settingsFile) readClusters(key string, list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode {
		return f.errorAt(list, `%s must be a list: start each cluster with "- name: NAME"`, key)
	}
	earlier := clusterNames{taken: map[string]bool{}}
	for _, item := range list.Content {
		c, err := f.readCluster(unalias(item))
		if f.warnings = append(f.warnings, c.warnings...); err != nil {
			return err
		}
		if err := earlier.add(c); err != nil {
			return f.errorAt(item, "%s: %w", key, err)
		}
		f.clusters = append(f.clusters, c)
	}
	return nil
}

func (f *settingsFile) readCluster(node *yaml.Node) (Cluster, error) {
	c := Cluster{security: security.Config{}}
	if err := f.readMapping(node, f.clusterReaders(&c)); err != nil {
		return c, err
	}
	if c.propertiesFile == "" {
		if err := c.checkPrefixes(c.security); err != nil {
			return c, fmt.Errorf("%s: %w", c.Origin, err)
		}
		return c, nil
	}
	if len(c.security) > 0 {
		return c, f.errorAt(node, "properties_file is set, and so is tls or sasl: keep one way")
	}
	if err := c.readProperties(false); err != nil {
		return c, f.errorAt(node, "properties_file: %w", err)
	}
	return c, nil
}

func (f *settingsFile) clusterReaders(c *Cluster) readers {
	return readers{
		"name": f.scalar(func(text string) error {
			c.Name = text
			return nil
		}),
		"default": f.scalar(func(text string) (err error) {
			c.Default, err = parseSwitch(text)
			return err
		}),
		"allow_reset": f.scalar(func(text string) (err error) {
			c.AllowReset, err = parseSwitch(text)
			return err
		}),
		"client_id": f.scalar(func(text string) (err error) {
			c.ClientID, err = parseClientID(text)
			return err
		}),
		"properties_file": f.scalar(func(text string) error {
			c.propertiesFile = properties.Beside(f.path, text)
			return nil
		}),
		brokersKey:   func(key string, value *yaml.Node) error { return f.readBrokers(c, key, value) },
		"tls":        func(key string, value *yaml.Node) error { return f.readClusterTLS(c.security, key, value) },
		"prometheus": func(key string, value *yaml.Node) error { return f.readPrometheus(c, key, value) },
		"sasl":       func(key string, value *yaml.Node) error { return f.readClusterSASL(c.security, key, value) },
	}
}

// readBrokers takes a list, or one text with commas as in Kafka's bootstrap.servers.
func (f *settingsFile) readBrokers(c *Cluster, key string, value *yaml.Node) error {
	c.Origin = f.placeOf(key, value)
	items := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		items = value.Content
	}
	var lists []string
	for _, item := range items {
		if item = unalias(item); item.Kind != yaml.ScalarNode || isEmpty(item) {
			return f.errorAt(item, "%s: write each as host:port, with no space after the colon", key)
		}
		lists = append(lists, item.Value)
	}
	c.setBrokers(lists...)
	return nil
}

// clusterNames is what a cluster may not share with those before it.
type clusterNames struct {
	taken     map[string]bool
	ofDefault string
}

func (n *clusterNames) add(c Cluster) error {
	if c.Name == "" {
		return errors.New("a cluster has no name: add name: NAME")
	}
	if len(c.Brokers) == 0 {
		return fmt.Errorf("%q has no brokers: add brokers: [HOST:PORT]", c.Name)
	}
	if n.taken[c.Name] {
		return fmt.Errorf("two have the name %q: rename one", c.Name)
	}
	if c.Default && n.ofDefault != "" {
		return fmt.Errorf("both %q and %q have default: true: keep one", n.ofDefault, c.Name)
	}
	if n.taken[c.Name] = true; c.Default {
		n.ofDefault = c.Name
	}
	return nil
}
