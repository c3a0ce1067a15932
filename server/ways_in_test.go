package server

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/authz/testissuer"
	"github.com/lagquery/lagquery/server/metrics"
	"github.com/lagquery/lagquery/server/slack"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// The real service has a cluster and a group named "ours", and one of each named "theirs".
// The token "scoped" may see only ours, and the token "all" sees both.
const ours, theirs = "ours", "theirs"

// spyKafka counts the reads that concern what is theirs. It answers none.
type spyKafka struct {
	service.Kafka
	cluster string
	reads   *atomic.Int64
}

func (k spyKafka) read(aboutTheirs bool) error {
	if aboutTheirs || k.cluster == theirs {
		k.reads.Add(1)
	}
	return lag.Errorf(lag.NotAConsumerGroup, "Kafka was asked")
}

func (k spyKafka) Snapshot(_ context.Context, q lag.Query) (*lag.Snapshot, error) {
	return nil, k.read(q.Group == theirs)
}

func (k spyKafka) Survey(_ context.Context, q lag.SurveyQuery) (lag.Survey, error) {
	return lag.Survey{}, k.read(q.Wanted(theirs))
}

func (k spyKafka) Brokers(context.Context) (int, error) { _ = k.read(false); return 1, nil }
func (spyKafka) GroupNames(context.Context) []string    { return []string{ours, theirs} }

type guarded struct {
	*harness
	reads *atomic.Int64
	// scoped is the token that may see only what is ours.
	scoped string
}

// startGuarded must turn every adapter on.
func startGuarded(t *testing.T) guarded { return startGuardedBy(t, nil) }

// startGuardedBy gives the scoped caller an identity token, if there is an issuer.
func startGuardedBy(t *testing.T, issuer *testissuer.Issuer) guarded {
	reads := &atomic.Int64{}
	api, err := service.New(service.Config{Clusters: []service.Cluster{
		{Name: ours, AllowReset: true, Kafka: spyKafka{cluster: ours, reads: reads}},
		{Name: theirs, AllowReset: true, Kafka: spyKafka{cluster: theirs, reads: reads}},
	}})
	must(t, err)
	t.Cleanup(api.Close)
	scoped := authz.Caller{Name: "scoped", Role: authz.Admin, Clusters: []string{ours}, Groups: []string{ours}}
	auth, token := authz.Config{Tokens: []authz.Token{{Caller: scoped, Secret: "scoped"}, {Caller: operator, Secret: "all"}}}, "scoped"
	if issuer != nil {
		auth.Issuers, token = withIssuer(issuer).Issuers, issuer.Token(testissuer.Claims{"exp": time.Now().AddDate(0, 0, 1).Unix()})
		auth.Issuers[0].Rules[0].Caller = scoped
	}
	return guarded{startAPI(t, Config{
		Auth: auth, MCP: true, Offsets: api, ExportedLag: metrics.LagConfig{Groups: []string{"*"}},
		Slack: slack.Config{SigningSecret: slack.Secret{Value: token}, Clusters: scoped.Clusters, Groups: scoped.Groups},
	}, api), reads, token}
}

// question asks about a group of a cluster, as far as it can name them, with a token or with none.
type question func(h *harness, token, cluster, group string) (reply string)

// prove holds one way in to the rules. One that names a cluster or group must refuse in words.
func (g guarded) prove(way string, ask question, namesCluster, namesGroup bool) {
	for _, token := range []string{"", "wrong"} {
		g.reads.Store(0)
		if reply := ask(g.harness, token, theirs, theirs); !strings.HasPrefix(reply, "401") && !strings.HasPrefix(reply, "Unauthenticated") || g.reads.Load() > 0 {
			g.t.Errorf("%s, with the token %q: %d reads, and %.200s", way, token, g.reads.Load(), reply)
		}
	}
	for _, about := range []struct {
		cluster, group string
		named          bool
	}{{theirs, ours, namesCluster}, {ours, theirs, namesGroup}} {
		g.reads.Store(0)
		reply := ask(g.harness, g.scoped, about.cluster, about.group)
		refused, told := strings.Contains(reply, "may not ask about"), strings.Contains(reply, theirs)
		if g.reads.Load() > 0 || about.named && !refused && !strings.Contains(reply, "not implemented") || !namesCluster && told {
			g.t.Errorf("%s, out of scope with %+v: %d reads, and %.200s", way, about, g.reads.Load(), reply)
		}
		if reply = ask(g.harness, g.scoped, ours, ours); strings.Contains(reply, "may not ask") || strings.HasPrefix(reply, "401") || strings.HasPrefix(reply, "Unauthenticated") {
			g.t.Errorf("%s refuses what is in scope: %.200s", way, reply)
		}
	}
}

func TestEveryWayInChecksCredentialsAndScope(t *testing.T) {
	t.Run("static token", func(t *testing.T) { proveEveryWayIn(t, nil) })
	t.Run("identity token", func(t *testing.T) { proveEveryWayIn(t, testissuer.Start(t)) })
}

func proveEveryWayIn(t *testing.T, issuer *testissuer.Issuer) {
	synctest.Test(t, func(t *testing.T) {
		g := startGuardedBy(t, issuer)
		routes, err := apiRoutes()
		must(t, err)
		for _, method := range everyRPC() {
			rpc, fields := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()), method.Input().Fields()
			namesCluster, namesGroup := fields.ByName("cluster") != nil, fields.ByName("group") != nil
			g.prove(rpc, overGRPC(g.conn, rpc, method), namesCluster, namesGroup)
			g.prove(rpc+" in process", overGRPC(g.server.client, rpc, method), namesCluster, namesGroup)
			own := lag.Filter(routes, func(r apiRoute) bool { return r.rpc == rpc })
			for _, route := range own {
				g.prove(route.path, overHTTP(route), namesCluster, namesGroup)
			}
			if len(own) == 0 {
				t.Errorf("%s has no route", rpc)
			}
		}
		for i, a := range g.server.adapters {
			if len(a.routes) == 0 {
				t.Errorf("adapter %d of the list is off: turn it on in startGuarded", i+1)
			}
			for j := range a.routes {
				g.proveAdapter(&a.routes[j])
			}
		}

		g.reads.Store(0)
		if g.withToken("all").get("/v1/lag?cluster=ours&group=theirs"); g.reads.Load() == 0 {
			t.Error("the spy misses a read of what is theirs")
		}
	})
}

func (g guarded) proveAdapter(r *route) {
	switch ask := ownCredentials[r.path]; {
	case r.access == open:
		if !slices.Contains([]string{"/healthz", "/readyz", "/"}, r.path) && !strings.HasPrefix(r.path, "/assets/") {
			g.t.Errorf("%s is open to anyone", r.path)
		}
	case r.access == byHeader:
		// Whatever the adapter is sent, its calls are made with the context that it is given.
		own := r.handler
		for _, method := range r.methods {
			var callErr atomic.Value
			r.handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				query := request.URL.Query()
				_, err := lagv1.NewLagServiceClient(g.server.client).GetGroupLag(request.Context(), &lagv1.GetGroupLagRequest{Cluster: query.Get("cluster"), Group: query.Get("group")})
				callErr.Store(fmt.Sprint(err))
				own.ServeHTTP(w, request)
			})
			g.prove(method+" "+r.path, func(h *harness, token, cluster, group string) string {
				callErr.Store("")
				httpStatus, body := h.bearing(token).raw(method, r.path+"?cluster="+cluster+"&group="+group, "")
				if strings.Contains(body, theirs) {
					g.t.Errorf("%s %s tells %q of what is theirs", method, r.path, token)
				}
				return fmt.Sprint(httpStatus, " ", callErr.Load())
			}, true, true)
		}
	case ask == nil:
		g.t.Errorf("%s reads its own credentials: say how in ownCredentials", r.path)
	default:
		g.prove(r.path, ask, true, true)
	}
}

var ownCredentials = map[string]question{
	"/hooks/flagger": func(h *harness, token, cluster, group string) string {
		return replyOf(h.raw(http.MethodPost, "/hooks/flagger", fmt.Sprintf(`{"metadata":{"token":%q,"cluster":%q,"group":%q}}`, token, cluster, group)))
	},
	slack.Path: func(h *harness, token, cluster, group string) string {
		body, now := url.Values{"command": {"/lag"}, "text": {group + " cluster=" + cluster}}.Encode(), fmt.Sprint(time.Now().Unix())
		mac := hmac.New(sha256.New, []byte(token))
		fmt.Fprintf(mac, "v0:%s:%s", now, body)
		return replyOf(h.with("Content-Type", "application/x-www-form-urlencoded").with("X-Slack-Request-Timestamp", now).
			with("X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil))).raw(http.MethodPost, slack.Path, body))
	},
}

func everyRPC() (all []protoreflect.MethodDescriptor) {
	for file := range func(yield func(protoreflect.FileDescriptor) bool) {
		protoregistry.GlobalFiles.RangeFilesByPackage("lagquery.v1", yield)
	} {
		for i := range file.Services().Len() {
			for j, methods := 0, file.Services().Get(i).Methods(); j < methods.Len(); j++ {
				all = append(all, methods.Get(j))
			}
		}
	}
	return all
}

// naming gives the fields of a request that name a cluster or groups.
func naming(request protoreflect.MessageDescriptor, cluster, group string) map[string]string {
	values := map[string]string{"cluster": cluster, "group": group, "groups": group, "names": group}
	maps.DeleteFunc(values, func(name, _ string) bool { return request.Fields().ByTextName(name) == nil })
	return values
}

func overGRPC(conn grpc.ClientConnInterface, rpc string, method protoreflect.MethodDescriptor) question {
	return func(h *harness, token, cluster, group string) string {
		kind, err := protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
		must(h.t, err)
		request, answer := kind.New().Interface(), dynamicpb.NewMessage(method.Output())
		must(h.t, fillFromMap(request, naming(method.Input(), cluster, group)))
		ctx, cancel := context.WithCancel(h.bearing(token).ctx())
		defer cancel()
		if method.IsStreamingServer() {
			stream, openErr := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, rpc)
			must(h.t, openErr)
			_, _ = stream.SendMsg(request), stream.CloseSend() // a refusal is given to the receiver
			err = stream.RecvMsg(answer)
		} else {
			err = conn.Invoke(ctx, rpc, request, answer)
		}
		if status.Code(err) == codes.OK {
			return fmt.Sprint(answer)
		}
		return fmt.Sprint(status.Code(err), " ", err)
	}
}

func overHTTP(route apiRoute) question {
	return func(h *harness, token, cluster, group string) string {
		path, query := strings.Replace(route.path, "{group}", group, 1), url.Values{}
		if route.method == http.MethodPost {
			return replyOf(h.bearing(token).raw(route.method, path, fmt.Sprintf(`{"cluster":%q}`, cluster)))
		}
		for name, value := range naming(route.request.Descriptor(), cluster, group) {
			query.Set(name, value)
		}
		return replyOf(h.bearing(token).raw(route.method, path+"?"+query.Encode(), ""))
	}
}

func (h *harness) bearing(token string) *harness {
	if token == "" {
		return h
	}
	return h.withToken(token)
}

// open leaves the body for the test to read.
func (h *harness) open(method, target, body string) *http.Response {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.t.Context(), method, h.baseURL+target, strings.NewReader(body))
	must(h.t, err)
	maps.Copy(request.Header, h.header)
	response, err := h.web.Do(request)
	must(h.t, err)
	return response
}

func (h *harness) raw(method, target, body string) (httpStatus int, text string) {
	h.t.Helper()
	response := h.open(method, target, body)
	defer response.Body.Close()
	all, err := io.ReadAll(response.Body)
	must(h.t, err)
	return response.StatusCode, string(all)
}

func replyOf(httpStatus int, text string) string { return fmt.Sprint(httpStatus, " ", text) }
