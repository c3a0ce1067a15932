package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lagquery/lagquery/service/lag"
)

const maxRecords = 1000

// gateRequest is what the gates for one group and for several have in common.
type gateRequest interface {
	GetWait() *durationpb.Duration
	GetMaxTimeLag() *durationpb.Duration
	GetMinMembers() int32
	GetPartitionSlack() int64
	GetAllowExpired() bool
	GetAllowUncommitted() bool
	GetFixedEnd() bool
}

func gateTerms(ctx context.Context, request gateRequest, maxPending *int64) (terms lag.Terms, wait time.Duration, err error) {
	maxTimeLag, limitErr := span("max_time_lag", request.GetMaxTimeLag(), 0, 0)
	wait, waitErr := span("wait", request.GetWait(), defaultWait, maxWait)
	deadline, limited := ctx.Deadline()
	terms = lag.Terms{
		MaxTimeLag:       lag.Maybe[time.Duration]{Value: maxTimeLag, Known: request.GetMaxTimeLag() != nil},
		FixedEnd:         request.GetFixedEnd(),
		MinMembers:       int(request.GetMinMembers()),
		Slack:            request.GetPartitionSlack(),
		AllowExpired:     request.GetAllowExpired(),
		AllowUncommitted: request.GetAllowUncommitted(),
		Patient:          wait >= patientWait && (!limited || time.Until(deadline) >= 2*patientWait),
	}
	if maxPending != nil {
		terms.MaxPending = lag.Some(*maxPending)
	}
	err = cmp.Or(limitErr,
		notNegative("max_pending", terms.MaxPending.Value),
		notNegative("min_members", request.GetMinMembers()),
		notNegative("partition_slack", terms.Slack), waitErr)
	if terms.FixedEnd {
		err = cmp.Or(err, withoutLimits("fixed_end", terms))
	}
	return terms, wait, err
}

func withoutLimits(rule string, terms lag.Terms) error {
	switch {
	case terms.MaxPending.Known:
		return twoRules(rule, "max_pending")
	case terms.MaxTimeLag.Known:
		return twoRules(rule, "max_time_lag")
	default:
		return nil
	}
}

func twoRules(rule, other string) error {
	return invalid(rule, "cannot go with %s, as each replaces the default rule: give only one", other)
}

// awaitRecords adds a request's records to its terms, and narrows its query to their topics.
func awaitRecords(entries []string, query *lag.Query, terms *lag.Terms) error {
	if len(entries) == 0 {
		return nil
	}
	for _, entry := range entries {
		for text := range strings.SplitSeq(entry, ",") {
			record, ok := lag.ParseRecord(strings.TrimSpace(text))
			switch {
			case !ok:
				return invalid("records", "holds %.300q, which is not TOPIC/PARTITION@OFFSET, such as orders/3@1042", text)
			case len(terms.Records) == maxRecords:
				return invalid("records", "may name %d records at most: the last on each partition is enough", maxRecords)
			case slices.Contains(query.Exclude, record.Topic), len(query.Topics) > 0 && !slices.Contains(query.Topics, record.Topic):
				return invalid("records", "holds %s, which topics or exclude_topics leaves out: records needs neither", record)
			}
			terms.Records = append(terms.Records, record)
		}
	}
	slices.SortFunc(terms.Records, lag.Record.Compare)
	terms.Records = slices.Compact(terms.Records)
	query.Topics = slices.Compact(lag.Map(terms.Records, func(r lag.Record) string { return r.Topic }))
	if terms.FixedEnd {
		return twoRules("records", "fixed_end")
	}
	return withoutLimits("records", *terms)
}
