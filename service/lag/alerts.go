package lag

import (
	"strings"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// Thresholds are the limits of one alert. Passing either makes it fire.
type Thresholds struct {
	MaxPending Maybe[int64]
	MaxTimeLag Maybe[time.Duration]
}

// Judge holds the thresholds against one topic, or against the whole scope if topic is empty.
// What is known can make it fire; only knowing all can clear it, which partial rules out.
func (t Thresholds) Judge(s *Snapshot, topic string, partial bool) *lagv1.Alert {
	partitions := Filter(s.Existing(), func(p *Partition) bool { return topic == "" || p.Topic == topic })
	doubt := partial || s.Unconfirmed || len(partitions) == 0 || topic == "" && len(s.Unlisted) > 0
	var pending, markers int64
	var tooOld bool
	for _, p := range partitions {
		age := p.TimeLag(s.At)
		pending += p.Pending().Or(0)
		if p.Pending().Known && !p.PendingExact() {
			markers++ // the last offset may be one
			age.Known = age.Known && (p.Pending().Value > 1 || age.Value <= t.MaxTimeLag.Value.Seconds())
		}
		// In a share group it may be the age of a record that is done.
		age.Known = age.Known && (!p.MostlyDone() || age.Value <= t.MaxTimeLag.Value.Seconds())
		tooOld = tooOld || t.MaxTimeLag.Known && age.Or(0) > t.MaxTimeLag.Value.Seconds()
		doubt = doubt || !p.Pending().Known || t.MaxTimeLag.Known && (!age.Known || p.Superseded())
	}
	firing := tooOld || t.MaxPending.Known && pending-markers > t.MaxPending.Value
	doubt = doubt || t.MaxPending.Known && pending > t.MaxPending.Value
	alert := t.Report(topic)
	alert.Firing = Maybe[bool]{Value: firing, Known: firing || !doubt}.Ptr()
	return alert
}

// Report returns the thresholds as the API shows them, with no verdict.
func (t Thresholds) Report(topic string) *lagv1.Alert {
	return &lagv1.Alert{
		Topic:             topic,
		MaxPending:        t.MaxPending.Ptr(),
		MaxTimeLagSeconds: Maybe[float64]{Value: t.MaxTimeLag.Value.Seconds(), Known: t.MaxTimeLag.Known}.Ptr(),
	}
}

// AlertInWords names an alert by its thresholds, as the settings have them.
func AlertInWords(a *lagv1.Alert) string {
	var limits []string
	if a.MaxPending != nil {
		limits = append(limits, "max_pending "+Count(a.GetMaxPending()))
	}
	if a.MaxTimeLagSeconds != nil {
		limits = append(limits, "max_time_lag "+Span(a.GetMaxTimeLagSeconds()))
	}
	words := strings.Join(limits, " or ")
	if a.GetTopic() != "" {
		words += " on " + a.GetTopic()
	}
	return words
}
