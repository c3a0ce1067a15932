package settings

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/internal/promclient"
)

func (f *settingsFile) readPrometheus(c *Cluster, key string, node *yaml.Node) error {
	config := &c.prometheus
	c.prometheusOrigin = f.placeOf(key, node)
	switch err := f.readMapping(node, f.prometheusReaders(config)); {
	case err != nil:
		return err
	case config.URL == nil:
		return f.errorAt(node, "%s has no url: add one, such as url: http://prometheus:9090", key)
	case config.URL.User != nil && config.TokenFile != "":
		return f.errorAt(node, "%s has both a user in its url and a token_file: keep one", key)
	}
	return nil
}

func (f *settingsFile) prometheusReaders(config *promclient.Config) readers {
	return readers{
		"url":        f.scalar(parsedInto(&config.URL, promclient.ParseURL)),
		"token_file": f.pathInto(&config.TokenFile),
		"labels":     func(key string, node *yaml.Node) error { return f.readLabels(config, key, node) },
	}
}

func (f *settingsFile) readLabels(config *promclient.Config, key string, node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return f.errorAt(node, "%s takes names with their values, such as {cluster: prod}", key)
	}
	config.Labels = map[string]string{}
	names := readers{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0].Value
		if err := promclient.CheckLabel(name); err != nil {
			return f.errorAt(pair[0], "%s: %w", key, err)
		}
		names[name] = f.scalar(func(text string) error {
			config.Labels[name] = text
			return nil
		})
	}
	return f.readMapping(node, names)
}
