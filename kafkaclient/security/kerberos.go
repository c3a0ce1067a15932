package security

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/IBM/sarama"
	krb5config "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

// kerberosLogin hands sarama paths, which it reads at each login.
func kerberosLogin(c Config) (login, error) {
	gssapi := sarama.GSSAPIConfig{
		KerberosConfigPath: cmp.Or(c[KerberosConfig].File, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"),
		ServiceName:        cmp.Or(c.text(ServiceName), "kafka"),
		KeyTabPath:         c[Keytab].File,
		CCachePath:         c[TicketCache].File,
		Password:           c.text(Password),
		DisablePAFXFAST:    true, // Active Directory does not offer it
	}
	switch {
	case c.Has(Keytab):
		gssapi.AuthType = sarama.KRB5_KEYTAB_AUTH
		if keytab.New().Unmarshal(c.bytes(Keytab)) != nil { // its error quotes the keys
			return nil, c.errorAt(Keytab, "it is not a whole keytab: make one with ktutil or kadmin")
		}
	case c.Has(TicketCache):
		gssapi.AuthType = sarama.KRB5_CCACHE_AUTH
	case c.Has(Password):
		gssapi.AuthType = sarama.KRB5_USER_AUTH
	default:
		return nil, c.errorAt(Mechanism, "GSSAPI (Kerberos) needs a keytab, a ticket cache file or a password: add one (in JAAS, keyTab= or ticketCache=, with principal=), or name another mechanism")
	}
	realms, err := krb5config.Load(gssapi.KerberosConfigPath)
	if err != nil {
		return nil, c.errorAt(Mechanism, "%w: name Kerberos's settings, or a copy without a line that is refused, with krb5_conf_file or KRB5_CONFIG", err)
	}
	user, realm, _ := strings.Cut(c.text(Principal), "@")
	gssapi.Username, gssapi.Realm = user, cmp.Or(realm, realms.LibDefaults.DefaultRealm)
	if gssapi.Username == "" || gssapi.Realm == "" {
		return nil, c.errorAt(Mechanism, "GSSAPI needs a principal: add one, as NAME@REALM")
	}
	return func(_ context.Context, _ string, wire *sarama.Config) error {
		wire.Net.SASL.Mechanism, wire.Net.SASL.GSSAPI = sarama.SASLTypeGSSAPI, gssapi
		return nil
	}, nil
}
