// Package secured tests the built binary against brokers that use TLS, SASL and ACLs: kfake always, and
// Apache Kafka with the realkafka tag.
package secured
