package slack

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

func TestCommandsAreReadAsTheyWereMeant(t *testing.T) {
	for text, want := range map[string][3]string{
		"":                                      {"help"},
		"HELP me":                               {"help"},
		"orders":                                {"lag", "orders"},
		"lag orders":                            {"lag", "orders"},
		"  ETA \t Orders\n":                     {"eta", "Orders"},
		"why orders cluster=prod":               {"why", "orders", "prod"},
		`Cluster="EU west" why orders`:          {"why", "orders", "EU west"},
		"groups":                                {"groups"},
		"groups *pay* cluster=prod":             {"groups", "*pay*", "prod"},
		`"help"`:                                {"lag", "help"},
		"eta eta":                               {"eta", "eta"},
		`'cluster=x'`:                           {"lag", "cluster=x"},
		"a=b":                                   {"lag", "a=b"},
		"o'clock":                               {"lag", "o'clock"},
		"eta “my  group”":                       {"eta", "my  group"},
		"„my group“":                            {"lag", "my group"},
		"‘it’s mine’":                           {"lag", "it’s mine"},
		"why\u00a0`my\u00a0group`\u200b":        {"why", "my group"},
		"a&amp;b&lt;c&gt;&amp;lt;":              {"lag", "a&b<c>&lt;"},
		"<http://orders.io|orders.io>-v2":       {"lag", "orders.io-v2"},
		"<mailto:a@b.example|a@b.example>":      {"lag", "a@b.example"},
		"<https://a.example/x?y&amp;z>":         {"lag", "https://a.example/x?y&z"},
		"<#C1|orders> cluster=<http://a.b|a.b>": {"lag", "#orders", "a.b"},
	} {
		if q, err := parse("/lag", text); err != nil || [3]string{q.verb, q.group, q.cluster} != want {
			t.Errorf("%q: got %#v, %v; want %q", text, q, err, want)
		}
	}
}

func TestASuggestedCommandAsksAboutTheSameGroup(t *testing.T) {
	pieces := []string{"a", "é", " ", "'", "“", "eta", "Help", "cluster=", "*", "/", "=", "<", "&"}
	asSlackSends := strings.NewReplacer("&", "&amp;", "<", "&lt;")
	random := rand.New(rand.NewPCG(1, 2))
	name := func() (text string) {
		for range 1 + random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 2000 {
		want := question{verb: verbs[random.IntN(len(verbs)-1)], group: name(), cluster: name()}
		got, err := parse("", asSlackSends.Replace(want.String()))
		if got.nearVerb = ""; err != nil || got != want {
			t.Fatalf("%s: got %#v, %v", want, got, err)
		}
	}
}

func TestAMistakeGetsHelpWithoutAskingTheAPI(t *testing.T) {
	h := start(t, Config{}, func(_ context.Context, request proto.Message) (proto.Message, error) {
		t.Errorf("asked %v", request)
		return nil, context.Canceled
	})
	for text, phrase := range map[string]string{
		"help":                    "`/lag groups [GLOB]`",
		"eta":                     "eta needs the name of a group",
		`why ""`:                  "why needs the name of a group",
		"wyh orders cluster=prod": "Did you mean `/lag why orders cluster=prod`?",
		`explain "my group"`:      "Did you mean `/lag why \"my group\"`?",
		"grups pay*":              "Did you mean `/lag groups pay*`?",
		"my own group":            `"own" is one word too many: give one name, in quotes`,
		"“my group":               "the quote “ is not closed",
		"history orders 6":        `"6" is not a time to look back`,
		"history orders 0s":       `"0s" is not a time to look back`,
		"history my group":        "put quotes around a name",
		"histroy orders 6h":       "Did you mean `/lag history orders`?",
		"a cluster= prod":         "cluster= needs a name",
		"a cluster=b cluster=c":   "given twice",
	} {
		h.command(text).want(t, "ephemeral", phrase, "`/lag eta GROUP`")
	}
	h.submit("command=/kafka").want(t, "ephemeral", "`/kafka eta GROUP`")
}

func TestAMissingGroupGetsNearNamesAndNearCommands(t *testing.T) {
	h := start(t, Config{}, answerAfter(0, nil, status.Error(codes.NotFound, "no such group; did you mean orders?")))
	h.command("ordres").want(t, "ephemeral", "did you mean orders?", "`/lag groups` lists", "`/lag help`")
	h.command("gruops").want(t, "ephemeral", "Did you mean `/lag groups`?")
	h.command("--help").want(t, "ephemeral", "Did you mean `/lag help`?")
}
