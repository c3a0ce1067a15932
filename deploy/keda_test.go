package deploy

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

// KEDA wants exactly 200 within 3 s, and a number at valueLocation.
func TestKEDAGetsACountThatAStuckPartitionDoesNotRaise(t *testing.T) {
	var manifest struct {
		Spec struct {
			Triggers []struct {
				Type     string
				Metadata map[string]string
			}
		}
	}
	text, err := os.ReadFile("keda/scaled-object.yaml")
	must(t, err)
	must(t, yaml.Unmarshal(text, &manifest))
	trigger := manifest.Spec.Triggers[0]
	if trigger.Type != "metrics-api" || trigger.Metadata["targetValue"] != "1" {
		t.Fatalf("with the trigger %v, the number is no count of replicas", trigger)
	}
	onBothSites(t, func(t *testing.T, s *site) {
		status, body := s.replay(t, http.MethodGet, trigger.Metadata["url"], "", time.Minute)
		var answer map[string]any
		must(t, json.Unmarshal(body, &answer))
		if status != http.StatusOK || answer[trigger.Metadata["valueLocation"]] != 1.0 {
			t.Errorf("status %d: %s", status, body)
		}
	})
}
