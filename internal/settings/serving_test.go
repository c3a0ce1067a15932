package settings

import (
	"strings"
	"testing"
)

func TestTheTwoListenersCannotShareAPort(t *testing.T) {
	for address, refused := range map[string]bool{"127.0.0.1:8080": true, "127.0.0.1:0": false} {
		err := Settings{Clusters: []Cluster{{Name: "main"}}, HTTPAddr: address, GRPCAddr: address}.CheckForServing()
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "a port of its own") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
