package stage

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// readAheadSeconds is how much work a consumer fetches ahead, so that a slow fetch never idles it.
const readAheadSeconds = 5

// workload is the records that a consumer has fetched, and how far it has got through them.
type workload struct {
	consumer Consumer
	queues   []*queue
	shared   worker
}

// queue is one partition's part of a workload.
type queue struct {
	topic     string
	partition int32
	waiting   []int64 // offsets fetched and not yet processed
	next      int64   // the offset to commit
	own       worker
}

// worker turns time into processed records.
type worker struct {
	credit float64 // records that it has had time for and not yet processed
	turn   int
}

func newWorkload(c Consumer) *workload { return &workload{consumer: c} }

func (w *workload) find(topic string, partition int32) *queue {
	for _, q := range w.queues {
		if q.partition == partition && q.topic == topic {
			return q
		}
	}
	return nil
}

func (w *workload) add(record *kgo.Record) {
	q := w.find(record.Topic, record.Partition)
	if q == nil {
		q = &queue{topic: record.Topic, partition: record.Partition, next: record.Offset}
		w.queues = append(w.queues, q)
	}
	q.waiting = append(q.waiting, record.Offset)
}

func (w *workload) drop(partitions map[string][]int32) {
	w.queues = slices.DeleteFunc(w.queues, func(q *queue) bool {
		return slices.Contains(partitions[q.topic], q.partition)
	})
}

func (w *workload) process(elapsed time.Duration) {
	earned := w.consumer.Capacity * elapsed.Seconds()
	if !w.consumer.PerPartition {
		w.shared.spend(earned, w.queues, w.consumer.Hang)
		return
	}
	for _, q := range w.queues {
		q.own.spend(earned, []*queue{q}, w.consumer.Hang)
	}
}

// spend takes a record from each queue in turn. Time spent idle is not saved up.
func (k *worker) spend(earned float64, queues []*queue, hang *Position) {
	k.credit += earned
	for idle := 0; k.credit >= 1; {
		if idle == len(queues) {
			k.credit = 0
			return
		}
		k.turn = (k.turn + 1) % len(queues)
		if queues[k.turn].advance(hang) {
			k.credit--
			idle = 0
		} else {
			idle++
		}
	}
}

func (q *queue) advance(hang *Position) bool {
	if len(q.waiting) == 0 {
		return false
	}
	if hang != nil && hang.Topic == q.topic && hang.Partition == q.partition && q.waiting[0] >= hang.Offset {
		return false
	}
	q.next, q.waiting = q.waiting[0]+1, q.waiting[1:]
	return true
}

func (w *workload) isFull(topic string, partition int32) bool {
	q := w.find(topic, partition)
	return q != nil && float64(len(q.waiting)) > readAheadSeconds*w.consumer.Capacity
}

func (w *workload) full() map[string][]int32 {
	full := map[string][]int32{}
	for _, q := range w.queues {
		if w.isFull(q.topic, q.partition) {
			full[q.topic] = append(full[q.topic], q.partition)
		}
	}
	return full
}

func (w *workload) processed() map[string]map[int32]kgo.EpochOffset {
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for _, q := range w.queues {
		if offsets[q.topic] == nil {
			offsets[q.topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[q.topic][q.partition] = kgo.EpochOffset{Epoch: -1, Offset: q.next}
	}
	return offsets
}
