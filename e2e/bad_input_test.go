package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// question is what the calls about a group have in common.
type question struct {
	cluster, group string
	topics         []string
}

func (s *scenario) wantEveryCallToFail(q question, code codes.Code, reason string, mentions ...string) {
	s.t.Helper()
	_, err := s.api.GetGroupLag(s.ctx(), &lagv1.GetGroupLagRequest{Cluster: q.cluster, Group: q.group, Topics: q.topics})
	wantError(s.t, err, code, reason, mentions...)
	_, err = s.api.EstimateCatchUp(s.ctx(), &lagv1.EstimateCatchUpRequest{Cluster: q.cluster, Group: q.group, Topics: q.topics})
	wantError(s.t, err, code, reason, mentions...)
	_, err = s.api.ExplainStall(s.ctx(), &lagv1.ExplainStallRequest{Cluster: q.cluster, Group: q.group, Topics: q.topics})
	wantError(s.t, err, code, reason, mentions...)
}

func TestAnUnknownGroupSuggestsNearNames(t *testing.T) {
	s := newScenario(t, 1)
	mistakes := map[string]string{"invoice-mialer": "invoice-mailer", "warehouse-sink": "connect-warehouse-sink"}
	for _, meant := range mistakes {
		s.withGroup(meant).commit(stage.Offsets{0: 0})
	}
	// A server keeps its list of groups for a moment, so the shared one may not know of these yet.
	s.api = ownServer(t, s.cluster.Brokers...)
	for asked, meant := range mistakes {
		s.wantEveryCallToFail(question{group: asked}, codes.NotFound, "GROUP_NOT_FOUND", asked, meant)
		wantError(t, s.api.getError(t, "/v1/groups/"+asked+"/lag", http.StatusNotFound), codes.NotFound, "GROUP_NOT_FOUND", meant)
	}
}

func TestNamingTopicsDoesNotMakeAnUnknownGroupExist(t *testing.T) {
	s := newScenario(t, 1)
	s.wantEveryCallToFail(question{group: s.group, topics: []string{s.topic}}, codes.NotFound, "GROUP_NOT_FOUND", s.group)
}

func TestAnUnknownTopicIsNotFoundAndNotCreated(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	missing, control := s.topic+"-missing", s.topic+"-control"
	s.wantEveryCallToFail(question{group: s.group, topics: []string{s.topic, missing}}, codes.NotFound, "TOPIC_NOT_FOUND", missing)

	// Creation is asynchronous. A topic that is asked for later shows that it is on, and has had time.
	careless := kmsg.NewPtrMetadataRequest()
	careless.Topics, careless.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &control}}, true
	_, err := careless.RequestWith(s.ctx(), s.newClient())
	must(t, err)
	s.await("the broker to create a topic unasked", func() bool {
		topics, err := s.stage.Admin().ListTopics(s.ctx())
		must(t, err)
		if topics.Has(missing) {
			t.Fatalf("asking about %s created it", missing)
		}
		return topics.Has(control)
	})
}

func TestAnUnknownClusterIsNotFound(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	s.wantEveryCallToFail(question{cluster: "staging", group: s.group}, codes.NotFound, "CLUSTER_NOT_FOUND", "staging")
	wantFields(t, s.lagFor(&lagv1.GetGroupLagRequest{Cluster: "default"}), `cluster: default, total_lag: 0`)
}

func TestBadParametersAreRefusedByName(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]struct{ path, mention string }{
		"unknown parameter":            {"/v1/groups/g/lag?maxpending=5", "maxpending"},
		"parameter of another call":    {"/v1/stall?group=g&limit=5", "limit"},
		"no group":                     {"/v1/lag", "group"},
		"group name too long":          {"/v1/lag?group=" + strings.Repeat("g", 1_025), "group"},
		"group not UTF-8 in the query": {"/v1/lag?group=%FF", "UTF-8"},
		"group not UTF-8 in the path":  {"/v1/groups/%FF/lag", "UTF-8"},
		"too many topics":              {"/v1/lag?group=g" + manyTopics(1_001), "topics"},
		"negative limit":               {"/v1/groups/g/lag?limit=-1", "limit"},
		"limit not a number":           {"/v1/groups/g/lag?limit=ten", "limit"},
		"window without a unit":        {"/v1/groups/g/catch-up?window=30", "window"},
		"negative window":              {"/v1/groups/g/catch-up?window=-5s", "window"},
		"window too long":              {"/v1/groups/g/stall?window=6m", "window"},
		"negative stall_after":         {"/v1/groups/g/stall?stall_after=-1s", "stall_after"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, sharedServer.getError(t, bad.path, http.StatusBadRequest), codes.InvalidArgument, "", bad.mention)
		})
	}
}

func manyTopics(count int) string {
	var query strings.Builder
	for i := range count {
		fmt.Fprintf(&query, "&topics=t%d", i)
	}
	return query.String()
}

func TestOddNamesGetTheSameAnswerOnEveryRoute(t *testing.T) {
	t.Parallel()
	for name, group := range map[string]string{
		"slash": "dc-1/orders", "space and colon": "team a:v2", "two slashes": "a//b", "dots": "..", "percent": "50%2Foff",
		"URL syntax": "a+b?c=d&e#f", "not ASCII": "été-注文", "like a route": "x/lag", "longest": strings.Repeat("n", 1_024),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1).withGroup(group)
			s.write(10)
			s.commit(stage.Offsets{0: 4})
			overGRPC := s.lagFor(&lagv1.GetGroupLagRequest{Topics: []string{s.topic}})
			wantFields(t, overGRPC, `group: %q, total_lag: 6`, group)

			query := "?offsets_only=true&topics=" + s.topic
			segment := strings.ReplaceAll(url.PathEscape(group), ".", "%2E")
			for _, path := range []string{"/v1/groups/" + segment + "/lag" + query, "/v1/lag" + query + "&group=" + url.QueryEscape(group)} {
				statusCode, body := s.api.get(t, path)
				overHTTP := &lagv1.GroupLag{}
				if err := protojson.Unmarshal(body, overHTTP); err != nil || statusCode != http.StatusOK {
					t.Fatalf("GET %s gave %d %s", path, statusCode, body)
				}
				wantEqual(t, "GET "+path, overHTTP, overGRPC, ignoreWording)
			}
		})
	}
}

func TestAnUnreachableClusterIsUnavailable(t *testing.T) {
	t.Parallel()
	for name, behave := range map[string]func(net.Conn){
		"hangs up":     func(net.Conn) {},
		"says nothing": func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) },
		"is not Kafka": func(conn net.Conn) { _, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := brokenBroker(t, behave)
			s := &scenario{t: t, api: ownServer(t, address)}
			s.wantEveryCallToFail(question{group: "orders"}, codes.Unavailable, "KAFKA_UNAVAILABLE", address)
			wantError(t, s.api.getError(t, "/v1/groups/orders/lag", http.StatusServiceUnavailable), codes.Unavailable, "KAFKA_UNAVAILABLE")
		})
	}
}

// brokenBroker listens until the test ends, and closes each connection once behave returns.
func brokenBroker(t *testing.T, behave func(net.Conn)) (address string) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				behave(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}
