package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// trustOrigins leaves out "*": letting every page read is no reason to let every page write.
func trustOrigins(origins []string) (*http.CrossOriginProtection, error) {
	protection := http.NewCrossOriginProtection()
	for _, origin := range origins {
		if origin == "*" {
			continue
		}
		if err := protection.AddTrustedOrigin(origin); err != nil {
			return nil, fmt.Errorf("trusting a web origin: %w", err)
		}
	}
	return protection, nil
}

// readReset refuses a reset that is forged or ambiguous. It is the only request with a body.
func (g *gateway) readReset(r *http.Request, group string, request *lagv1.ResetOffsetsRequest) error {
	// A browser sends its client certificate with any page's POST.
	if g.guard.origins.Check(r) != nil {
		return &failure{
			code: codes.PermissionDenied, reason: "CROSS_ORIGIN",
			message: "a page at another origin may not reset offsets, unless cors_origins names that origin",
		}
	}
	if r.URL.RawQuery != "" {
		name, _, _ := strings.Cut(r.URL.RawQuery, "=")
		return badParameter(name, "is in the query, which a reset may not have: put it in the JSON body")
	}
	err := decodeReset(r.Body, request)
	if _, worded := errors.AsType[*failure](err); worded {
		return err
	}
	if err != nil {
		return &failure{
			code: codes.InvalidArgument, reason: "INVALID_ARGUMENT",
			message: fmt.Sprintf("the body is not a reset request in JSON: %.300s", strings.ToValidUTF8(err.Error(), "?")),
		}
	}
	if inBody := request.GetGroup(); inBody != "" && inBody != group {
		return badParameter("group", "is %s in the body, but the path says %s: give only one", quote(inBody), quote(group))
	}
	return nil
}

func decodeReset(from io.Reader, request *lagv1.ResetOffsetsRequest) error {
	body, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	if err := protojson.Unmarshal(body, request); err != nil {
		return err
	}
	return refuseNullPartition(body)
}

// refuseNullPartition tells null, as from a script's unset variable, from the 0 that generated clients leave out.
func refuseNullPartition(body []byte) error {
	var request struct {
		Offsets []struct{ Partition json.RawMessage }
	}
	err := json.Unmarshal(body, &request)
	for i, entry := range request.Offsets {
		if string(entry.Partition) == "null" {
			return badParameter("offsets", "have null as the partition of entry %d: give its number", i+1)
		}
	}
	return err
}
