package main

import (
	"cmp"
	"fmt"

	"github.com/lagquery/lagquery/internal/settings"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/server/metrics"
	"github.com/lagquery/lagquery/service"
)

// newClient takes nil for no metrics, and nil for a budget of the client's own.
func newClient(c settings.Cluster, s settings.Settings, budget *kafkaclient.Budget, counters *metrics.Metrics) (*kafkaclient.Client, error) {
	connector, err := security.New(c.LoadSecurity)
	if err != nil {
		return nil, err
	}
	config := kafkaclient.Config{
		Brokers: c.Brokers, Security: connector, Timeout: s.KafkaTimeout, ShowKeys: s.ShowKeys, OnRequest: counters.KafkaCounter(c.Name),
		ClientID: cmp.Or(c.ClientID, s.KafkaClientID), Budget: budget,
	}
	if counters != nil {
		config.Meter = counters.BudgetMeter(c.Name)
	}
	client, err := kafkaclient.New(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Origin, err)
	}
	return client, nil
}

func newClients(s settings.Settings, counters *metrics.Metrics) (clusters []service.Cluster, closeAll func(), err error) {
	budget, err := kafkaclient.NewBudget(s.ReadLimits)
	if err != nil {
		return nil, nil, err
	}
	if limits := budget.Limits(); counters != nil {
		counters.ShowBudget(limits.PerCall, limits.PerSecond, limits.InFlight, budget.InFlight)
	}
	var clients []*kafkaclient.Client
	closeAll = func() {
		for _, client := range clients {
			client.Close()
		}
	}
	for _, c := range s.Clusters {
		prometheus, err := c.NewPrometheus()
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		client, err := newClient(c, s, budget, counters)
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		clients = append(clients, client)
		clusters = append(clusters, service.Cluster{Name: c.Name, Default: c.Default, AllowReset: c.AllowReset, Kafka: client, Prometheus: prometheus})
	}
	return clusters, closeAll, nil
}
