package service_test

import (
	"strings"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

func TestAdviceNamesKafkasToolsOnlyInWholeCommands(t *testing.T) {
	for cause, incident := range incidents {
		simulate(t, 0, service.Config{}, func(r *run) {
			r.commitLog = true
			incident.stage(r, true)
			for _, f := range r.explain().Findings {
				whole := 0
				for _, command := range f.Commands {
					whole += strings.Count(f.Advice, command) * strings.Count(command, ".sh --bootstrap-server ")
				}
				if whole != len(f.Commands) || whole != strings.Count(f.Advice, ".sh") {
					r.Errorf("%v: %q has the commands %q", cause, f.Advice, f.Commands)
				}
			}
		})
	}
}

func TestACommandQuotesOtherPeoplesText(t *testing.T) {
	simulate(t, 0, service.Config{}, func(r *run) {
		incidents[lagv1.Cause_CAUSE_UNSUBSCRIBED_TOPIC].stage(r, true)
		answer, err := r.api.ExplainStall(r.Context(), &lagv1.ExplainStallRequest{Group: "it's $(id)"})
		r.checkAnswer(answer, err)
		want := `kafka-consumer-groups.sh --bootstrap-server HOST:PORT --delete-offsets --group 'it'\''s $(id)' --topic retired`
		if got := answer.Findings[0].Commands; len(got) != 1 || got[0] != want {
			r.Errorf("got %q", got)
		}
	})
}
