package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

var groupsUsage = map[protoreflect.Name]string{
	"cluster":            fieldUsage["cluster"],
	"topic":              "only the groups that consume this `topic`",
	"include_inactive":   "list groups with no member too",
	"include_partitions": "with -o json: give each group's partitions",
	"inspect":            "read records too, for pending and age",
	"attention":          "put the groups that need a look first, and say why",
	"max_age":            fieldUsage["max_age"],
	"page_size":          "`number` of groups to ask for at a time; every page is shown (default 1000)",
}

func newGroupsCommand() *cobra.Command {
	request := &lagv1.ListGroupsRequest{}
	cmd := &cobra.Command{
		Use:     "groups [NAME or GLOB]...",
		Short:   "List consumer groups and their lag",
		Example: "  lagquery groups\n  lagquery groups --attention --include-inactive\n  lagquery groups 'orders-*' --include-inactive\n  lagquery groups --topic orders",
	}
	addFieldFlags(cmd.Flags(), request, groupsUsage)
	return asClient(cmd, func(ctx context.Context, c client, out output) error {
		request.Names = cmd.Flags().Args()
		return askOnce(ctx, 0, everyPage(c), request, out, func(s terminal.Screen, answer *lagv1.ListGroupsResponse) { s.Groups(request, answer) })
	})
}

// everyPage joins a list's pages into one answer.
func everyPage(c client) func(context.Context, *lagv1.ListGroupsRequest) (*lagv1.ListGroupsResponse, error) {
	return func(ctx context.Context, first *lagv1.ListGroupsRequest) (*lagv1.ListGroupsResponse, error) {
		whole, request := &lagv1.ListGroupsResponse{}, proto.CloneOf(first)
		for {
			page, err := c.ListGroups(ctx, request)
			if err != nil {
				return nil, err
			}
			whole.Groups = append(whole.Groups, page.GetGroups()...)
			for _, warning := range page.GetWarnings() {
				if !slices.ContainsFunc(whole.GetWarnings(), func(seen *lagv1.Warning) bool { return proto.Equal(seen, warning) }) {
					whole.Warnings = append(whole.Warnings, warning)
				}
			}
			if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
				return whole, nil
			}
		}
	}
}
