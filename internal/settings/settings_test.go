package settings

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"
)

const fullFile = `clusters:
  - name: 0123
    brokers: [a:9092, "b:9092"]
    default: true
  - name: Staging.EU
    brokers: c:9092, d:9092
http_addr: 127.0.0.1:1
grpc_addr: 127.0.0.1:2
anonymous: true
log_level: debug
kafka_timeout: 5s
linger: 1m30s
max_watched_groups: 010
show_keys: true
shutdown_delay: 0s
`

var fullSettings = Settings{
	Clusters: []Cluster{
		{Name: "0123", Brokers: []string{"a:9092", "b:9092"}, Default: true},
		{Name: "Staging.EU", Brokers: []string{"c:9092", "d:9092"}},
	},
	HTTPAddr: "127.0.0.1:1", GRPCAddr: "127.0.0.1:2", Anonymous: true, LogLevel: slog.LevelDebug,
	KafkaTimeout: 5 * time.Second, Linger: 90 * time.Second, MaxWatchedGroups: 10, ShowKeys: true,
}

func writeFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "lagquery.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func servingFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	AddClusterFlags(flags)
	AddOptionFlags(flags)
	return flags
}

func askingFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("wait", pflag.ContinueOnError)
	AddDestinationFlags(flags)
	return flags
}

func load(args ...string) (Settings, error) {
	flags := servingFlags()
	if err := flags.Parse(args); err != nil {
		return Settings{}, err
	}
	return Load(flags)
}

func wantSettings(t *testing.T, want Settings, args ...string) {
	t.Helper()
	got, err := load(args...)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Cluster{}), cmpopts.IgnoreFields(Cluster{}, "Origin")); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
}

func wantRefusal(t *testing.T, phrase string, args ...string) {
	t.Helper()
	if _, err := load(args...); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func TestDefaultsStayOnLoopback(t *testing.T) {
	want := Settings{HTTPAddr: "127.0.0.1:8080", GRPCAddr: "127.0.0.1:50051", ShutdownDelay: 5 * time.Second}
	wantSettings(t, want)
	wantSettings(t, want, "--config", writeFile(t, "# nothing yet\n"))
}

func TestFilesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	for name, text := range map[string]string{
		"plain":           fullFile,
		"byte-order mark": "\ufeff" + fullFile,
		"CRLF":            strings.ReplaceAll(fullFile, "\n", "\r\n"),
		"trailing spaces": strings.ReplaceAll(fullFile, "\n", "  \n"),
		"document marks":  "---\n" + fullFile + "---\n",
	} {
		t.Run(name, func(t *testing.T) { wantSettings(t, fullSettings, "--config", writeFile(t, text)) })
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	file := writeFile(t, fullFile)
	t.Setenv("LAGQUERY_CONFIG", file)
	t.Setenv("LAGQUERY_LINGER", "2m")
	t.Setenv("LAGQUERY_KAFKA_TIMEOUT", "6s")
	t.Setenv("LAGQUERY_ANONYMOUS", "false")
	t.Setenv("LAGQUERY_BROKERS", "e:1, f:1")
	want := fullSettings
	want.Linger, want.KafkaTimeout, want.Anonymous = 2*time.Minute, 6*time.Second, false
	want.Clusters = []Cluster{{Name: "default", Brokers: []string{"e:1", "f:1"}}}
	want.Warnings = []string{"LAGQUERY_BROKERS replaces the clusters of " + file + ": unset it to use them"}
	wantSettings(t, want)

	want.KafkaTimeout, want.Anonymous, want.Warnings = 7*time.Second, true, nil
	want.Clusters = []Cluster{{Name: "default", Brokers: []string{"g:1", "h:1", "i:1"}}}
	wantSettings(t, want, "--kafka-timeout=7s", "--anonymous", "--brokers=g:1,h:1", "--brokers=i:1")
}

func TestMistakesInTheFileNameTheLineTheKeyAndTheFix(t *testing.T) {
	const one = "clusters:\n- {name: a, brokers: [a:1], default: true}\n"
	for text, want := range map[string]string{
		"\nhttp_adr: :1":                    `:2: unknown key "http_adr": did you mean http_addr?`,
		"logLevel: info":                    `:1: unknown key "logLevel": did you mean log_level?`,
		"users:":                            `:1: unknown key "users": remove it, or use one of alerts, anonymous, auth, clusters,`,
		"linger: 30":                        ":1: linger: 30 has no unit: write 30s",
		"linger: 5 months":                  `:1: linger: "5 months" is not a duration`,
		"linger: 0s":                        ":1: linger: must be above zero",
		"linger:":                           ":1: linger has no value",
		"linger: [1s]":                      ":1: linger takes one value",
		"linger: 1s\nlinger: 2s":            ":2: linger is already set on line 1",
		"linger: 1s\n---\nlinger: 2s":       ":2: a second YAML document",
		"max_watched_groups: 1.5":           `:1: max_watched_groups: "1.5" is not a whole number`,
		"max_watched_groups: -1":            ":1: max_watched_groups: must be above zero",
		"read_bytes_per_call: 16000000":     `:1: read_bytes_per_call: "16000000" is not a size`,
		"read_bytes_per_second: 16MB":       `:1: read_bytes_per_second: "16MB" is not a size`,
		"read_bytes_in_flight: 1Mi":         ":1: read_bytes_in_flight: 1Mi is too little to read with: write 48MiB or more",
		"anonymous: maybe":                  `:1: anonymous: "maybe" is not allowed: write true or false`,
		"log_level: loud":                   `:1: log_level: "loud" is not a level`,
		"http_addr: 8080":                   `:1: http_addr: "8080" is not an address`,
		"grpc_addr: a:70000":                `:1: grpc_addr: "a:70000" is not an address`,
		"linger=1s":                         ":1: expected lines of key: value",
		"clusters:\n\t- name: a":            ": yaml: line 2",
		"clusters:\n  prod: {}":             ":2: clusters must be a list",
		"clusters:\n- {name: a, broker: b}": `:2: unknown key "broker": did you mean brokers?`,
		"clusters:\n- name: a":              `:2: clusters: "a" has no brokers`,
		"clusters:\n- brokers: [a:1]":       ":2: clusters: a cluster has no name",
		"clusters:\n- brokers: [a: 1]":      ":2: brokers: write each as host:port",

		one + "- {name: a, brokers: [b:1]}":                `:3: clusters: two have the name "a"`,
		one + "- {name: b, brokers: [b:1], default: true}": `:3: clusters: both "a" and "b" have default`,
	} {
		path := writeFile(t, text)
		wantRefusal(t, path+want, "--config", path, "--linger=1s")
	}
}

func TestMistakesInFlagsAndVariablesAreNamed(t *testing.T) {
	wantRefusal(t, "--kafka-timeout: 3 has no unit", "--kafka-timeout=3")
	wantRefusal(t, `--http-addr: "" is not an address`, "--http-addr=")
	wantRefusal(t, "--config: open", "--config", filepath.Join(t.TempDir(), "missing.yaml"))
	t.Setenv("LAGQUERY_LINGER", "3")
	wantRefusal(t, "LAGQUERY_LINGER: 3 has no unit")
	t.Setenv("LAGQUERY_BROKER", "a:1")
	wantRefusal(t, `unknown variable "LAGQUERY_BROKER": did you mean LAGQUERY_BROKERS?`)
}

func TestVariablesOfKubernetesAndTheTestsAreIgnored(t *testing.T) {
	for entry, allowed := range map[string]bool{
		"LAGQUERY_TEST_KAFKA=real":                true,
		"LAGQUERY_PORT=tcp://192.0.2.1:80":        true,
		"LAGQUERY_PORT_80_TCP_ADDR=192.0.2.1":     true,
		"LAGQUERY_SERVICE_PORT_HTTP=80":           true,
		"LAGQUERY_GRPC_SERVICE_HOST=192.0.2.1":    true,
		"LAGQUERY_GRPC_PORT=tcp://192.0.2.1:9000": true,
		"LAGQUERY_GRPC_PORT_9000_TCP_PROTO=tcp":   true,
		"LAGQUERYX=1":                             true,
		"LAGQUERY_GRPC_PORT=9000":                 false,
		"LAGQUERY_CLUSTERS=a":                     false,
		"LAGQUERY_linger=1s":                      false,
	} {
		if err := CheckVariables([]string{entry}); (err == nil) != allowed {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
