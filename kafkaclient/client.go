// Package kafkaclient reads a consumer group's position from Kafka.
//
// It uses sarama.Broker for connections and the wire format, and does its own routing and retries:
// in sarama.Client one slow broker blocks every look-up, and nothing can be cancelled.
package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/IBM/sarama"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rcrowley/go-metrics"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/commitlog"
	"github.com/lagquery/lagquery/kafkaclient/internal/memo"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/service/lag"
)

// DefaultTimeout keeps a call under 3 s when a broker is silent.
const DefaultTimeout = 2500 * time.Millisecond

const rememberedGroups, awaitedGroups = 10_000, 128

// Config describes one cluster.
type Config struct {
	// Brokers are bootstrap addresses, as host:port.
	Brokers  []string
	ClientID string
	// Timeout bounds one reading of a group, retries included.
	Timeout time.Duration
	// ShowKeys lets a diagnosis quote a record key, rather than its hash.
	ShowKeys bool
	// OnRequest, if set, is told of every request by its name in Kafka's protocol, and whether it
	// went unanswered.
	OnRequest func(request string, failed bool)
	// Dial opens connections to brokers. Nil means plain TCP.
	Dial DialFunc
	// Security adds TLS and SASL to them. Nil means neither.
	Security *security.Connector
	// Budget should be the same for all clients of a process. Nil gives this one its own, with the default limits.
	Budget *Budget
	// Meter may be nil.
	Meter BudgetMeter
}

// DialFunc opens a connection, as net.Dialer's DialContext does.
type DialFunc = wire.DialFunc

// Client reads from one cluster. It sends nothing unless it is asked, and is safe for concurrent use.
type Client struct {
	budget    *budget.Cluster
	config    Config
	cluster   *cluster.Cluster
	commitLog *commitlog.Reader
	life      context.Context
	stop      context.CancelFunc
	routes    *lru.Cache[string, route]
	listing   listing

	// awaited are routes to groups that do not exist, for which gates may be waiting. They are
	// apart, so that mistyped names push no real group out.
	awaited      memo.Memory[string, route]
	scans        memo.Memory[place, rememberedScan]
	ages         memo.Memory[place, lag.Stamp]
	largeBatches memo.Memory[lag.TopicPartition, struct{}]
	largeTopics  memo.Memory[string, struct{}]
	inflations   memo.Memory[string, int64]
	noMarkers    memo.Memory[place, struct{}]
	transactions memo.Memory[place, lag.Transaction]
	strays       memo.Memory[string, strays]
	noConfigs    memo.Memory[*cluster.Node, struct{}]
	quotas       memo.Memory[struct{}, []lag.Quota]
	offsetSizes  memo.Memory[sizeKey, float64]
}

// Sarama's meters would start a ticker that never stops, and nothing here reads them.
var disableSaramaMetrics = sync.OnceFunc(func() { metrics.UseNilMetrics = true })

// New checks the configuration. It does not connect.
func New(config Config) (*Client, error) {
	if err := checkAddresses(config.Brokers); err != nil {
		return nil, err
	}
	config.ClientID = cmp.Or(config.ClientID, "lagquery")
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	disableSaramaMetrics()

	base := sarama.NewConfig()
	base.ClientID = config.ClientID
	base.Version = sarama.MaxVersion // negotiation only ever lowers a request's version
	base.Net.ReadTimeout = 2 * config.Timeout
	base.Net.WriteTimeout = 2 * config.Timeout
	if err := base.Validate(); err != nil {
		return nil, fmt.Errorf("kafka settings: %w", err)
	}
	if config.Budget == nil {
		config.Budget, _ = NewBudget(BudgetLimits{}) // the defaults are large enough
	}
	c := &Client{
		budget:       config.Budget.Cluster(config.Meter),
		config:       config,
		routes:       memo.NewCache[string, route](rememberedGroups),
		awaited:      memo.New[string, route](awaitedGroups),
		scans:        memo.New[place, rememberedScan](rememberedScans),
		ages:         memo.New[place, lag.Stamp](rememberedScans),
		largeBatches: memo.New[lag.TopicPartition, struct{}](rememberedScans),
		largeTopics:  memo.New[string, struct{}](rememberedGroups),
		inflations:   memo.New[string, int64](rememberedGroups),
		noMarkers:    memo.New[place, struct{}](rememberedScans),
		transactions: memo.New[place, lag.Transaction](rememberedScans),
		strays:       memo.New[string, strays](rememberedGroups),
		noConfigs:    memo.New[*cluster.Node, struct{}](awaitedGroups),
		quotas:       memo.New[struct{}, []lag.Quota](1),
		offsetSizes:  memo.New[sizeKey, float64](rememberedGroups),
	}
	c.life, c.stop = context.WithCancel(context.Background())
	c.cluster = cluster.New(c.life, config.Brokers, wire.Options{Sarama: base, Dial: config.Dial, Security: config.Security, OnRequest: config.OnRequest}, c.budget)
	c.commitLog = commitlog.NewReader(c.life, c.cluster, config.Timeout)
	return c, nil
}

func checkAddresses(addresses []string) error {
	if len(addresses) == 0 {
		return errors.New("no brokers: give at least one host:port")
	}
	for _, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		number, portErr := strconv.ParseUint(port, 10, 16)
		if err != nil || host == "" || portErr != nil || number == 0 {
			return fmt.Errorf("broker %q is not host:port, such as kafka-1:9092", address)
		}
	}
	return nil
}

// Close ends requests in flight and closes every connection.
func (c *Client) Close() {
	c.stop()
	c.cluster.Close()
}

// bounded limits the time of one reading. It ends before the caller's deadline, so that a partial answer
// still reaches them.
func (c *Client) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return c.boundedBy(ctx, c.config.Timeout)
}

func (*Client) boundedBy(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)*9/10)
	}
	return context.WithTimeout(ctx, limit)
}

// Protection describes the TLS and SASL in use.
func (c *Client) Protection() string { return cmp.Or(c.config.Security, security.Plaintext()).String() }
