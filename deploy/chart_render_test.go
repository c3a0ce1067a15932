//go:build deploytools

package deploy

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const (
	chart           = "helm/lagquery"
	anonymousValues = "--values=" + chart + "/ci/anonymous-values.yaml"
	securedValues   = "--values=" + chart + "/ci/secured-values.yaml"
)

type probe struct {
	HTTPGet struct{ Path, Scheme string } `yaml:"httpGet"`
}

type container struct {
	Args      []string
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Mounts    []struct {
		Name    string
		Path    string `yaml:"mountPath"`
		SubPath string `yaml:"subPath"`
	} `yaml:"volumeMounts"`
}

type pod struct {
	Metadata struct{ Annotations map[string]string }
	Spec     struct {
		Containers [1]container
		Volumes    []struct {
			Name      string
			ConfigMap struct{ Name string } `yaml:"configMap"`
			Secret    struct {
				Name string `yaml:"secretName"`
			}
		}
	}
}

// release is a rendered chart: its pod, and the files of each ConfigMap.
type release struct {
	pod        pod
	configMaps map[string]map[string]string
}

func helmTemplate(t *testing.T, args ...string) (manifests []byte, failure string) {
	find := exec.CommandContext(t.Context(), "../.ci/tool", "helm")
	find.Stderr = os.Stderr
	helm, err := find.Output()
	must(t, err)
	args = append([]string{"template", "lagquery", chart}, args...)
	manifests, err = exec.CommandContext(t.Context(), strings.TrimSpace(string(helm)), args...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, exit.Error() + ": " + string(exit.Stderr)
	}
	must(t, err)
	return manifests, ""
}

func render(t *testing.T, args ...string) release {
	manifests, failure := helmTemplate(t, args...)
	if failure != "" {
		t.Fatal(failure)
	}
	r := release{configMaps: map[string]map[string]string{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(manifests)); ; {
		var manifest struct {
			Object object `yaml:",inline"`
			Data   map[string]string
			Spec   struct{ Template pod }
		}
		err := decoder.Decode(&manifest)
		if errors.Is(err, io.EOF) {
			return r
		}
		must(t, err)
		switch manifest.Object.Kind {
		case "Deployment":
			r.pod = manifest.Spec.Template
		case "ConfigMap":
			r.configMaps[manifest.Object.Metadata.Name] = manifest.Data
		}
	}
}

func TestTheChartNamesWhatIsWrongWithItsValues(t *testing.T) {
	for _, c := range []struct{ values, change, want string }{
		{anonymousValues, "settings.clusters=null", "settings.clusters is missing"},
		{anonymousValues, "settings.anonymous=false", "set settings.auth, or settings.anonymous"},
		{securedValues, "settings.auth=null", "set settings.auth, or settings.anonymous"},
		{anonymousValues, "image=", "image is missing"},
		{anonymousValues, "settings.http_addr=:9000", "remove settings.http_addr"},
		{securedValues, "secrets={kafka-client,lagquery-tokens}", "add lagquery-tls to secrets"},
		{anonymousValues, "replicaCount=3", "replicaCount"},
	} {
		if _, failure := helmTemplate(t, c.values, "--set", c.change); !strings.Contains(failure, c.want) {
			t.Errorf("with %s: want a failure with %q, got %q", c.change, c.want, failure)
		}
	}
}

func TestOnlyAChangeOfSettingsChangesTheChecksumThatRollsPods(t *testing.T) {
	checksum := func(change string) string {
		return render(t, anonymousValues, "--set", change).pod.Metadata.Annotations["checksum/settings"]
	}
	before := checksum("replicas=2")
	if checksum("settings.log_level=warn") == before {
		t.Error("new settings would not reach the pods")
	}
	if checksum("replicas=3") != before {
		t.Error("scaling would replace the pods")
	}
}
