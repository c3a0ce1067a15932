package kafkaclient

import (
	"errors"

	"github.com/IBM/sarama"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/service/lag"
)

// groupError classifies a failure to read a group as a whole.
func groupError(group string, err error) error {
	if _, classified := errors.AsType[*lag.Error](err); classified {
		return err
	}
	switch {
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed):
		return lag.Errorf(lag.ACLMissing, "the service's Kafka principal lacks Describe on group %q", group)
	case errors.Is(err, sarama.ErrTopicAuthorizationFailed):
		return lag.Errorf(lag.ACLMissing,
			"the service's Kafka principal lacks Describe on a topic of group %q: grant it, or name the others in topics", group)
	default:
		return clusterError(err)
	}
}

// clusterError classifies a failure to get any answer from Kafka.
func clusterError(err error) error {
	if security.Refused(err) || errors.Is(err, sarama.ErrSASLAuthenticationFailed) {
		return lag.Errorf(lag.KafkaAuthFailed, "cannot authenticate with Kafka: %s", wire.InWords(err))
	}
	return lag.Errorf(lag.KafkaUnavailable, "cannot read from Kafka: %s", wire.InWords(err))
}

// faultOf classifies a failure to read a topic or one of its partitions.
func faultOf(topic string, err error) lag.Fault {
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		return lag.Fault{
			Status: lagv1.PartitionStatus_PARTITION_STATUS_DENIED,
			Detail: "the service's Kafka principal lacks Describe on topic " + topic,
		}
	}
	fault := lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE, Detail: wire.InWords(err)}
	switch { // Kafka's own words blame an election, however long these last
	case errors.Is(err, sarama.ErrLeaderNotAvailable):
		fault.Detail = "it has no leader, as during an election or while its replicas' brokers are down"
	case errors.Is(err, sarama.ErrOffsetNotAvailable):
		fault.Detail = "its new leader cannot confirm where the log ends until enough replicas are in sync"
	}
	return fault
}

var deleted = lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_DELETED, Detail: "the partition no longer exists"}
