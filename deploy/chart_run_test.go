//go:build deploytools

package deploy

import (
	"bufio"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const token = "a-token-for-this-test-0123456789abcdef"

func TestTheBinaryServesOnWhatTheChartRenders(t *testing.T) {
	binary := build(t, "../cmd/lagquery")
	brokers := newSite(t, true).brokers
	client, certificate := newCertificate(t)
	secrets := map[string]map[string]string{
		"kafka-client":    {"client.properties": "bootstrap.servers=" + brokers[0] + "\n"},
		"lagquery-tls":    certificate,
		"lagquery-tokens": {"deploys": token + "\n"},
	}
	for name, c := range map[string]struct {
		args         []string
		withoutToken int
	}{
		"anonymous": {[]string{anonymousValues, "--set=settings.clusters[0].brokers={" + brokers[0] + "}"}, http.StatusOK},
		"secured":   {[]string{securedValues}, http.StatusUnauthorized},
		// The kubelet's probes have no certificate to show.
		"client certificates": {
			[]string{securedValues, "--set=settings.tls.client_ca_file=/etc/lagquery/secrets/lagquery-tls/tls.crt"}, http.StatusUnauthorized,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := render(t, c.args...)
			lagquery := r.pod.Spec.Containers[0]
			httpAddr, grpcAddr := startOnLoopback(t, binary, r.mount(t, secrets))
			base := strings.ToLower(lagquery.Readiness.HTTPGet.Scheme) + "://" + httpAddr
			wantStatus(t, client, base+lagquery.Readiness.HTTPGet.Path, http.StatusOK)
			wantStatus(t, client, strings.ToLower(lagquery.Liveness.HTTPGet.Scheme)+"://"+httpAddr+lagquery.Liveness.HTTPGet.Path, http.StatusOK)
			wantStatus(t, client, base+"/v1/groups/"+group+"/lag", c.withoutToken)
			if name == "secured" {
				askWithTheGoClient(t, grpcAddr, certificate["tls.crt"])
			}
		})
	}
}

// newCertificate borrows httptest's, which is for 127.0.0.1, with a client that trusts it.
func newCertificate(t *testing.T) (client *http.Client, files map[string]string) {
	lender := httptest.NewTLSServer(nil)
	t.Cleanup(lender.Close)
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	return lender.Client(), map[string]string{
		"tls.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
		"tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
}

// mount lays the pod's volumes out under a temporary root, and returns its arguments for that root.
func (r release) mount(t *testing.T, secrets map[string]map[string]string) (args []string) {
	root := t.TempDir()
	reroot := strings.NewReplacer("/etc/lagquery/", root+"/etc/lagquery/").Replace
	volumes := map[string]map[string]string{}
	for _, v := range r.pod.Spec.Volumes {
		if volumes[v.Name] = r.configMaps[v.ConfigMap.Name]; v.Secret.Name != "" {
			volumes[v.Name] = secrets[v.Secret.Name]
		}
	}
	for _, m := range r.pod.Spec.Containers[0].Mounts {
		if m.SubPath != "" {
			t.Errorf("%s has a subPath, so it would never be updated", m.Path)
		}
		for name, text := range volumes[m.Name] {
			writeFile(t, filepath.Join(root, m.Path, name), reroot(text))
		}
	}
	for _, arg := range r.pod.Spec.Containers[0].Args {
		args = append(args, reroot(arg))
	}
	return args
}

func writeFile(t *testing.T, path, text string) string {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o400))
	return path
}

func startOnLoopback(t *testing.T, binary string, args []string) (httpAddr, grpcAddr string) {
	cmd := exec.CommandContext(t.Context(), binary, append(args, "--http-addr=127.0.0.1:0", "--grpc-addr=127.0.0.1:0")...)
	cmd.Env = []string{}
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		var line struct{ Msg, HTTP, GRPC string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "listening" {
			return line.HTTP, line.GRPC
		}
		t.Log(lines.Text())
	}
	t.Fatal("it stopped before it listened")
	return "", ""
}

func wantStatus(t *testing.T, client *http.Client, url string, want int) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	resp, err := client.Do(req)
	must(t, err)
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != want {
		t.Errorf("%s: want %d, got %d: %s, %v", url, want, resp.StatusCode, body, err)
	}
}

func askWithTheGoClient(t *testing.T, address, certificate string) {
	dir := t.TempDir()
	output, err := exec.CommandContext(t.Context(), build(t, "../docs/goclient"), "-server", address, "-group", group,
		"-ca-file", writeFile(t, filepath.Join(dir, "ca"), certificate),
		"-token-file", writeFile(t, filepath.Join(dir, "token"), token+"\n")).CombinedOutput()
	if err != nil || !strings.HasPrefix(string(output), "lag: ") {
		t.Errorf("the Go client: %v: %s", err, output)
	}
}
