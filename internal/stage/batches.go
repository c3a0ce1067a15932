package stage

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchBytes is where a batch built by hand ends, just short of the Java producer's default.
const batchBytes = 16_000

// dated is a record with a timestamp of our choice. A nil value is a tombstone.
type dated struct {
	time       time.Time
	key, value []byte
}

// appender writes batches built by hand to one partition, many times faster than a producer would.
type appender struct {
	topic        kmsg.ProduceRequestTopic
	partition    int32
	leader       *kgo.Broker
	compressor   kgo.Compressor // nil for none
	batchRecords int32          // 0 for as many as fit
}

// appenders returns one for each partition of a topic. They do not follow a leader that moves.
func (s *Stage) appenders(ctx context.Context, topic string) ([]appender, error) {
	request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	response, err := request.RequestWith(ctx, s.client)
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("find the leaders of %q: %w", topic, err)
	}
	found := response.Topics[0]
	all := make([]appender, len(found.Partitions))
	for _, p := range found.Partitions {
		all[p.Partition] = appender{
			topic: kmsg.ProduceRequestTopic{Topic: topic, TopicID: found.TopicID}, partition: p.Partition, leader: s.client.Broker(int(p.Leader)),
		}
	}
	return all, nil
}

func (a appender) append(ctx context.Context, records iter.Seq[dated]) error {
	b := batchBuilder{compressor: a.compressor}
	for record := range records {
		if b.add(record); len(b.Records) >= batchBytes || b.NumRecords == a.batchRecords {
			if err := a.send(ctx, b.finish()); err != nil {
				return err
			}
		}
	}
	if b.NumRecords == 0 {
		return nil
	}
	return a.send(ctx, b.finish())
}

func (a appender) send(ctx context.Context, batch []byte) error {
	a.topic.Partitions = []kmsg.ProduceRequestTopicPartition{{Partition: a.partition, Records: batch}}
	request := kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{a.topic}} // the client sets acks and the timeout
	response, err := request.RequestWith(ctx, a.leader)
	if err == nil {
		for _, p := range response.Topics[0].Partitions {
			err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	if err != nil {
		return fmt.Errorf("write a batch to %s/%d: %w", a.topic.Topic, a.partition, err)
	}
	return nil
}

type batchBuilder struct {
	kmsg.RecordBatch
	compressor kgo.Compressor
	record     []byte
	compressed bytes.Buffer
}

func (b *batchBuilder) add(r dated) {
	millis := r.time.UnixMilli()
	if b.NumRecords == 0 {
		b.FirstTimestamp = millis
	}
	b.MaxTimestamp = max(b.MaxTimestamp, millis)
	const noAttributes, noHeaders = 0, 0
	b.record = append(b.record[:0], noAttributes)
	b.record = kbin.AppendVarlong(b.record, millis-b.FirstTimestamp)
	b.record = kbin.AppendVarint(b.record, b.NumRecords)
	b.record = kbin.AppendVarintBytes(kbin.AppendVarintBytes(b.record, r.key), r.value)
	b.Records = kbin.AppendVarintBytes(b.Records, append(b.record, noHeaders))
	b.NumRecords++
}

// finish encodes the batch, and leaves the builder empty.
func (b *batchBuilder) finish() []byte {
	const lengthAt, afterLength, crcAt, afterCRC = 8, 12, 17, 21
	b.Magic, b.LastOffsetDelta = 2, b.NumRecords-1
	b.PartitionLeaderEpoch, b.ProducerID, b.ProducerEpoch, b.FirstSequence = -1, -1, -1, -1
	plain := b.Records
	if b.compressor != nil {
		var codec kgo.CompressionCodecType
		b.compressed.Reset()
		b.Records, codec = b.compressor.Compress(&b.compressed, plain)
		b.Attributes = int16(codec)
	}
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-afterLength))
	binary.BigEndian.PutUint32(encoded[crcAt:], crc32.Checksum(encoded[afterCRC:], crc32.MakeTable(crc32.Castagnoli)))
	b.RecordBatch = kmsg.RecordBatch{Records: plain[:0]}
	return encoded
}
