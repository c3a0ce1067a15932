package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/health/grpc_health_v1" // for its descriptors
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	_ "google.golang.org/grpc/reflection/grpc_reflection_v1alpha" // likewise
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// Each caller's token is its name.
const callersFile = `clusters:
  - {name: north, brokers: %[1]q, default: true, allow_reset: true}
  - {name: south, brokers: %[1]q}
auth:
  tokens:
    - {name: insider, token: insider, role: admin}
    - {name: reader, token: reader}
    - {name: other-cluster, token: other-cluster, role: admin, clusters: [south]}
    - {name: other-group, token: other-group, role: admin, groups: [elsewhere]}
    - {name: team, token: team, clusters: [north], groups: ["%[2]s-a*"]}
`

// newGuardedScenario has a caught-up group, and a server of its own that knows the callers above.
func newGuardedScenario(t *testing.T) *scenario {
	s := newScenario(t, 1)
	s.write(5)
	s.commit(stage.Offsets{0: 5})
	s.guard()
	return s
}

// guard starts that server, and returns the path of its settings.
func (s *scenario) guard() (path string) {
	t := s.t
	path = filepath.Join(t.TempDir(), "lagquery.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, callersFile, strings.Join(s.cluster.Brokers, ","), s.group), 0o600))
	process, err := testkafka.StartProcess(exec.Command(binary, "serve", "--config", path, "--http-addr", "127.0.0.1:0", "--grpc-addr", "127.0.0.1:0"))
	must(t, err)
	t.Cleanup(process.Kill)
	s.api = &server{process: process}
	must(t, s.api.connect(t.Context()))
	t.Cleanup(func() { must(t, s.api.stop(context.WithoutCancel(t.Context()))) })
	return path
}

func (s *scenario) as(token string) context.Context {
	if token == "" {
		return s.ctx()
	}
	return metadata.AppendToOutgoingContext(s.ctx(), "authorization", "Bearer "+token)
}

func (s *scenario) sendAs(token, method, path, body string) (statusCode int, text string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.ctx(), method, "http://"+s.api.httpAddr+path, strings.NewReader(body))
	must(s.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := httpClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	if strings.HasSuffix(request.URL.Path, "/watch") { // it has no end
		first, err := bufio.NewReader(response.Body).ReadString('\n')
		must(s.t, err)
		return response.StatusCode, first
	}
	answer, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(answer)
}

// wantedCode expects a refusal unless the route or RPC is named here, so a new one must be thought about.
func wantedCode(entry, token string) codes.Code {
	among := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(entry, name) })
	}
	switch {
	case among("GET /healthz", "GET /readyz", ".Health/Check", ".Health/List", ".Health/Watch"), token == "insider":
		return codes.OK
	case token == "" || token == "wrong":
		return codes.Unauthenticated
	case token == "reader" && !among("/offsets/reset", "/ResetOffsets"):
		return codes.OK
	case among("GET /openapi.json", "/ServerReflectionInfo", "GET /v1/calculator", "/CalculateCatchUp"),
		among("GET /metrics", "GET /v1/clusters", "/ListClusters"),
		among("GET /v1/groups", "/ListGroups") && token == "other-group":
		return codes.OK // with nothing in it that is out of scope
	default:
		return codes.PermissionDenied
	}
}

// clusterAskedBy names north for the caller that cannot see the default, and so must name one.
func clusterAskedBy(token string) string {
	if token == "other-cluster" {
		return "north"
	}
	return ""
}

// askedCluster is a refusal's echo of that name, which tells nothing.
var askedCluster = regexp.MustCompile(`may not ask about cluster \\?"north`)

func (s *scenario) checkEveryCaller(entry string, call func(token string) (codes.Code, string)) {
	s.t.Helper()
	for _, token := range []string{"insider", "reader", "", "wrong", "other-cluster", "other-group"} {
		code, text := call(token)
		if want := wantedCode(entry, token); code != want {
			s.t.Errorf("%s with token %q: got %v %.300s, want %v", entry, token, code, text, want)
		}
		text = askedCluster.ReplaceAllString(text, "")
		outsider := token != "insider" && token != "reader"
		if outsider && strings.Contains(text, s.topic) || outsider && token != "other-group" && strings.Contains(text, "north") {
			s.t.Errorf("%s with token %q tells too much: %.300s", entry, token, text)
		}
	}
}

func TestEveryRouteChecksItsCaller(t *testing.T) {
	s := newGuardedScenario(t)
	_, help := s.sendAs("insider", http.MethodGet, "/nowhere", "")
	_, list, _ := strings.Cut(help, "The routes are ")
	list, _, _ = strings.Cut(list, ". In a path")
	routes := strings.Split(list, ", ")
	if !slices.Contains(routes, "GET /metrics") || !slices.Contains(routes, "GET /v1/lag") {
		t.Fatalf("no list of routes in %s", help)
	}
	codeOf := map[int]codes.Code{http.StatusOK: codes.OK, http.StatusUnauthorized: codes.Unauthenticated, http.StatusForbidden: codes.PermissionDenied}
	for _, route := range routes {
		s.checkEveryCaller(route, func(token string) (codes.Code, string) {
			statusCode, text := s.callRoute(route, token)
			if code, expected := codeOf[statusCode]; expected {
				return code, text
			}
			return codes.Unknown, text
		})
	}
}

func (s *scenario) callRoute(route, token string) (statusCode int, text string) {
	method, path, _ := strings.Cut(strings.ReplaceAll(route, "{group}", s.group), " ")
	switch path {
	case "/hooks/flagger":
		return s.sendAs("", method, path, fmt.Sprintf(`{"metadata": {"cluster": %q, "group": %q, "token": %q}}`, clusterAskedBy(token), s.group, token))
	case "/v1/groups/" + s.group + "/offsets/reset":
		return s.sendAs(token, method, path, fmt.Sprintf(`{"cluster": %q, %s}`, clusterAskedBy(token), everythingToTheEnd))
	case "/v1/calculator":
		path += "?backlog=1&produce_rate=1&consume_rate=2"
	case "/v1/groups":
		path += "?include_inactive=true&names=" + s.group + "*&cluster=" + clusterAskedBy(token)
	case "/v1/gates":
		path += "?groups=" + s.group + "&cluster=" + clusterAskedBy(token)
	case "/v1/lag", "/v1/watch", "/v1/gate", "/v1/catch-up", "/v1/stall", "/v1/history", "/v1/consumers":
		path += "?group=" + s.group + "&cluster=" + clusterAskedBy(token)
	default:
		if strings.Contains(route, "{group}") {
			path += "?cluster=" + clusterAskedBy(token)
		}
	}
	return s.sendAs(token, method, path, "")
}

func TestEveryRPCChecksItsCaller(t *testing.T) {
	s := newGuardedScenario(t)
	stream, err := reflectionpb.NewServerReflectionClient(s.api.conn).ServerReflectionInfo(s.as("insider"))
	must(t, err)
	must(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	listed, err := stream.Recv()
	must(t, err)
	wantMention(t, listed.String(), lagv1.LagService_ServiceDesc.ServiceName)
	for _, service := range listed.GetListServicesResponse().GetService() {
		descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))
		must(t, err)
		methods := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			name := "/" + service.GetName() + "/" + string(methods.Get(i).Name())
			s.checkEveryCaller(name, func(token string) (codes.Code, string) { return s.callRPC(name, methods.Get(i), token) })
		}
	}
}

// callRPC sends one request and reads one answer, which suits streams too.
func (s *scenario) callRPC(name string, method protoreflect.MethodDescriptor, token string) (codes.Code, string) {
	request, answer := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	fields := fmt.Appendf(nil, `{"group": %q, "groups": [%[1]q], "names": ["%[1]s*"], "includeInactive": true,
		"backlog": 1, "produceRate": 1, "consumeRate": 2, "listServices": "", "cluster": %[2]q}`, s.group, clusterAskedBy(token))
	if method.Name() == "ResetOffsets" {
		fields = fmt.Appendf(nil, `{"cluster": %q, "group": %q, %s}`, clusterAskedBy(token), s.group, everythingToTheEnd)
	}
	must(s.t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(fields, request))
	stream, err := s.api.conn.NewStream(s.as(token), &grpc.StreamDesc{ServerStreams: true}, name)
	must(s.t, err)
	_ = stream.SendMsg(request) // a refusal shows in RecvMsg
	err = stream.RecvMsg(answer)
	return status.Code(err), fmt.Sprint(answer, err)
}

func TestListsSuggestionsAndMetricsShowOnlyWhatTheCallerMaySee(t *testing.T) {
	s := newGuardedScenario(t)
	mine, theirs := s.group+"-a", s.group+"-b"
	s.withGroup(mine).commit(stage.Offsets{0: 1})
	s.withGroup(theirs).commit(stage.Offsets{0: 2})
	s.sendAs("insider", http.MethodGet, "/v1/lag?cluster=south&group="+theirs, "")

	for path, names := range map[string]struct{ shown, hidden string }{
		"/v1/groups?include_inactive=true&topic=" + s.topic: {mine, theirs},
		"/v1/lag?group=" + mine + "x":                       {`mean[^?]*` + mine, theirs},
		"/v1/clusters":                                      {"north", "south"},
		"/metrics":                                          {`lagquery_watched_groups\{cluster="north"`, "south"},
	} {
		_, whole := s.sendAs("insider", http.MethodGet, path, "")
		_, scoped := s.sendAs("team", http.MethodGet, path, "")
		if !strings.Contains(whole, names.hidden) || strings.Contains(scoped, names.hidden) || !regexp.MustCompile(names.shown).MatchString(scoped) {
			t.Errorf("%s: want %+v, but the insider sees %.600s\nand the team %.600s", path, names, whole, scoped)
		}
	}
	_, scrape := s.sendAs("insider", http.MethodGet, "/metrics", "")
	wantMention(t, scrape, `lagquery_kafka_requests_total{cluster="south",request="OffsetFetch"}`)
}
