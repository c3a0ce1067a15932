// Package e2e tests the built binary through its API, against running brokers.
//
// A scenario with no build tag runs on kfake, and on Apache Kafka under `make test-kafka`. One that
// needs Java is tagged realkafka; one that needs kfake's fault hooks is tagged !realkafka.
package e2e
