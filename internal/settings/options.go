package settings

import (
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/lagquery/lagquery/kafkaclient"
)

// option is a setting with one value, which has a key in the file, a variable and a flag.
// Values stay text until parse sees them: viper's conversions would read 30 as 30ns.
type option struct {
	key      string
	fallback string
	usage    string
	isSwitch bool
	// aboutKafka makes it a flag of the commands that can ask Kafka without a server, too.
	aboutKafka bool
	parse      func(s *Settings, text string) error
}

var options = []option{
	{
		key: "http_addr", fallback: "127.0.0.1:8080", usage: "`host:port` to serve HTTP on; port 0 takes a free one",
		parse: into(parseAddress, func(s *Settings) *string { return &s.HTTPAddr }),
	},
	{
		key: "grpc_addr", fallback: defaultGRPCAddr, usage: "`host:port` to serve gRPC on; port 0 takes a free one",
		parse: into(parseAddress, func(s *Settings) *string { return &s.GRPCAddr }),
	},
	{
		key: "shutdown_delay", fallback: "5s", usage: "`duration` to go on serving after SIGTERM, while /readyz fails; 0s for none",
		parse: into(parseDelay, func(s *Settings) *time.Duration { return &s.ShutdownDelay }),
	},
	{
		key: "anonymous", isSwitch: true, usage: "let callers without credentials read everything, from any address",
		parse: into(parseSwitch, func(s *Settings) *bool { return &s.Anonymous }),
	},
	{
		key: "mcp", isSwitch: true, usage: "serve the read calls as tools for assistants, at /mcp",
		parse: into(parseSwitch, func(s *Settings) *bool { return &s.MCP }),
	},
	{
		key: "log_level", fallback: "info", usage: "lowest `level` to log: debug, info, warn or error",
		parse: into(parseLevel, func(s *Settings) *slog.Level { return &s.LogLevel }),
	},
	{
		key: "kafka_timeout", aboutKafka: true, usage: "longest `duration` that a silent broker can cost a call",
		parse: into(parseDuration, func(s *Settings) *time.Duration { return &s.KafkaTimeout }),
	},
	{
		key: "kafka_client_id", aboutKafka: true, usage: "client `id` to give Kafka, on clusters that set no client_id",
		parse: into(parseClientID, func(s *Settings) *string { return &s.KafkaClientID }),
	},
	{
		key: "read_bytes_per_call", aboutKafka: true, usage: "`size` of the records that one call may fetch, however long it waits",
		parse: into(sizeFrom(kafkaclient.LeastBudget().PerCall), func(s *Settings) *int64 { return &s.ReadLimits.PerCall }),
	},
	{
		key: "read_bytes_per_second", usage: "`size` of the records that all calls may fetch from one cluster each second",
		parse: into(sizeFrom(kafkaclient.LeastBudget().PerSecond), func(s *Settings) *int64 { return &s.ReadLimits.PerSecond }),
	},
	{
		key: "read_bytes_in_flight", usage: "`size` of the memory for fetched records and their decompression",
		parse: into(sizeFrom(kafkaclient.LeastBudget().InFlight), func(s *Settings) *int64 { return &s.ReadLimits.InFlight }),
	},
	{
		key: "linger", usage: "`duration` to keep watching a group after a question that needed its history",
		parse: into(parseDuration, func(s *Settings) *time.Duration { return &s.Linger }),
	},
	{
		key: "max_watched_groups", usage: "largest `number` of groups to watch at once",
		parse: into(parseCount, func(s *Settings) *int { return &s.MaxWatchedGroups }),
	},
	{
		key: "show_keys", isSwitch: true, aboutKafka: true, usage: "let a diagnosis quote a hot partition's top key, rather than its hash",
		parse: into(parseSwitch, func(s *Settings) *bool { return &s.ShowKeys }),
	},
}

func into[T any](parse func(string) (T, error), field func(*Settings) *T) func(*Settings, string) error {
	return func(s *Settings, text string) (err error) {
		*field(s), err = parse(strings.TrimSpace(text))
		return err
	}
}

// AddOptionFlags adds a flag for each setting with one value.
func AddOptionFlags(flags *pflag.FlagSet) {
	for _, o := range options {
		o.addFlag(flags)
	}
}

func (o option) addFlag(flags *pflag.FlagSet) {
	if o.isSwitch {
		flags.Bool(flagName(o.key), false, o.usage)
	} else {
		flags.String(flagName(o.key), o.fallback, o.usage)
	}
}
