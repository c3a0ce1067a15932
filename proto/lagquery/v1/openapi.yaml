openapiOptions:
  file:
    - file: lagquery/v1/common.proto
      option:
        info:
          title: lagquery
          description: How far behind a Kafka consumer group is, when it will catch up, and why it is stalled.
          version: v1
