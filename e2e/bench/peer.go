package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// peerGroup is a thin answer: five fields for a partition, where lagquery's has seventeen.
type peerGroup struct {
	Group             string          `json:"group"`
	TotalLag          int64           `json:"totalLag,string"`
	Partitions        []peerPartition `json:"partitions,omitempty"`
	MaxTimeLagSeconds float64         `json:"maxTimeLagSeconds,omitempty"`
}

type peerPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed int64  `json:"committed"`
	End       int64  `json:"end"`
	Lag       int64  `json:"lag"`
}

// servePeer answers ?group=NAME with its partitions, and no group with the totals of all.
// With records=true it adds the group's time lag.
func servePeer(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(*peerBrokers, ",")...))
	if err != nil {
		return err
	}
	defer client.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	fmt.Fprintf(os.Stderr, `{"msg":"listening","http":%q}`+"\n", listener.Addr())
	admin := kadm.NewClient(client)
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		named := query["group"]
		groups, err := peerLag(r.Context(), admin, named)
		if err == nil && query.Get("records") == "true" {
			groups[0].MaxTimeLagSeconds, err = peerTimeLag(r.Context(), client, groups[0].Partitions)
		}
		switch {
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadGateway)
		case len(named) > 0:
			_ = json.NewEncoder(w).Encode(groups[0])
		default:
			_ = json.NewEncoder(w).Encode(map[string]any{"groups": groups})
		}
	}))
}

func peerLag(ctx context.Context, admin *kadm.Client, named []string) ([]peerGroup, error) {
	lags, err := admin.Lag(ctx, named...)
	if err != nil {
		return nil, err
	}
	var groups []peerGroup
	for name, described := range lags {
		group := peerGroup{Group: name, TotalLag: described.Lag.Total()}
		if len(named) > 0 {
			for _, l := range described.Lag.Sorted() {
				group.Partitions = append(group.Partitions, peerPartition{l.Topic, l.Partition, l.Commit.At, l.End.Offset, l.Lag})
			}
		}
		groups = append(groups, group)
	}
	return groups, lags.Error()
}
