package properties

import "github.com/lagquery/lagquery/kafkaclient/security"

const (
	protocolKey     = "security.protocol"
	jaasKey         = "sasl.jaas.config"
	hostCheckKey    = "ssl.endpoint.identification.algorithm"
	verificationKey = "enable.ssl.certificate.verification"
)

// In each table Java's names come first, and then librdkafka's.
var tlsProperties = map[string]security.Key{
	"ssl.truststore.location":        security.Truststore,
	"ssl.truststore.password":        security.TruststorePassword,
	"ssl.truststore.certificates":    security.CA,
	"ssl.keystore.location":          security.Keystore,
	"ssl.keystore.password":          security.KeystorePassword,
	"ssl.keystore.certificate.chain": security.Cert,
	"ssl.keystore.key":               security.PrivateKey,
	"ssl.key.password":               security.KeyPassword,

	"ssl.ca.location":          security.CA,
	"ssl.ca.pem":               security.CA,
	"ssl.certificate.location": security.Cert,
	"ssl.certificate.pem":      security.Cert,
	"ssl.key.location":         security.PrivateKey,
	"ssl.key.pem":              security.PrivateKey,
}

// inlinePEM hold a document itself, rather than its path.
var inlinePEM = []string{
	"ssl.truststore.certificates", "ssl.keystore.certificate.chain", "ssl.keystore.key",
	"ssl.ca.pem", "ssl.certificate.pem", "ssl.key.pem",
}

var saslProperties = map[string]security.Key{
	"sasl.mechanism":                                    security.Mechanism,
	"sasl.kerberos.service.name":                        security.ServiceName,
	"sasl.oauthbearer.token.endpoint.url":               security.TokenURL,
	"sasl.oauthbearer.client.credentials.client.id":     security.ClientID,
	"sasl.oauthbearer.client.credentials.client.secret": security.ClientSecret,
	"sasl.oauthbearer.scope":                            security.Scope,

	"sasl.mechanisms":                security.Mechanism,
	"sasl.username":                  security.Username,
	"sasl.password":                  security.Password,
	"sasl.kerberos.principal":        security.Principal,
	"sasl.kerberos.keytab":           security.Keytab,
	"sasl.oauthbearer.client.id":     security.ClientID,
	"sasl.oauthbearer.client.secret": security.ClientSecret,
	"sasl.oauthbearer.extensions":    security.Extensions,
	"https.ca.location":              security.TokenCA,
}

var jaasOptions = map[string]security.Key{
	"username": security.Username,
	"password": security.Password,

	"clientId":                security.ClientID,
	"clientSecret":            security.ClientSecret,
	"scope":                   security.Scope,
	"ssl.truststore.location": security.TokenCA,
	"ssl.truststore.password": security.TokenCAPassword,

	// Strimzi's OAuth client.
	"oauth.token.endpoint.uri":      security.TokenURL,
	"oauth.client.id":               security.ClientID,
	"oauth.client.secret":           security.ClientSecret,
	"oauth.scope":                   security.Scope,
	"oauth.ssl.truststore.location": security.TokenCA,
	"oauth.ssl.truststore.password": security.TokenCAPassword,

	"awsProfileName":     security.AWSProfile,
	"awsRoleArn":         security.AWSRoleARN,
	"awsRoleSessionName": security.AWSSessionName,
	"awsRoleExternalId":  security.AWSExternalID,

	"principal":   security.Principal,
	"keyTab":      security.Keytab,
	"ticketCache": security.TicketCache,
	"serviceName": security.ServiceName,
}
