# Run by `make generate`. The plugins are pinned in tools/go.mod.
version: v2
plugins:
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go]
    out: gen
    opt: paths=source_relative
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go-grpc]
    out: gen
    opt: paths=source_relative
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-grpc-gateway]
    out: gen
    opt:
      - paths=source_relative
      - grpc_api_configuration=proto/lagquery/v1/routes.yaml
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-openapiv2]
    out: gen/openapi
    strategy: all
    opt:
      - grpc_api_configuration=proto/lagquery/v1/routes.yaml
      - openapi_configuration=proto/lagquery/v1/openapi.yaml
      - allow_merge=true
      - merge_file_name=lagquery
