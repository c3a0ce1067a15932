package main

import (
	"strings"
	"testing"
)

func TestEveryKindOfCommandShowsWarnings(t *testing.T) {
	config := "--config=" + writeFile(t, "clusters: [{name: a, brokers: '"+silentAddress(t)+"'}]\nmetrics: {groups: [“g-*”]}\nkafka_timeout: 50ms")
	for _, tc := range [][]string{
		{":2: groups has a curly quote", "check", config},
		{":2: groups has a curly quote", "lag", "g", config},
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
