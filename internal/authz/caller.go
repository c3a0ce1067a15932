// Package authz says who is calling, and what they may see.
package authz

import (
	"context"

	"github.com/lagquery/lagquery/internal/glob"
)

// Role is what a caller may do within its scope.
type Role string

// The roles.
const (
	Read  Role = "read"
	Admin Role = "admin"
)

// Caller is an authenticated party. Its zero value sees nothing.
type Caller struct {
	Name string
	Role Role
	// Clusters and Groups are globs.
	Clusters, Groups []string
	// TokenSubject is the sub claim of an identity token. Name is then that of the rule that it matched.
	TokenSubject string
}

// LogFields name the caller in a log line.
func (c Caller) LogFields() []any {
	if c.TokenSubject == "" {
		return []any{"caller", c.Name}
	}
	return []any{"caller", c.Name, "subject", c.TokenSubject}
}

// Unrestricted returns a caller who sees every cluster and group.
func Unrestricted(name string, role Role) Caller {
	return Caller{Name: name, Role: role, Clusters: []string{"*"}, Groups: []string{"*"}}
}

// SeesCluster reports whether the cluster is in the caller's scope.
func (c Caller) SeesCluster(name string) bool { return glob.Any(c.Clusters, name) }

// SeesGroup reports whether the group is in the caller's scope, on the clusters that are.
func (c Caller) SeesGroup(name string) bool { return glob.Any(c.Groups, name) }

type callerKey struct{}

// With returns a context for calls made by the caller.
func With(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// Lookup returns the caller that With put in the context, if there is one.
func Lookup(ctx context.Context) (Caller, bool) {
	caller, found := ctx.Value(callerKey{}).(Caller)
	return caller, found
}

// From returns the context's caller. The server gives every call one, so a call without comes from
// inside the process, and may read everything.
func From(ctx context.Context) Caller {
	if caller, found := Lookup(ctx); found {
		return caller
	}
	return Unrestricted("local", Read)
}
