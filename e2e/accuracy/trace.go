package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// trace is what happened to a group, for whoever looks into a wrong answer. Its times are in seconds
// after the question.
type trace struct {
	Log     []moment `json:"log"`
	Commits []logged `json:"commits"`
}

// moment has each partition's end, and how far its handler had got.
type moment struct {
	Seconds int     `json:"s"`
	Ends    []int64 `json:"ends"`
	Handled []int64 `json:"handled"`
}

// logged is a commit, or else a new generation of a classic group.
type logged struct {
	at        time.Time
	Seconds   float64 `json:"s"`
	Topic     string  `json:"topic,omitempty"`
	Partition *int32  `json:"partition,omitempty"`
	Offset    *int64  `json:"offset,omitempty"`
	Members   *int    `json:"members,omitempty"`
}

func (r *run) traceSince(started time.Time) (t trace) {
	asked := r.AskedAt
	if asked.IsZero() {
		asked = time.Now()
	}
	for after := started.Sub(asked).Truncate(time.Second); after < time.Since(asked); after += time.Second {
		then := r.ledger.at(asked.Add(after))
		t.Log = append(t.Log, moment{
			int(after.Seconds()),
			mapped(then, func(p progress) int64 { return p.Written }),
			mapped(then, func(p progress) int64 { return p.Handled }),
		})
	}
	t.Commits = r.lab.commits.of(r.Name)
	for i, entry := range t.Commits {
		t.Commits[i].Seconds = float64(entry.at.Sub(asked).Milliseconds()) / 1000
	}
	return t
}

// commitTail follows __consumer_offsets with a client that shares no code with the service's.
type commitTail struct {
	client  *kgo.Client
	mu      sync.Mutex
	byGroup map[string][]logged
}

func tailCommits(kafka *cluster) (*commitTail, error) {
	client, err := kafka.stage.NewClient(kgo.ConsumeTopics("__consumer_offsets"), kgo.FetchMinBytes(1<<20), kgo.FetchMaxWait(500*time.Millisecond))
	if err != nil {
		return nil, err
	}
	t := &commitTail{client: client, byGroup: map[string][]logged{}}
	go func() {
		for {
			fetches := client.PollFetches(context.Background())
			if fetches.IsClientClosed() {
				return
			}
			fetches.EachRecord(t.add)
		}
	}()
	return t, nil
}

func (t *commitTail) add(record *kgo.Record) {
	var (
		commitKey  kmsg.OffsetCommitKey
		commit     kmsg.OffsetCommitValue
		groupKey   kmsg.GroupMetadataKey
		generation kmsg.GroupMetadataValue
	)
	t.mu.Lock()
	defer t.mu.Unlock()
	// Every key starts with its kind and the group.
	switch {
	case groupKey.ReadFrom(record.Key) != nil:
	case groupKey.Version <= 1 && commitKey.ReadFrom(record.Key) == nil && commit.ReadFrom(record.Value) == nil:
		entry := logged{at: record.Timestamp, Topic: commitKey.Topic, Partition: &commitKey.Partition, Offset: &commit.Offset}
		t.byGroup[groupKey.Group] = append(t.byGroup[groupKey.Group], entry)
	case groupKey.Version == 2 && generation.ReadFrom(record.Value) == nil:
		t.byGroup[groupKey.Group] = append(t.byGroup[groupKey.Group], logged{at: record.Timestamp, Members: new(len(generation.Members))})
	}
}

func (t *commitTail) of(group string) []logged {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.byGroup[group])
}
