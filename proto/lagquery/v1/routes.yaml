# HTTP routes. They live here, not in annotations, so that the proto files need no imports
# beyond the well-known types.
type: google.api.Service
config_version: 3
http:
  rules:
    - selector: lagquery.v1.LagService.GetGroupLag
      get: /v1/groups/{group}/lag
      additional_bindings:
        - get: /v1/lag
    - selector: lagquery.v1.LagService.WatchGroupLag
      get: /v1/groups/{group}/watch
      additional_bindings:
        - get: /v1/watch
    - selector: lagquery.v1.LagService.EstimateCatchUp
      get: /v1/groups/{group}/catch-up
      additional_bindings:
        - get: /v1/catch-up
    - selector: lagquery.v1.LagService.ExplainStall
      get: /v1/groups/{group}/stall
      additional_bindings:
        - get: /v1/stall
    - selector: lagquery.v1.LagService.GetLagHistory
      get: /v1/groups/{group}/history
      additional_bindings:
        - get: /v1/history
    - selector: lagquery.v1.LagService.CheckCaughtUp
      get: /v1/groups/{group}/gate
      additional_bindings:
        - get: /v1/gate
    - selector: lagquery.v1.LagService.CheckGroupsCaughtUp
      get: /v1/gates
    - selector: lagquery.v1.LagService.RecommendConsumers
      get: /v1/groups/{group}/consumers
      additional_bindings:
        - get: /v1/consumers
    - selector: lagquery.v1.LagService.CalculateCatchUp
      get: /v1/calculator
    - selector: lagquery.v1.LagService.ListGroups
      get: /v1/groups
    - selector: lagquery.v1.LagService.ListClusters
      get: /v1/clusters
    - selector: lagquery.v1.OffsetService.ResetOffsets
      post: /v1/groups/{group}/offsets/reset
      body: "*"
