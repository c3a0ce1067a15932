package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/lagquery/lagquery/service/lag"
)

var plainWord = regexp.MustCompile(`^[\w.:=@/+,-]+$`)

// shellWord keeps someone else's text from being run by the shell that it is pasted into.
func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// command is a whole call of one of Kafka's tools.
func (g group) command(tool string, arguments ...any) string {
	words := []string{tool, "--bootstrap-server", shellWord(cmp.Or(g.facts.Access.Bootstrap, "HOST:PORT"))}
	if g.facts.Access.Secured {
		// The console consumer takes --command-config only since Kafka 4.2.
		flag := "--command-config"
		if tool == consoleConsumer {
			flag = "--consumer.config"
		}
		words = append(words, flag, "client.properties")
	}
	for _, argument := range arguments {
		words = append(words, shellWord(fmt.Sprint(argument)))
	}
	return strings.Join(words, " ")
}

const consoleConsumer = "kafka-console-consumer.sh"

func (g group) showRecord(p *partition) string {
	offset := p.FirstUnread()
	if p.Share != nil {
		offset = p.Share.Start
	}
	return g.command(consoleConsumer, "--topic", p.Topic, "--partition", p.ID, "--offset", offset, "--max-messages", 1)
}

func (g group) showUnavailable() string {
	return g.command("kafka-topics.sh", "--describe", "--unavailable-partitions", "--under-min-isr-partitions")
}

func (g group) findHanging(p *partition) string {
	return g.command("kafka-transactions.sh", "find-hanging", "--topic", p.Topic, "--partition", p.ID)
}

// buyTime only shows the settings unless retention.ms is known, limited and the only limit: twice nothing would delete everything.
func (g group) buyTime(topic string) (lead, command string) {
	retention := g.facts.Retention[topic]
	if _, bySize := g.facts.Room[topic]; bySize || retention <= 0 {
		return "To see the settings of " + topic + ":", g.command("kafka-configs.sh", "--describe", "--all", "--entity-type", "topics", "--entity-name", topic)
	}
	doubled := fmt.Sprint("retention.ms=", 2*retention.Milliseconds())
	return "To double retention.ms on " + topic + ":", g.command("kafka-configs.sh", "--alter", "--entity-type", "topics", "--entity-name", topic, "--add-config", doubled)
}

func (g group) showQuota(quota lag.Quota) string {
	arguments := []any{"--describe"}
	for _, entity := range []struct {
		kind string
		lag.QuotaMatch
	}{{"users", quota.User}, {"clients", quota.Client}} {
		if entity.Default {
			arguments = append(arguments, "--entity-type", entity.kind, "--entity-default")
		} else if entity.Set {
			arguments = append(arguments, "--entity-type", entity.kind, "--entity-name", entity.Name)
		}
	}
	return g.command("kafka-configs.sh", arguments...)
}

func (g group) deleteCommits(topics []string) string {
	tool, arguments := "kafka-consumer-groups.sh", []any{"--delete-offsets", "--group", g.snapshot().Group}
	if g.snapshot().Shares() {
		tool = "kafka-share-groups.sh"
	}
	for _, topic := range topics {
		arguments = append(arguments, "--topic", topic)
	}
	return g.command(tool, arguments...)
}
