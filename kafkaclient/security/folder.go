package security

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
)

var errNoAuthorities = errors.New("the folder has no readable PEM certificate: put the authority's in it, or name a file")

// readSettingFile lets authorities be a folder, as librdkafka does.
func readSettingFile(key Key, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() && (key == CA || key == TokenCA) {
		return readAuthorities(path)
	}
	return os.ReadFile(path)
}

// readAuthorities joins a folder's PEM certificates. Whatever else is there, such as keys, is passed over.
func readAuthorities(folder string) (bundle []byte, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if content, err := os.ReadFile(path); err == nil {
			bundle = appendCertificates(bundle, content)
		}
	}
	if len(bundle) == 0 {
		return nil, errNoAuthorities
	}
	return bundle, nil
}

// appendCertificates leaves out those that Go cannot parse, of which a system's folder may have some.
func appendCertificates(bundle, content []byte) []byte {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes})...)
		}
	}
	return bundle
}
