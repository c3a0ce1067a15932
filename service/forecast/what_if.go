package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Ceiling is a limit on the whole group's rate that more consumers do not lift. Its zero value is none.
type Ceiling struct {
	PerSecond lag.Maybe[float64]
	// Words are a sentence on it.
	Words string
}

// Question is the what-ifs of one request. They all hold at once. Spans are in seconds.
type Question struct {
	Consumers lag.Maybe[int32]
	// Rate is the whole group's, and Target is later than Pause.
	Rate, Pause, Target lag.Maybe[float64]
}

// Asked reports whether there is any.
func (q Question) Asked() bool { return q.changes() || q.Target.Known }

func (q Question) changes() bool { return q.Consumers.Known || q.Rate.Known || q.Pause.Known }

// WhatIf adds the answer to a question to the report.
func (f *Forecast) WhatIf(answer *lagv1.EstimateCatchUpResponse, q Question, facts lag.Facts, ceiling Ceiling) {
	if !q.Asked() {
		return
	}
	s, out := f.suppose(q, facts, ceiling), &lagv1.WhatIf{}
	var sentences []string
	if q.changes() {
		sentences = append(sentences, s.withChanges(out, facts))
	}
	if q.Target.Known {
		sentences = append(sentences, s.withTarget(out))
	}
	if s.shaped {
		answer.Traffic, sentences = trafficModel(true), append(sentences, "Traffic is taken to follow its daily shape.")
	}
	if f.outlook.week != nil && s.far && f.PastOf(f.Partitions) == nil && !slices.ContainsFunc(answer.Warnings, func(w *lagv1.Warning) bool { return w.Code == lag.WarnPastTrafficUnknown }) {
		answer.Warnings = append(answer.Warnings, lag.ReportWarnings([]lag.Warning{pastUnknown(f.Partitions)})...)
	}
	out.Summary = strings.Join(strings.Fields(strings.Join(append(sentences, s.premise, ceiling.Words), " ")), " ")
	answer.WhatIf = out
}

// opening repeats the conditions.
func (s *supposition) opening(out *lagv1.WhatIf) string {
	var words []string
	if latest := s.Window.Latest; s.Consumers.Known {
		n := int(s.Consumers.Value)
		words = append(words, "with "+lag.Plural(n, "consumer"))
		if idle := max(0, n-latest.UsefulConsumers()); len(s.Partitions) > 0 && len(latest.Unlisted) == 0 {
			if out.IdleConsumers = new(int32(idle)); idle > 0 {
				words[0] += fmt.Sprintf(", %d of them idle,", idle)
			}
		}
	}
	if s.Rate.Known {
		words = append(words, "at "+lag.PerSecond(s.Rate.Value)+" in all")
	}
	if s.Pause.Known {
		words = append(words, "after a pause of "+lag.Span(s.Pause.Value))
	}
	opening := strings.Join(words, " ")
	return strings.ToUpper(opening[:1]) + opening[1:]
}

func (s *supposition) withChanges(out *lagv1.WhatIf, facts lag.Facts) string {
	opening := s.opening(out)
	if s.staysCaughtUp(s.Question) {
		out.EtaSeconds, out.EtaLowSeconds, out.EtaHighSeconds = new(0.0), new(0.0), new(0.0)
		return opening + " it stays caught up."
	}
	loads, obstacle := s.loads()
	if obstacle != "" {
		return opening + " the time is unknown: " + obstacle + ". " + s.lossInPause(out, facts)
	}
	paths := lag.Map(loads, s.pathOf)
	s.note(paths)
	estimate := slowestOf(paths)
	if whole := paths[len(paths)-1:]; s.ceiling.PerSecond.Known && len(paths) > 1 {
		// The last is all the others under their quota.
		if paths = paths[:len(paths)-1]; slowestOf(whole).Known == estimate.Known && slowestOf(whole).Value.ETA == estimate.Value.ETA {
			paths = whole
		}
	}
	out.Projection = s.projection(paths)
	loss := s.lossInWords(out, paths, facts)
	if !estimate.Known {
		return opening + " it never catches up. " + loss
	}
	e := estimate.Value
	if e.ETA == 0 {
		out.EtaSeconds, out.EtaLowSeconds, out.EtaHighSeconds = new(0.0), new(0.0), lag.Rounded(e.High)
		return opening + " it keeps up with the present traffic."
	}
	// Kafka does not show how a thread's time is split between sub-topologies, so one may be far slower than the rest.
	e.High.Known = e.High.Known && (!s.Window.Latest.SeveralSubtopologies() || !s.redeals())
	if s.measured && s.redeals() && s.HasWorkers() { // so it may take as long as it does now
		now := slowestOf(lag.Map(s.asAssigned(), s.pathOf))
		e.High, loss = lag.Finite(max(e.High.Value, now.Value.High.Value), e.High.Known && now.Known && now.Value.High.Known), WorkersInWords+" "+loss
	}
	out.EtaSeconds, out.EtaLowSeconds, out.EtaHighSeconds = new(lag.Round(e.ETA)), new(lag.Round(e.Low)), lag.Rounded(e.High)
	if s.Pause.Known {
		return fmt.Sprintf("%s it catches up in about %s from now (%s). %s", opening, lag.Span(e.ETA), e.rangeInWords(), loss)
	}
	return fmt.Sprintf("%s it catches up in about %s (%s). %s", opening, lag.Span(e.ETA), e.rangeInWords(), loss)
}

// lossInWords speaks of a loss whenever there is one, and of its absence only for a pause.
func (s *supposition) lossInWords(out *lagv1.WhatIf, paths []path, facts lag.Facts) string {
	loss, sure := s.lossOn(paths, facts)
	out.SecondsUntilLoss, out.LosesRecords = lag.Rounded(loss), lag.Maybe[bool]{Value: loss.Known, Known: loss.Known || sure}.Ptr()
	switch {
	case loss.Known:
		return "Retention may delete unread records in " + lag.Span(loss.Value) + "."
	case !s.Pause.Known:
		return ""
	case sure:
		return "Retention deletes no unread record."
	default:
		return cmp.Or(s.outlastsRetention(facts), "Whether retention deletes unread records first is unknown.")
	}
}

// outlastsRetention is for where no traffic shows to give a time of loss.
func (s *supposition) outlastsRetention(facts lag.Facts) string {
	for _, p := range s.Partitions {
		if kept := facts.Retention[p.Topic].Seconds(); kept > 0 && kept < s.Pause.Value {
			return fmt.Sprintf("Topic %s keeps records for %s, so any that arrive in the first %s of the pause may be lost.", p.Topic, lag.Span(kept), lag.Span(s.Pause.Value-kept))
		}
	}
	return ""
}

// lossInPause is what can be said without a capacity: records that grow too old before the group resumes are lost at any speed.
func (s *supposition) lossInPause(out *lagv1.WhatIf, facts lag.Facts) string {
	if !s.Pause.Known {
		return ""
	}
	if whole := s.whole(rate{}); whole.Known {
		stopped := []path{new(Forecast).expect(whole.Value)}
		if loss, _ := s.lossOn(stopped, facts); loss.Known && loss.Value <= s.Pause.Value {
			return s.lossInWords(out, stopped, facts)
		} else if _, sure := s.lossOn(stopped, facts); sure {
			return "Retention deletes no unread record during the pause itself."
		}
	}
	return cmp.Or(s.outlastsRetention(facts), "Whether retention deletes unread records is unknown.")
}

func (s *supposition) withTarget(out *lagv1.WhatIf) string {
	target, latest := s.Target.Value, s.Window.Latest
	sentence := "Catching up in " + lag.Span(target)
	whole := s.whole(rate{})
	if !whole.Known {
		return sentence + " takes an unknown rate, as the backlog or the traffic is unknown."
	}
	whole.Value.backlog = float64(latest.Total((*lag.Partition).Pending).Value) + incomingOn(s.Partitions)
	whole.Value.atPresent = lag.Some(Estimate{ETA: target})
	c := s.expect(whole.Value)
	s.note([]path{c})
	required := c.expected.Needed(target)
	out.RequiredConsumeRate = lag.Rounded(lag.Finite(required, true))
	sentence += " takes " + lag.PerSecond(required)
	if obstacle := s.whyNoConsumers(); obstacle != "" {
		return sentence + "; how many consumers is unknown: " + obstacle + "."
	}
	late := func(l load) bool {
		e := s.expect(l).estimate
		return !e.Known || e.Value.ETA > target
	}
	for n, useful := 1, latest.UsefulConsumers(); ; n = min(useful, n+1+n/100) {
		if !slices.ContainsFunc(s.loadsOf(n), late) {
			out.ConsumersNeeded = new(int32(n))
			sentence += ", or " + lag.Plural(n, "consumer") + "."
			if n > s.consumersOn(s.Partitions) && s.HasWorkers() && !s.redeals() {
				sentence += " " + WorkersInWords
			}
			return sentence
		}
		if latest.Shares() && n == useful || required > s.ceiling.limit() {
			return sentence + ", which no number of consumers reaches."
		} else if n == useful {
			return sentence + ", which no number of consumers reaches: each partition has only one."
		}
	}
}
