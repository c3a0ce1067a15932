package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/internal/authz"
)

// deepestClaim also ends an alias that refers to itself.
const deepestClaim = 5

func (f *settingsFile) readIssuer(key string, node *yaml.Node) error {
	var (
		issuer    authz.Issuer
		ruleNodes []*yaml.Node
	)
	err := f.readMapping(node, readers{
		"issuer":     f.scalar(func(text string) error { issuer.URL = text; return authz.CheckIssuerURL(text) }),
		"audience":   f.scalar(parsedInto(&issuer.Audience, parseAudience)),
		"ca_file":    f.pathInto(&issuer.CAFile),
		tokenFileKey: f.pathInto(&issuer.TokenFile),
		"rules": f.eachOf(func(key string, node *yaml.Node) error {
			rule, err := f.readRule(key, node)
			issuer.Rules, ruleNodes = append(issuer.Rules, rule), append(ruleNodes, node)
			return err
		}),
	})
	same := func(other authz.Issuer) bool { return other.URL == issuer.URL && other.Audience == issuer.Audience }
	switch {
	case err != nil:
		return err
	case issuer.URL == "":
		return f.errorAt(node, "%s: an entry has no issuer: add the URL that is in its tokens' iss claim", key)
	case issuer.Audience == "":
		return f.errorAt(node, "%s: %s has no audience, so tokens for any other service would pass: add audience: lagquery", key, issuer.URL)
	case len(issuer.Rules) == 0:
		return f.errorAt(node, "%s: %s has no rules, so nobody would get in: add one with a name and claims", key, issuer.URL)
	case slices.ContainsFunc(f.access.Auth.Issuers, same):
		return f.errorAt(node, "%s: %s is listed twice with one audience: put its rules in one list", key, issuer.URL)
	}
	for i, rule := range issuer.Rules {
		if err := rule.Check(issuer.URL); err != nil {
			return f.errorAt(ruleNodes[i], "rules: %q %w", rule.Name, err)
		}
	}
	f.access.Auth.Issuers = append(f.access.Auth.Issuers, issuer)
	return nil
}

func parseAudience(text string) (string, error) {
	if strings.Contains(text, "*") {
		return "", errors.New("takes no glob: write the one that callers ask their issuer for, such as lagquery")
	}
	return parseName(text)
}

func (f *settingsFile) readRule(key string, node *yaml.Node) (rule authz.Rule, err error) {
	rule.Claims = map[string][]string{}
	rule.Caller, err = f.readCaller(key, node, readers{
		"claims": func(_ string, claims *yaml.Node) error { return f.readClaims(rule.Claims, nil, claims) },
	})
	return rule, err
}

// readClaims keeps each name's case and dots, and joins the names of nested claims with dots.
func (f *settingsFile) readClaims(into map[string][]string, within []string, node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return f.errorAt(node, "claims takes lines of name: value, such as {repository: acme/orders}")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		path, value := append(slices.Clip(within), pair[0].Value), unalias(pair[1])
		name := strings.Join(path, ".")
		var err error
		switch {
		case pair[0].Kind != yaml.ScalarNode || pair[0].Value == "" || pair[0].Value == "<<" || len(path) > deepestClaim:
			return f.errorAt(pair[0], "claims: expected a claim's name, at most %d levels deep", deepestClaim)
		case into[name] != nil:
			return f.errorAt(pair[0], "claims: %s is set twice: to allow either value, write them as a list", name)
		case isEmpty(value) || value.Kind != yaml.ScalarNode && len(value.Content) == 0:
			return f.errorAt(pair[0], "claims: %s has no value: put a colon, a space and a value after it", name)
		case value.Kind == yaml.MappingNode:
			err = f.readClaims(into, path, value)
		case value.Kind == yaml.SequenceNode:
			err = f.eachOf(f.claimValueInto(into))(name, value)
		default:
			err = f.claimValueInto(into)(name, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *settingsFile) claimValueInto(claims map[string][]string) func(string, *yaml.Node) error {
	return func(name string, node *yaml.Node) error {
		return f.scalar(func(text string) (err error) {
			if node.ShortTag() == "!!bool" {
				text = strings.ToLower(text)
			}
			if node.ShortTag() == "!!float" && strings.Contains(text, "e+") { // as a templating tool may rewrite a long id
				return fmt.Errorf("%s would match no token: write all of the number's digits, in quotes", text)
			}
			text, err = parseName(text)
			claims[name] = append(claims[name], text)
			return err
		})(name, node)
	}
}
