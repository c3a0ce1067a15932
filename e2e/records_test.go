package e2e

// Ways to stage what lies in a log, and to ask the questions that read it.

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// inspect asks for lag as a caller does by default, with the records read.
func (s *scenario) inspect() *lagv1.GroupLag {
	s.t.Helper()
	answer, err := s.api.GetGroupLag(s.ctx(), &lagv1.GetGroupLagRequest{Group: s.group})
	must(s.t, err)
	return answer
}

func (s *scenario) configure(settings map[string]string) {
	s.t.Helper()
	must(s.t, s.stage.Configure(s.ctx(), s.topic, settings))
}

// writeAt appends records with that timestamp to partition 0.
func (s *scenario) writeAt(stamp time.Time, count int) {
	s.t.Helper()
	must(s.t, s.stage.Append(s.ctx(), stage.Batch{Topic: s.topic, Count: count, Timestamp: stamp}))
}

// writeBatch appends one batch to partition 0, with a record every step from first.
func (s *scenario) writeBatch(codec kgo.CompressionCodec, first time.Time, step time.Duration, count int) {
	s.t.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: s.topic, Value: make([]byte, 100), Timestamp: first.Add(time.Duration(i) * step)}
	}
	must(s.t, s.stage.AppendWhole(s.ctx(), codec, records...))
}

// noise does not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return data
}

// transactor is a transactional producer on partition 0.
type transactor struct {
	s        *scenario
	producer *stage.Transactor
}

func (s *scenario) transactor(name string) transactor {
	s.t.Helper()
	producer, err := s.stage.NewTransactor(s.topic + "-" + name)
	must(s.t, err)
	s.t.Cleanup(producer.Close)
	return transactor{s, producer}
}

func (x transactor) write(count int) transactor { return x.writeAt(time.Time{}, count) }

func (x transactor) writeAt(stamp time.Time, count int) transactor {
	x.s.t.Helper()
	must(x.s.t, x.producer.Append(x.s.ctx(), stage.Batch{Topic: x.s.topic, Count: count, Timestamp: stamp}))
	return x
}

// end returns once the marker is in the log.
func (x transactor) end(outcome kgo.TransactionEndTry) {
	x.s.t.Helper()
	before := x.s.ends()[0]
	must(x.s.t, x.producer.End(x.s.ctx(), outcome))
	x.s.await("the marker", func() bool { return x.s.ends()[0] > before })
}

// wantOldest checks that time lag is exactly the age of a record with that timestamp.
func (s *scenario) wantOldest(got *lagv1.GroupLag, partition int, stamp time.Time) {
	s.t.Helper()
	p := got.GetPartitions()[partition]
	age := got.GetObservedAt().AsTime().Sub(stamp).Seconds()
	if !p.GetTimeLagExact() || p.GetTimeLagSeconds() < age-0.002 || p.GetTimeLagSeconds() > age+0.002 {
		s.t.Errorf("want an exact time lag of %.3f s: %s", age, brief(p))
	}
}

func (s *scenario) wantWarning(warnings []*lagv1.Warning, code string, mentions ...string) {
	s.t.Helper()
	i := slices.IndexFunc(warnings, func(w *lagv1.Warning) bool { return w.GetCode() == code })
	if i < 0 {
		s.t.Errorf("no %s among the warnings %v", code, warnings)
		return
	}
	wantMention(s.t, warnings[i].GetMessage(), mentions...)
}

// ago is cut to Kafka's precision.
func ago(age time.Duration) time.Time { return time.Now().Add(-age).Truncate(time.Millisecond) }

// writeKeys appends one batch to partition 0, with a record for each letter.
func (s *scenario) writeKeys(stamp time.Time, keys string, value []byte) {
	s.t.Helper()
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, &kgo.Record{Topic: s.topic, Key: fmt.Appendf(nil, "%c", key), Value: value, Timestamp: stamp})
	}
	must(s.t, s.stage.AppendWhole(s.ctx(), kgo.NoCompression(), records...))
}
