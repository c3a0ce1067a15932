package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// assistant connects the SDK's own client, with the harness's headers.
func (h *harness) assistant() *mcp.ClientSession {
	h.t.Helper()
	web := &http.Client{Transport: roundTrip(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		for name, values := range h.header {
			r.Header[name] = values
		}
		return h.web.Transport.RoundTrip(r)
	})}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	session, err := client.Connect(h.t.Context(), &mcp.StreamableClientTransport{Endpoint: h.baseURL + "/mcp", HTTPClient: web}, nil)
	must(h.t, err)
	h.t.Cleanup(func() { _ = session.Close() })
	return session
}

func callTool(t *testing.T, session *mcp.ClientSession, name string, arguments map[string]any) (result *mcp.CallToolResult, text string) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	must(t, err)
	for _, content := range result.Content {
		text += content.(*mcp.TextContent).Text
	}
	return result, text
}

func TestEveryReadCallIsAToolAndNoResetIs(t *testing.T) {
	session := startGuarded(t).withToken("all").assistant()
	listed, err := session.ListTools(t.Context(), nil)
	must(t, err)
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
		schema, _ := json.Marshal(tool.InputSchema)
		if !tool.Annotations.ReadOnlyHint || tool.Description == "" || strings.Contains(string(schema), `"type":""`) {
			t.Errorf("%+v, with %s", tool, schema)
		}
		if tool.Name == "get_lag_history" && (!strings.Contains(string(schema), `"required":["group"]`) || !strings.Contains(string(schema), "8 days at most")) {
			t.Errorf("the schema lacks what the proto says: %s", schema)
		}
	}
	want := []string{
		"calculate_catch_up", "check_caught_up", "check_groups_caught_up", "estimate_catch_up", "explain_stall",
		"get_group_lag", "get_lag_history", "list_clusters", "list_groups", "recommend_consumers",
	}
	if slices.Sort(names); !slices.Equal(names, want) {
		t.Errorf("the tools are %v", names)
	}
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "reset_offsets"}); err == nil {
		t.Error("a reset was taken")
	}
}

func TestAToolIsCalledAsTheAssistantsOwnCaller(t *testing.T) {
	g := startGuarded(t)
	result, text := callTool(t, g.withToken("scoped").assistant(), "get_group_lag", map[string]any{"cluster": ours, "group": theirs})
	if !result.IsError || !strings.Contains(text, `caller "scoped" may not ask about group`) || g.reads.Load() > 0 {
		t.Error(text)
	}
}

func TestAToolTakesFieldsAsAQueryDoesAndAnswersBriefly(t *testing.T) {
	session := start(t, Config{MCP: true}, func(_ context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
		return &lagv1.GroupLag{
			Group: req.GetGroup(), Summary: fmt.Sprint(req.GetTopics(), req.GetMaxAge().AsDuration(), req.GetLimit()),
			Partitions: slices.Repeat([]*lagv1.PartitionLag{{Topic: "orders"}}, 1000),
		}, nil
	}).assistant()
	result, text := callTool(t, session, "get_group_lag", map[string]any{"group": "a\u202e\"b", "topics": []string{"x", "y"}, "max_age": "1h 30m", "cluster": nil})
	answer := result.StructuredContent.(map[string]any)
	if answer["group"] != "a\u202e\"b" || answer["summary"] != "[x y] 1h30m0s 10" || len(answer["partitions"].([]any)) != 30 ||
		!strings.Contains(text, "first 30 of 1000") || strings.Contains(text, "\u202e") {
		t.Errorf("%.300s", text)
	}
	for want, arguments := range map[string]map[string]any{
		`no argument "grop"`:           {"grop": "g"},
		"limit must be a whole number": {"limit": 1.5},
		"group must not hold a list":   {"group": []string{"a", "b"}},
	} {
		if result, text := callTool(t, session, "get_group_lag", arguments); !result.IsError || !strings.Contains(text, want) {
			t.Errorf("got %q, want %q", text, want)
		}
	}
}

func TestMCPIsOffUnlessSetAndRefusesOtherOriginsAndBatches(t *testing.T) {
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	asJSON := func(cfg Config) *harness {
		return start(t, cfg, echoGroup).with("Content-Type", "application/json").with("Accept", "application/json, text/event-stream")
	}
	on := asJSON(Config{MCP: true})
	for want, reply := range map[int]string{
		http.StatusOK:         replyOf(on.raw(http.MethodPost, "/mcp", ping)),
		http.StatusNotFound:   replyOf(asJSON(Config{}).raw(http.MethodPost, "/mcp", ping)),
		http.StatusForbidden:  replyOf(on.with("Origin", "https://elsewhere.example").raw(http.MethodPost, "/mcp", ping)),
		http.StatusBadRequest: replyOf(on.raw(http.MethodPost, "/mcp", " ["+ping+"]")),
	} {
		if !strings.HasPrefix(reply, fmt.Sprint(want)) {
			t.Errorf("got %.100s, want %d", reply, want)
		}
	}
}
