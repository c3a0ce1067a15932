package settings

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/internal/authz"
)

func (f *settingsFile) readAuth(key string, node *yaml.Node) error {
	f.access.AuthOrigin = f.placeOf(key, node)
	err := f.readMapping(node, readers{
		"tokens": f.eachOf(f.readTokenCaller), "certificates": f.eachOf(f.readCertificateCaller), "oidc": f.eachOf(f.readIssuer),
	})
	if err == nil && f.access.Auth.Empty() {
		return f.errorAt(node, "%s lists no caller: add tokens, certificates or oidc, or remove the key", key)
	}
	return err
}

func (f *settingsFile) readTokenCaller(key string, node *yaml.Node) (err error) {
	var token authz.Token
	token.Caller, err = f.readCaller(key, node, readers{
		"token":      f.tokenInto(&token.Secret),
		tokenFileKey: f.pathInto(&token.File),
	})
	if err != nil {
		return err
	}
	if (token.Secret == "") == (token.File == "") {
		return f.errorAt(node, "%s: %q needs either token or token_file, and not both", key, token.Name)
	}
	f.access.Auth.Tokens = append(f.access.Auth.Tokens, token)
	return nil
}

func (f *settingsFile) readCertificateCaller(key string, node *yaml.Node) (err error) {
	var certificate authz.Certificate
	certificate.Caller, err = f.readCaller(key, node, readers{"subject": f.scalar(parsedInto(&certificate.Subject, parseSubject))})
	if err != nil {
		return err
	}
	if certificate.Subject == "" {
		return f.errorAt(node, "%s: %q has no subject: add the certificate's common name, or one of its DNS or URI names", key, certificate.Name)
	}
	if f.subjects[certificate.Subject] {
		return f.errorAt(node, "%s: two have the subject %q: keep one", key, certificate.Subject)
	}
	f.subjects[certificate.Subject] = true
	f.access.Auth.Certificates = append(f.access.Auth.Certificates, certificate)
	return nil
}

// readCaller reads the keys that every kind of caller has, beside those of its own kind.
func (f *settingsFile) readCaller(key string, node *yaml.Node, keys readers) (authz.Caller, error) {
	caller := authz.Unrestricted("", authz.Read)
	keys["name"] = f.scalar(parsedInto(&caller.Name, parseName))
	keys["role"] = f.scalar(parsedInto(&caller.Role, parseRole))
	keys["clusters"] = f.globsInto(&caller.Clusters)
	keys["groups"] = f.globsInto(&caller.Groups)
	if err := f.readMapping(node, keys); err != nil {
		return caller, err
	}
	switch caller.Name {
	case "":
		return caller, f.errorAt(node, "%s: a caller has no name: add name: NAME", key)
	case authz.AnonymousName:
		return caller, f.errorAt(node, "%s: the name %q stands for callers without credentials: choose another", key, caller.Name)
	}
	return caller, nil
}

// globsInto refuses an empty list, which one reader would take for all and another for none.
func (f *settingsFile) globsInto(globs *[]string) func(string, *yaml.Node) error {
	read := f.listInto(globs, parseName)
	return func(key string, list *yaml.Node) error {
		if isEmpty(list) || list.Kind == yaml.SequenceNode && len(list.Content) == 0 {
			return f.errorAt(list, "%s is empty: list names or globs, or remove the key to allow all", key)
		}
		return read(key, list)
	}
}

func parseName(text string) (string, error) {
	if text == "" {
		return "", errors.New("is blank: give a name")
	}
	return text, nil
}

var distinguishedName = regexp.MustCompile(`(?i)(^|[,/])\s*CN\s*=`)

func parseSubject(text string) (string, error) {
	if distinguishedName.MatchString(text) && !strings.Contains(text, "://") {
		return "", fmt.Errorf("%q would match no certificate: write the common name alone, without CN= or other fields", text)
	}
	return parseName(text)
}

func parseRole(text string) (authz.Role, error) {
	if role := authz.Role(text); role == authz.Read || role == authz.Admin {
		return role, nil
	}
	return "", fmt.Errorf("%q is not a role: write read or admin", text)
}
