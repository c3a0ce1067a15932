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
}

// Client reads from one cluster. It sends nothing unless it is asked, and is safe for concurrent use.
type Client struct {
	config  Config
	sarama  *sarama.Config
	life    context.Context
	stop    context.CancelFunc
	routes  *lru.Cache[string, route]
	listing listing

	// awaited are routes to groups that do not exist, for which gates may be waiting. They are
	// apart, so that mistyped names push no real group out.
	awaited      memory[string, route]
	scans        memory[place, rememberedScan]
	ages         memory[place, lag.Stamp]
	largeBatches memory[lag.TopicPartition, struct{}]
	refusals     memory[acl, struct{}]
	retentions   memory[string, time.Duration]

	mu      sync.Mutex
	nodes   map[string]*node // by address
	brokers map[int32]string // addresses by id, from the newest metadata
	// lastGood is the address that most recently answered a question that any broker can.
	lastGood string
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

	wire := sarama.NewConfig()
	wire.ClientID = config.ClientID
	wire.Version = sarama.MaxVersion // negotiation only ever lowers a request's version
	wire.Net.ReadTimeout = 2 * config.Timeout
	wire.Net.WriteTimeout = 2 * config.Timeout
	if err := wire.Validate(); err != nil {
		return nil, fmt.Errorf("kafka settings: %w", err)
	}
	c := &Client{
		config: config, sarama: wire, nodes: map[string]*node{},
		routes:       newCache[string, route](rememberedGroups),
		awaited:      newMemory[string, route](awaitedGroups),
		scans:        newMemory[place, rememberedScan](rememberedScans),
		ages:         newMemory[place, lag.Stamp](rememberedScans),
		largeBatches: newMemory[lag.TopicPartition, struct{}](rememberedScans),
		refusals:     newMemory[acl, struct{}](rememberedGroups),
		retentions:   newMemory[string, time.Duration](rememberedGroups),
	}
	c.life, c.stop = context.WithCancel(context.Background())
	return c, nil
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // fails only for a size below one
	return cache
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
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		n.pool.closeIdle(0)
	}
}

// budget bounds one reading. It ends before the caller's deadline, so that a partial answer
// still reaches them.
func (c *Client) budget(ctx context.Context) (context.Context, context.CancelFunc) {
	return c.budgetOf(ctx, c.config.Timeout)
}

func (*Client) budgetOf(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)*9/10)
	}
	return context.WithTimeout(ctx, limit)
}
