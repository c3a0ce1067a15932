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
	companyValues   = "--values=" + chart + "/ci/company-values.yaml"
)

type probe struct {
	HTTPGet struct{ Path, Scheme string } `yaml:"httpGet"`
}

type container struct {
	Args      []string
	Env       []struct{ Name, Value string }
	Lifecycle struct {
		PreStop *struct{ Sleep struct{ Seconds int } } `yaml:"preStop"`
	}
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
		Containers   [1]container
		GraceSeconds int  `yaml:"terminationGracePeriodSeconds"`
		MountsToken  bool `yaml:"automountServiceAccountToken"`
		Volumes      []struct {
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
		{anonymousValues, "settings.shutdown_delay=10", "whole minutes and seconds"},
		{anonymousValues, "settings.shutdown_delay=1h", "whole minutes and seconds"},
		{anonymousValues, "env[0].name=LAGQUERY_SHUTDOWN_DELAY", "to settings.shutdown_delay"},
		{companyValues, "settings.auth.oidc[0].audience=", "audience"},
		{companyValues, "settings.auth.oidc[0].rules[0].claims=null", "claims"},
		{companyValues, "settings.frame_origins=https://portal.example.com", "frame_origins"},
		{companyValues, "env[2].value=1", "value"},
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

func TestTheGracePeriodCoversTheDrainTheDelayAndTheLastCalls(t *testing.T) {
	for change, want := range map[string]struct{ drain, grace int }{
		"replicas=2":                                   {5, 25},
		"drainSeconds=30":                              {30, 50},
		"settings.shutdown_delay=0":                    {5, 20},
		"settings.shutdown_delay=2m":                   {5, 140},
		"drainSeconds=0,settings.shutdown_delay=1m08s": {0, 83},
	} {
		spec := render(t, anonymousValues, "--set", change).pod.Spec
		pause := spec.Containers[0].Lifecycle.PreStop
		if spec.GraceSeconds != want.grace || (pause == nil) != (want.drain == 0) || pause != nil && pause.Sleep.Seconds != want.drain {
			t.Errorf("with %s: the grace is %d s after the pause %+v, want %+v", change, spec.GraceSeconds, pause, want)
		}
	}
}

func TestOnlyAPodWhoseSettingsNeedItGetsItsServiceAccountsToken(t *testing.T) {
	if render(t, securedValues).pod.Spec.MountsToken || !render(t, companyValues).pod.Spec.MountsToken {
		t.Error("the wrong pod has it")
	}
}

func TestTracingVariablesReachTheContainer(t *testing.T) {
	if env := render(t, companyValues).pod.Spec.Containers[0].Env; len(env) != 3 || env[2].Name != "OTEL_TRACES_SAMPLER_ARG" || env[2].Value != "0.1" {
		t.Errorf("the variables are %v", env)
	}
}
