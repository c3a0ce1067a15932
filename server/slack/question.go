package slack

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/lagquery/lagquery/internal/timespan"
)

const (
	verbLag     = "lag" // implied when the first word is no verb
	verbETA     = "eta"
	verbWhy     = "why"
	verbHistory = "history"
	verbGroups  = "groups"
	verbHelp    = "help"

	clusterOption = "cluster="
)

var verbs = []string{verbLag, verbETA, verbWhy, verbHistory, verbGroups, verbHelp}

// question is a slash command, understood.
type question struct {
	// slash is /lag, unless the workspace has renamed it.
	slash         string
	verb, cluster string
	// group is a glob for verbGroups.
	group string
	// since is how far back verbHistory looks, or 0 for the API's default.
	since        time.Duration
	sinceAsTyped string
	// nearVerb is the verb that the first word, taken for a group, may be a slip for.
	nearVerb string
}

func parse(slash, text string) (question, error) {
	q := question{slash: slash, verb: verbLag}
	words, err := split(unmangle(text))
	if err != nil {
		return q, err
	}
	if words, err = q.takeCluster(words); err != nil {
		return q, err
	}
	if len(words) == 0 {
		q.verb = verbHelp
		return q, nil
	}
	if first := strings.ToLower(words[0].text); !words[0].quoted && slices.Contains(verbs, first) {
		q.verb, words = first, words[1:]
	} else if !words[0].quoted {
		q.nearVerb = nearVerb(first)
	}
	return q, q.takeGroup(words)
}

func (q *question) takeCluster(words []word) (rest []word, err error) {
	for _, w := range words {
		switch {
		case !w.isCluster:
			rest = append(rest, w)
		case w.text == "":
			return nil, errors.New("cluster= needs a name, with no space after the =")
		case q.cluster != "":
			return nil, errors.New("cluster= is given twice")
		default:
			q.cluster = w.text
		}
	}
	return rest, nil
}

func (q *question) takeGroup(words []word) error {
	switch {
	case q.verb == verbHelp, q.verb == verbGroups && len(words) == 0:
		return nil
	case len(words) == 0 || words[0].text == "":
		return fmt.Errorf("%s needs the name of a group", q.verb)
	case len(words) > 1 && q.verb == verbHistory:
		q.group = words[0].text
		return q.takeSince(words[1:])
	case len(words) == 2 && q.nearVerb != "", len(words) > 2 && q.nearVerb == verbHistory:
		q.group = words[1].text
		return fmt.Errorf("%q is not a command", words[0].text)
	case len(words) > 1:
		q.nearVerb = ""
		return fmt.Errorf("%.100q is one word too many: give one name, in quotes if it has spaces", words[1].text)
	}
	q.group = words[0].text
	return nil
}

func (q *question) takeSince(words []word) (err error) {
	var parts []string
	for _, w := range words {
		parts = append(parts, w.text)
	}
	q.sinceAsTyped = strings.Join(parts, " ")
	if q.since, err = timespan.Parse(q.sinceAsTyped); err != nil || q.since <= 0 {
		return fmt.Errorf("%.100q is not a time to look back: write one such as 6h, 1h 30m or 7d, and put quotes around a name that has spaces", q.sinceAsTyped)
	}
	return nil
}

// nearVerb knows slips of the finger, and the names that the terminal and other tools use.
func nearVerb(typed string) string {
	if verb, found := map[string]string{"explain": verbWhy, "chart": verbHistory, "graph": verbHistory, "list": verbGroups, "ls": verbGroups, "?": verbHelp}[typed]; found {
		return verb
	}
	typed = strings.TrimLeft(typed, "-")
	letters := func(s string) string { return string(slices.Sorted(slices.Values([]rune(s)))) }
	for _, verb := range verbs {
		if levenshtein.ComputeDistance(typed, verb) <= len(verb)/3 || letters(typed) == letters(verb) {
			return verb
		}
	}
	return ""
}

// String is the command that asks this question.
func (q question) String() string {
	words := []string{q.slash}
	if q.verb != verbLag {
		words = append(words, q.verb)
	}
	if q.group != "" {
		words = append(words, quoteIfNeeded(q.group))
	}
	if q.since > 0 {
		words = append(words, q.sinceAsTyped)
	}
	if q.cluster != "" {
		words = append(words, clusterOption+quoteIfNeeded(q.cluster))
	}
	return strings.Join(words, " ")
}

func quoteIfNeeded(name string) string {
	first, _ := utf8.DecodeRuneInString(name)
	_, isOption := cutClusterOption(name)
	if !isOption && quoteKind(first) == "" && !strings.ContainsFunc(name, unicode.IsSpace) && !slices.Contains(verbs, strings.ToLower(name)) {
		return name
	}
	for _, kind := range quoteKinds {
		if !strings.ContainsAny(name, kind) {
			return kind[:1] + name + kind[:1]
		}
	}
	return `"` + name + `"`
}

var (
	labelledLink = regexp.MustCompile(`<(?:[a-z]+:|([@#]))[^<>|\s]*\|([^<>]*)>`)
	bareLink     = regexp.MustCompile(`<([a-z]+://[^<>|\s]*)>`)
	substitutes  = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&", "\u00a0", " ", "\u202f", " ", "\u200b", "", "\ufeff", "")
)

// unmangle undoes what Slack does to typed text: a dotted name, for one, arrives as a link.
func unmangle(text string) string {
	return substitutes.Replace(bareLink.ReplaceAllString(labelledLink.ReplaceAllString(text, "$1$2"), "$1"))
}

type word struct {
	text              string
	quoted, isCluster bool
}

// quoteKinds lists the marks that close each other, since keyboards curl quotes as they like.
var quoteKinds = []string{`"“”„`, `'‘’`, "`"}

func quoteKind(mark rune) string {
	if i := slices.IndexFunc(quoteKinds, func(kind string) bool { return strings.ContainsRune(kind, mark) }); i >= 0 {
		return quoteKinds[i]
	}
	return ""
}

func split(text string) (words []word, err error) {
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		var w word
		text, w.isCluster = cutClusterOption(text)
		first, width := utf8.DecodeRuneInString(text)
		if marks := quoteKind(first); marks == "" {
			end := strings.IndexFunc(text+" ", unicode.IsSpace)
			w.text, text = text[:end], text[end:]
		} else if w.text, text, w.quoted = cutAtClosingQuote(text[width:], marks); !w.quoted {
			return nil, fmt.Errorf("the quote %c is not closed", first)
		}
		words = append(words, w)
	}
	return words, nil
}

func cutClusterOption(text string) (rest string, found bool) {
	if len(text) >= len(clusterOption) && strings.EqualFold(text[:len(clusterOption)], clusterOption) {
		return text[len(clusterOption):], true
	}
	return text, false
}

// cutAtClosingQuote passes over a mark inside a word, such as an apostrophe.
func cutAtClosingQuote(text, marks string) (inside, rest string, closed bool) {
	for i, r := range text {
		if !strings.ContainsRune(marks, r) {
			continue
		}
		rest = text[i+utf8.RuneLen(r):]
		if next, _ := utf8.DecodeRuneInString(rest); rest == "" || unicode.IsSpace(next) {
			return text[:i], rest, true
		}
	}
	return "", "", false
}
