package terminal

import (
	"cmp"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var sizingTones = map[lagv1.SizingReason]style{
	lagv1.SizingReason_SIZING_REASON_RIGHT_SIZED:    green,
	lagv1.SizingReason_SIZING_REASON_OVERSIZED:      cyan,
	lagv1.SizingReason_SIZING_REASON_WOULD_NOT_HELP: red,
}

// Size shows how many consumers a group should run.
func (s Screen) Size(answer *lagv1.RecommendConsumersResponse) {
	s.headline(enumWords(answer.GetReason(), "SIZING_REASON_"), cmp.Or(sizingTones[answer.GetReason()], yellow), answer.GetSummary())
	s.line()
	s.facts(0,
		fact{"Consumers", lag.Count(int(answer.GetConsumers())) + ", with " + lag.Count(int(answer.GetCurrent())) + " now"},
		fact{"Each clears", rate(answer.ConsumerRate).text},
		fact{"Traffic", rate(answer.ProduceRate).text},
		fact{"Pending", count(answer.TotalPending).text},
	)
	s.warnings(answer.GetWarnings())
}
