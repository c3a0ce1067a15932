apiVersion: v2
name: lagquery
description: Answers how far behind a Kafka consumer group is, when it will catch up, and why it is stalled
type: application
version: 0.2.0
# The image has no shell, so the pause before shutdown uses the kubelet's own sleep action.
kubeVersion: ">=1.30.0-0"
