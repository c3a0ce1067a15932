package security

import (
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/lagquery/lagquery/internal/authz/testpki"
)

func TestAFolderOfAuthoritiesIsAllThatIsTrusted(t *testing.T) {
	folder := t.TempDir()
	load := func() (Config, error) { return Config{TLS: {}, CA: {File: folder}}, nil }
	if _, err := New(load); !errors.Is(err, errNoAuthorities) {
		t.Errorf("an empty folder gives %v", err)
	}

	first, second := testpki.NewAuthority(t), testpki.NewAuthority(t)
	for name, target := range map[string]string{"a.pem": first.CertFile, "1a2b3c4d.0": second.CertFile, "a.key": first.KeyFile, "..data": t.TempDir()} {
		if err := os.Symlink(target, filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	connector, err := New(load)
	if err != nil {
		t.Fatal(err)
	}
	want := x509.NewCertPool()
	want.AddCert(first.Pair.Leaf)
	want.AddCert(second.Pair.Leaf)
	if !want.Equal(connector.current.tls.roots) {
		t.Error("the roots are not the folder's two")
	}
}
