package authz

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/lagquery/lagquery/internal/glob"
)

// Rule says which caller an issuer's tokens stand for, if they have certain claims.
type Rule struct {
	Caller
	// Claims must all match, each by one of its globs. A dot in a name may lead into a nested claim.
	Claims map[string][]string
}

const gitHubIssuer = "https://token.actions.githubusercontent.com"

// gitHubOwnerClaims say whose repository a job runs in. Any repository can have the same ref or environment,
// call a public job_workflow_ref, or have an actor who merely starred it.
var gitHubOwnerClaims = []string{
	"sub", "repository", "repository_id", "repository_owner", "repository_owner_id", "enterprise", "enterprise_id", "workflow_ref",
}

// ownerSpeltOut matches a glob whose first star comes after the owner's whole name: acme/*, or repository_owner:acme:*.
var ownerSpeltOut = regexp.MustCompile(`^[^*]*$|^[^*]+/|^repository_\w+:[^*:]+:`)

func namesOwner(claim string, globs []string) bool {
	return slices.Contains(gitHubOwnerClaims, claim) && !slices.ContainsFunc(globs, func(g string) bool { return !ownerSpeltOut.MatchString(g) })
}

// Check refuses a rule that lets in all of an issuer's users without saying so.
func (r Rule) Check(issuerURL string) error {
	const everyone = `To let in everyone who can get a token from this issuer, write claims: {sub: "*"}`
	narrows, owned := false, slices.Equal(r.Claims["sub"], []string{"*"})
	for name, globs := range r.Claims {
		narrows = narrows || name != "iss" && name != "aud"
		owned = owned || namesOwner(name, globs)
	}
	if !narrows {
		return errors.New("has no claims that tell callers apart: add some, such as sub. " + everyone)
	}
	if issuerURL == gitHubIssuer && !owned {
		return fmt.Errorf("would match workflows of any repository on GitHub: add the claim repository, repository_owner or sub, with no * in the owner's name. %s", everyone)
	}
	return nil
}

func (r Rule) matches(claims map[string]any) bool {
	for name, globs := range r.Claims {
		if !fits(lookUpClaim(claims, name), globs) {
			return false
		}
	}
	return true
}

// lookUpClaim tries each dot, since names hold dots too: kubernetes.io.namespace is namespace in kubernetes.io.
func lookUpClaim(claims map[string]any, name string) any {
	if value, found := claims[name]; found {
		return value
	}
	for i := len(name) - 1; i > 0; i-- {
		if name[i] != '.' {
			continue
		}
		if nested, found := claims[name[:i]].(map[string]any); found {
			return lookUpClaim(nested, name[i+1:])
		}
	}
	return nil
}

// fits compares text, because one issuer sends true and 42 where another sends "true" and "42".
func fits(claim any, globs []string) bool {
	switch value := claim.(type) {
	case string:
		return glob.Any(globs, value)
	case json.Number:
		return glob.Any(globs, value.String())
	case bool:
		return glob.Any(globs, strconv.FormatBool(value))
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return fits(item, globs) })
	default:
		return false
	}
}
