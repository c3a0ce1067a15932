package server

import (
	"context"
	"errors"
	"reflect"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/lagquery/lagquery/internal/authz"
)

const authorizationKey = "authorization"

// identity is a caller, with what it showed, so that a stream can be checked again.
type identity struct {
	authz.Caller
	// shown is nil for a caller that an adapter vouches for.
	shown *authz.Credentials
}

// shownKey holds an HTTP request's credentials in its context, where no other package can read them.
type shownKey struct{}

func (who identity) into(ctx context.Context) context.Context {
	return context.WithValue(authz.With(ctx, who.Caller), shownKey{}, who.shown)
}

func (g *guard) callerOnPort(ctx context.Context) (identity, error) {
	given := authz.Credentials{Authorization: metadata.ValueFromIncomingContext(ctx, authorizationKey)}
	if from, found := peer.FromContext(ctx); found {
		if info, encrypted := from.AuthInfo.(credentials.TLSInfo); encrypted {
			given.TLS = &info.State
		}
	}
	return g.authenticate(ctx, given)
}

// callerInProcess is the caller in the context: the one that admitHTTP found, or one that an
// adapter sets with authz.With. A token in the outgoing metadata comes before either.
func (g *guard) callerInProcess(ctx context.Context) (identity, error) {
	given, _ := metadata.FromOutgoingContext(ctx)
	if caller, found := authz.Lookup(ctx); found && len(given[authorizationKey]) == 0 {
		shown, _ := ctx.Value(shownKey{}).(*authz.Credentials)
		return identity{caller, shown}, nil
	}
	return g.authenticate(ctx, authz.Credentials{Authorization: given[authorizationKey]})
}

func (g *guard) authenticate(ctx context.Context, given authz.Credentials) (identity, error) {
	caller, err := g.callers.Identify(ctx, given)
	switch {
	case err == nil:
		return identity{caller, &given}, nil
	case len(given.Authorization) == 0 || errors.Is(err, authz.ErrIssuerUnavailable):
		return identity{}, refusalOf(err)
	default:
		return identity{}, g.wrongTokens.hold(ctx, g.stopping.Done(), refusalOf(err))
	}
}

// confirm fails once the credentials have expired, or stand for nobody, or for another name, role or scope.
func (g *guard) confirm(ctx context.Context, who identity) error {
	if who.shown == nil {
		return nil
	}
	now, err := g.callers.Identify(ctx, *who.shown)
	if err == nil && !reflect.DeepEqual(now, who.Caller) {
		err = errors.New("the credentials now stand for another caller or scope: call again")
	}
	if err != nil {
		return refusalOf(err)
	}
	return nil
}

func refusalOf(cause error) error {
	if errors.Is(cause, authz.ErrIssuerUnavailable) {
		return &failure{code: codes.Unavailable, reason: "ISSUER_UNAVAILABLE", message: cause.Error(), retryAfter: authz.IssuerRetryInterval}
	}
	reason := "BAD_CREDENTIALS"
	if errors.Is(cause, authz.ErrNoCredentials) {
		reason = "NO_CREDENTIALS"
	}
	return &failure{code: codes.Unauthenticated, reason: reason, message: cause.Error()}
}
