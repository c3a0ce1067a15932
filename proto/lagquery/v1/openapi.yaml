openapiOptions:
  file:
    - file: lagquery/v1/common.proto
      option:
        info:
          title: lagquery
          description: How far behind a Kafka consumer group is, when it will catch up, and why it is stalled.
          version: v1
  method:
    - method: lagquery.v1.LagService.CheckCaughtUp
      option:
        responses:
          "412":
            description: The group is behind, or cannot be shown to be caught up. With soft=true this body has status 200.
            schema:
              jsonSchema:
                ref: .lagquery.v1.CheckCaughtUpResponse
    - method: lagquery.v1.LagService.CheckGroupsCaughtUp
      option:
        responses:
          "412":
            description: A group is behind, or they cannot all be shown to be caught up. With soft=true this body has status 200.
            schema:
              jsonSchema:
                ref: .lagquery.v1.CheckGroupsCaughtUpResponse
