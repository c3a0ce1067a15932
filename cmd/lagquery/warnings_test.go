package main

import (
	"strings"
	"testing"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

func TestCheckWarnsOfEachPatternThatMatchesNoGroup(t *testing.T) {
	cluster, err := testkafka.StartFake()
	must(t, err)
	defer cluster.Close()
	staged, err := stage.New(cluster.Brokers)
	must(t, err)
	defer staged.Close()
	must(t, staged.CreateTopic(t.Context(), "orders", 1))
	must(t, staged.Commit(t.Context(), "orders-service", "orders", stage.Offsets{0: 0}))
	code, _, stderr := command(t, "check", "--brokers", cluster.Brokers[0], "--config", writeFile(t, `
metrics: {groups: ["orders-*", "orders-* - email-*"]}
alerts: [{group: "orders-.*", max_pending: 1}, {group: orders-service, max_pending: 1}]
auth: {tokens: [{name: ci, token: a-long-enough-secret, groups: ["^orders", "*"]}]}`))
	for _, want := range []string{`metrics: no group matches "orders-* - email-*"`, `:3: alerts: no group matches "orders-.*"`, `"ci": no group matches "^orders"`} {
		if code != 0 || !strings.Contains(stderr, want) || strings.Count(stderr, "no group matches") != 3 {
			t.Errorf("want %s among three warnings, and got exit code %d with %s", want, code, stderr)
		}
	}
}

func TestEveryKindOfCommandShowsWarnings(t *testing.T) {
	config := "--config=" + writeFile(t, "clusters: [{name: a, brokers: '"+silentAddress(t)+"'}]\nmetrics: {groups: [“g-*”]}\nkafka_timeout: 50ms")
	for _, tc := range [][]string{
		{":2: groups has a curly quote", "check", config},
		{":2: groups has a curly quote", "lag", "g", config},
		{"--cluster is empty", "wait", "g", "--cluster=", "--timeout=0s", config},
		{"--topic is empty", "groups", "--topic=", config},
		{"--kafka-properties is empty", "check", "--kafka-properties=", config},
		{"the argument “g-*” has a curly quote", "groups", "“g-*”", config},
	} {
		if _, _, stderr := command(t, tc[1:]...); !strings.HasPrefix(stderr, "lagquery: warning: ") || !strings.Contains(stderr, tc[0]) {
			t.Errorf("%v: got %q", tc, stderr)
		}
	}
	lines := startCommand(t, "serve", config)
	awaitLine(t, lines, `^\{.*"level":"WARN".*(:2: groups has a curly quote).*\}$`)
	awaitLine(t, lines, `"msg":"(listening)"`)
}
