package cluster

import "time"

// ACL is a permission on a topic, by its name in Kafka's tools.
type ACL struct{ operation, topic string }

// Asking again at every call would fill the brokers' authorizer logs.
const refusalLifetime = time.Minute

func (c *Cluster) NoteRefusal(a ACL) { c.refusals.Keep(a, struct{}{}, refusalLifetime) }

func (c *Cluster) Refused(a ACL) bool {
	_, found := c.refusals.Recall(a)
	return found
}

func ReadACL(topic string) ACL { return ACL{"Read", topic} }

// QuotasACL is DescribeConfigs on the cluster.
func QuotasACL() ACL { return ConfigsACL("") }

func ConfigsACL(topic string) ACL { return ACL{"DescribeConfigs", topic} }
