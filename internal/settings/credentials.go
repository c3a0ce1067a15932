package settings

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/spf13/pflag"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/server"
)

const (
	serverTLSKey      = "tls"
	serverCAKey       = "ca_file"
	callerCertKey     = "cert_file"
	callerKeyKey      = "key_file"
	plaintextTokenKey = "allow_plaintext_token"
)

// serverOnlyKeys have no meaning when a command asks Kafka itself.
var serverOnlyKeys = []string{tokenFileKey, serverTLSKey, serverCAKey, callerCertKey, callerKeyKey, plaintextTokenKey}

func addCredentialFlags(flags *pflag.FlagSet) {
	flags.String(flagName(tokenFileKey), "", "`file` with a bearer token for the server")
	flags.Bool(serverTLSKey, false, "reach the server over TLS; implied by --ca-file and --cert-file")
	flags.String(flagName(serverCAKey), "", "PEM `file` of the authorities that sign the server's certificate, in place of the system's")
	flags.String(flagName(callerCertKey), "", "PEM `file` with a client certificate for the server")
	flags.String(flagName(callerKeyKey), "", "PEM `file` with the key of --cert-file")
	flags.Bool(flagName(plaintextTokenKey), false, "send the token without TLS, even beyond loopback")
}

// serverCredentials returns how to connect to the address, and the token to send there, if any.
func (from sources) serverCredentials(address string) (transport credentials.TransportCredentials, token func() string, err error) {
	encrypted, err := from.wantsTLS()
	if err != nil {
		return nil, nil, err
	}
	if token, err = from.bearerToken(address, encrypted); err != nil || !encrypted {
		return insecure.NewCredentials(), token, err
	}
	config, err := from.clientTLS()
	return credentials.NewTLS(config), token, err
}

func (from sources) wantsTLS() (bool, error) {
	on, err := from.isOn(serverTLSKey)
	return on || from.values.IsSet(serverCAKey) || from.values.IsSet(callerCertKey) || from.values.IsSet(callerKeyKey), err
}

// isOn refuses what viper would read as false, such as LAGQUERY_TLS=yes.
func (from sources) isOn(key string) (bool, error) {
	on, err := parseSwitch(from.values.GetString(key))
	if err != nil {
		return false, fmt.Errorf("%s: %w", from.origin(key), err)
	}
	return on, nil
}

func (from sources) bearerToken(address string, encrypted bool) (func() string, error) {
	allowed, err := from.isOn(plaintextTokenKey)
	if err != nil || !from.values.IsSet(tokenFileKey) {
		return nil, err
	}
	if !encrypted && !allowed && !server.IsLoopbackName(address) {
		return nil, fmt.Errorf("the token would travel to %s in plaintext: add --tls, or --allow-plaintext-token if the network encrypts it", address)
	}
	token, err := followToken(from.values.GetString(tokenFileKey))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from.origin(tokenFileKey), err)
	}
	return token, nil
}

// followToken reads the file for each call, as an identity token is replaced before it expires.
// The last token stands in while the file is being rewritten, and for a pipe, which can be read only once.
func followToken(path string) (func() string, error) {
	last, err := authz.ReadToken(path)
	var mu sync.Mutex
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		if file, err := os.Stat(path); err == nil && file.Mode().IsRegular() {
			if token, err := authz.ReadToken(path); err == nil {
				last = token
			}
		}
		return last
	}, err
}

func (from sources) clientTLS() (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if from.values.IsSet(serverCAKey) {
		if config.RootCAs, err = server.ReadAuthorities(from.values.GetString(serverCAKey)); err != nil {
			return nil, fmt.Errorf("%s: %w", from.origin(serverCAKey), err)
		}
	}
	if from.values.IsSet(callerCertKey) != from.values.IsSet(callerKeyKey) {
		return nil, errors.New("--cert-file and --key-file go together: give both")
	}
	if from.values.IsSet(callerCertKey) {
		pair, err := server.ReadKeyPair(from.values.GetString(callerCertKey), from.values.GetString(callerKeyKey))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", from.origin(callerCertKey), err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
