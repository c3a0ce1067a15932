FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
# .ci/check-image runs the next line too, so keep it on one line.
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o bin/lagquery ./cmd/lagquery

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/lagquery /usr/local/bin/lagquery
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
# Nothing outside a container reaches its loopback. The operator must still allow anonymous callers.
ENV LAGQUERY_HTTP_ADDR=:8080 LAGQUERY_GRPC_ADDR=:50051
EXPOSE 8080 50051
ENTRYPOINT ["/usr/local/bin/lagquery"]
CMD ["serve"]
