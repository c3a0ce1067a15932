// Package faults breaks Kafka, and misbehaves as a caller, while questions keep coming. Every answer
// is checked against the staged truth.
//
// Most tests run on a fake clock over in-memory connections, where the time limits can be asserted
// exactly. The soak (make soak) and the tests on Apache Kafka (make test-kafka) are behind build tags.
package faults
