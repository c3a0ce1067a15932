package lag

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// Warning is something that weakens an answer.
type Warning struct{ Code, Message string }

// Warning codes are part of the API.
const (
	WarnEmptyScope         = "EMPTY_SCOPE"
	WarnTopicUnreadable    = "TOPIC_UNREADABLE"
	WarnTopicMissing       = "TOPIC_MISSING"
	WarnTopicDeleted       = "TOPIC_DELETED"
	WarnAssignmentsUnknown = "ASSIGNMENTS_UNKNOWN"
	WarnACLMissing         = "KAFKA_ACL_MISSING"
	WarnRecordsNotRead     = "RECORDS_NOT_READ"
	WarnRecordsSkipped     = "RECORDS_SKIPPED"
	WarnRecordsDeleted     = "RECORDS_DELETED"
	WarnScopeLimited       = "SCOPE_LIMITED"
	WarnBadTimestamps      = "BAD_TIMESTAMPS"
	WarnParameterIgnored   = "PARAMETER_IGNORED"
	WarnGroupUnreadable    = "GROUP_UNREADABLE"
	WarnGroupsMissing      = "GROUPS_MISSING"
	WarnCommitsDeleted     = "COMMITS_DELETED"
	WarnShareLagUnknown    = "SHARE_LAG_UNKNOWN"
	WarnCommitLogUnread    = "COMMIT_LOG_UNREAD"
	WarnHistoryPartial     = "HISTORY_PARTIAL"
	WarnFewerPoints        = "FEWER_POINTS"
	WarnPrometheus         = "PROMETHEUS_UNAVAILABLE"
	WarnThinMargin         = "THIN_MARGIN"
	WarnCompactedBacklog   = "COMPACTED_BACKLOG"
	WarnPastTrafficUnknown = "PAST_TRAFFIC_UNKNOWN"
	WarnFarEstimate        = "FAR_ESTIMATE"
	WarnBrokerUnconfirmed  = "BROKER_UNCONFIRMED"
)

// Warnf returns a Warning.
func Warnf(code, format string, args ...any) Warning {
	return Warning{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AllWarnings returns those met while reading, those that follow from the figures, and extra.
func (s *Snapshot) AllWarnings(extra ...Warning) []*lagv1.Warning {
	return ReportWarnings(slices.Concat(s.scopeWarnings(), s.Warnings, s.shareWarnings(), s.timestampWarnings(), s.compactionWarnings(), extra))
}

// ReportWarnings returns warnings as the API shows them.
func ReportWarnings(warnings []Warning) []*lagv1.Warning {
	var out []*lagv1.Warning
	for _, w := range warnings {
		out = append(out, &lagv1.Warning{Code: w.Code, Message: w.Message})
	}
	return out
}

func (s *Snapshot) scopeWarnings() []Warning {
	if s.Unreadable != "" {
		return []Warning{{WarnGroupUnreadable, s.Unreadable}}
	}
	var warnings []Warning
	if s.Unconfirmed {
		warnings = append(warnings, Warning{WarnBrokerUnconfirmed, s.WhyUnconfirmed()})
	}
	for _, t := range s.Unlisted {
		code := WarnTopicUnreadable
		if t.Status == lagv1.PartitionStatus_PARTITION_STATUS_DENIED {
			code = WarnACLMissing
		}
		warnings = append(warnings, Warnf(code, "topic %s is not counted: %s", t.Topic, t.Detail))
	}
	if len(s.Unlisted) == 0 && !slices.ContainsFunc(s.Partitions, func(p Partition) bool { return !p.deleted() }) {
		warnings = append(warnings, Warnf(WarnEmptyScope, "%s", emptyScope))
	}
	if !s.AssignmentsKnown {
		warnings = append(warnings, Warnf(WarnAssignmentsUnknown,
			"%s, so owners are unknown, and a topic with no commit counts only if named in topics", s.whyAssignmentsUnknown()))
	} else if s.MatchingPatterns() {
		warnings = append(warnings, Warnf(WarnAssignmentsUnknown, "%s, so a topic with no commit may count only if named in topics", stillMatching))
	}
	return warnings
}

// WhyUnconfirmed says what is in doubt about a snapshot that is Unconfirmed.
func (s *Snapshot) WhyUnconfirmed() string {
	return fmt.Sprintf("no other broker answered to confirm that broker %d is still in the cluster, so its offsets may be out of date", s.Coordinator)
}

const stillMatching = "a member's pattern may not have been matched to its topics yet"

const emptyScope = "no partition is in scope: apart from any that were excluded, the group has no commits or subscriptions that the service may describe; name its topics in topics"

func (m Membership) whyAssignmentsUnknown() string {
	switch {
	case m.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS && m.MembersKnown:
		return "the streams group is not ready, as when a source topic is missing or its own topics are still being created"
	case m.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS:
		return "the members of the streams group could not be described, which takes Kafka 4.2 and Describe on all its topics"
	case m.State == lagv1.GroupState_GROUP_STATE_REBALANCING:
		return "a classic group hides its subscriptions while it rebalances"
	case !m.MembersKnown && m.Protocol != lagv1.GroupProtocol_GROUP_PROTOCOL_OTHER:
		return "the members' subscriptions could not be read, which takes Describe on all their topics"
	default:
		return "the members' subscriptions could not be read"
	}
}

func (s *Snapshot) timestampWarnings() []Warning {
	var bad []TopicPartition
	for p := range s.existing {
		if p.Oldest.Known && !p.TimeLag(s.At).Known {
			bad = append(bad, p.TopicPartition)
		}
	}
	if len(bad) == 0 {
		return nil
	}
	return []Warning{Warnf(WarnBadTimestamps,
		"time lag is unknown on %s: record timestamps are missing, before 2001 or in the future; check the producers' clocks, and that they write milliseconds", List(bad))}
}

func (s *Snapshot) compactionWarnings() []Warning {
	var thinned []TopicPartition
	for p := range s.existing {
		if p.Oldest.Value.AfterGap && p.Committed.Known {
			thinned = append(thinned, p.TopicPartition)
		}
	}
	if len(thinned) == 0 {
		return nil
	}
	return []Warning{Warnf(WarnCompactedBacklog,
		"compaction has removed the oldest unread records on %s, so the group may be further behind than its time lag shows", List(thinned))}
}
