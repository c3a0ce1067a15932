package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/lagquery/lagquery/internal/timespan"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/server/metrics"
)

// settings is everything that an operator can set. A zero limit takes its package's default.
type settings struct {
	Clusters         []cluster
	HTTPAddr         string
	GRPCAddr         string
	Anonymous        bool
	MCP              bool
	LogLevel         slog.Level
	KafkaTimeout     time.Duration
	KafkaClientID    string
	ReadLimits       kafkaclient.BudgetLimits
	Linger           time.Duration
	MaxWatchedGroups int
	ShowKeys         bool
	Access           accessSettings
	Monitoring       monitoringSettings
	// Metrics is set only while serving.
	Metrics *metrics.Metrics
	// Budget is made from ReadLimits, for all clusters.
	Budget *kafkaclient.Budget
}

// option is a setting with one value, which has a key in the file, a variable and a flag.
// Values stay text until parse sees them: viper's conversions would read 30 as 30ns.
type option struct {
	key      string
	fallback string
	usage    string
	isSwitch bool
	// aboutKafka makes it a flag of the commands that can ask Kafka without a server, too.
	aboutKafka bool
	parse      func(s *settings, text string) error
}

var options = []option{
	{
		key: "http_addr", fallback: "127.0.0.1:8080", usage: "`host:port` to serve HTTP on; port 0 takes a free one",
		parse: into(parseAddress, func(s *settings) *string { return &s.HTTPAddr }),
	},
	{
		key: "grpc_addr", fallback: defaultGRPCAddr, usage: "`host:port` to serve gRPC on; port 0 takes a free one",
		parse: into(parseAddress, func(s *settings) *string { return &s.GRPCAddr }),
	},
	{
		key: "anonymous", isSwitch: true, usage: "let callers without credentials read everything, from any address",
		parse: into(parseSwitch, func(s *settings) *bool { return &s.Anonymous }),
	},
	{
		key: "mcp", isSwitch: true, usage: "serve the read calls as tools for assistants, at /mcp",
		parse: into(parseSwitch, func(s *settings) *bool { return &s.MCP }),
	},
	{
		key: "log_level", fallback: "info", usage: "lowest `level` to log: debug, info, warn or error",
		parse: into(parseLevel, func(s *settings) *slog.Level { return &s.LogLevel }),
	},
	{
		key: "kafka_timeout", aboutKafka: true, usage: "longest `duration` that a silent broker can cost a call",
		parse: into(parseDuration, func(s *settings) *time.Duration { return &s.KafkaTimeout }),
	},
	{
		key: "kafka_client_id", aboutKafka: true, usage: "client `id` to give Kafka, on clusters that set no client_id",
		parse: into(parseClientID, func(s *settings) *string { return &s.KafkaClientID }),
	},
	{
		key: "read_bytes_per_call", aboutKafka: true, usage: "`size` of the records that one call may fetch, however long it waits",
		parse: into(sizeFrom(kafkaclient.LeastBudget().PerCall), func(s *settings) *int64 { return &s.ReadLimits.PerCall }),
	},
	{
		key: "read_bytes_per_second", usage: "`size` of the records that all calls may fetch from one cluster each second",
		parse: into(sizeFrom(kafkaclient.LeastBudget().PerSecond), func(s *settings) *int64 { return &s.ReadLimits.PerSecond }),
	},
	{
		key: "read_bytes_in_flight", usage: "`size` of the memory for fetched records and their decompression",
		parse: into(sizeFrom(kafkaclient.LeastBudget().InFlight), func(s *settings) *int64 { return &s.ReadLimits.InFlight }),
	},
	{
		key: "linger", usage: "`duration` to keep watching a group after a question that needed its history",
		parse: into(parseDuration, func(s *settings) *time.Duration { return &s.Linger }),
	},
	{
		key: "max_watched_groups", usage: "largest `number` of groups to watch at once",
		parse: into(parseCount, func(s *settings) *int { return &s.MaxWatchedGroups }),
	},
	{
		key: "show_keys", isSwitch: true, aboutKafka: true, usage: "let a diagnosis quote a hot partition's top key, rather than its hash",
		parse: into(parseSwitch, func(s *settings) *bool { return &s.ShowKeys }),
	},
}

func into[T any](parse func(string) (T, error), field func(*settings) *T) func(*settings, string) error {
	return func(s *settings, text string) (err error) {
		*field(s), err = parse(strings.TrimSpace(text))
		return err
	}
}

func parseAddress(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("%q is not an address: write host:port, such as 127.0.0.1:8080", text)
	}
	return text, nil
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%q is not allowed: write true or false", text)
	}
	return on, nil
}

func parseLevel(text string) (slog.Level, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(text)); err != nil {
		return 0, fmt.Errorf("%q is not a level: write debug, info, warn or error", text)
	}
	return level, nil
}

var errNotPositive = errors.New("must be above zero: leave it out for the default")

func parseDuration(text string) (time.Duration, error) {
	d, err := timespan.Parse(text)
	if err == nil && d <= 0 {
		return 0, errNotPositive
	}
	if err == nil {
		return d, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf("%s has no unit: write %[1]ss for seconds, or use ms, m, h or d", text)
	}
	return 0, fmt.Errorf("%q is not a duration: write one such as 500ms, 30s or 5m", text)
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number: write digits only", text)
	}
	if n <= 0 {
		return 0, errNotPositive
	}
	return n, nil
}

// sizeFrom reads sizes as Kubernetes writes them, or with a B at the end.
func sizeFrom(least int64) func(string) (int64, error) {
	return func(text string) (int64, error) {
		for unit, shift := range map[string]int{"Mi": 20, "Gi": 30} {
			digits, found := strings.CutSuffix(strings.TrimSuffix(text, "B"), unit)
			n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 20)
			if size := int64(n) << shift; found && err == nil && size < least {
				return 0, fmt.Errorf("%s is too little to read with: write %dMiB or more", text, least>>20)
			} else if found && err == nil {
				return size, nil
			}
		}
		return 0, fmt.Errorf("%q is not a size: write a whole number of MiB or GiB, such as 64MiB", text)
	}
}

func parseClientID(text string) (string, error) {
	const longest = 1000
	if text == "" || len(text) > longest {
		return "", fmt.Errorf("must have 1 to %d bytes: leave it out for the default", longest)
	}
	return text, nil
}
