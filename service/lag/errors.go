package lag

import "fmt"

// Reason classifies an Error. Its text is the API's ErrorInfo reason.
type Reason string

// The ways in which a group as a whole can fail to be read.
const (
	GroupNotFound         Reason = "GROUP_NOT_FOUND"
	TopicNotFound         Reason = "TOPIC_NOT_FOUND"
	NotAConsumerGroup     Reason = "NOT_A_CONSUMER_GROUP"
	ShareGroupUnsupported Reason = "SHARE_GROUP_UNSUPPORTED"
	ACLMissing            Reason = "KAFKA_ACL_MISSING"
	KafkaUnavailable      Reason = "KAFKA_UNAVAILABLE"
	KafkaAuthFailed       Reason = "KAFKA_AUTH_FAILED"
	BudgetSpent           Reason = "READ_BUDGET_SPENT"
)

// Error is a failure whose message is fit to show to the caller.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
