package security

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

var mskHost = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com`)

// iamLogin speaks OAUTHBEARER, which MSK accepts on the same port as Java's AWS_MSK_IAM.
func iamLogin(c Config) (login, error) {
	if !c.Has(TLS) {
		return nil, c.errorAt(Mechanism, "MSK accepts IAM only over TLS: set tls: true, or security.protocol=SASL_SSL")
	}
	cache := &tokenCache{fetch: func(ctx context.Context, host string) (token, error) {
		signed, err := c.signForMSK(ctx, host)
		if err != nil {
			return token{}, unavailable("cannot sign in with AWS IAM: %v", err)
		}
		return signed, nil
	}}
	return cache.login(nil), nil
}

func (c Config) signForMSK(ctx context.Context, host string) (token, error) {
	region := c.text(AWSRegion)
	if match := mskHost.FindStringSubmatch(host); match != nil {
		region = cmp.Or(region, match[1])
	}
	account, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithSharedConfigProfile(c.text(AWSProfile)))
	if err != nil {
		return token{}, err
	}
	if account.Region == "" {
		return token{}, errors.New("the broker's name has no region: set aws_region or AWS_REGION")
	}
	keys, err := c.awsProvider(account).Retrieve(ctx)
	if err != nil {
		return token{}, err
	}
	value, millis, err := signer.GenerateAuthTokenFromCredentialsProvider(ctx, account.Region, credentials.StaticCredentialsProvider{Value: keys})
	signed := token{value: value, expires: time.UnixMilli(millis)}
	if keys.CanExpire && keys.Expires.Before(signed.expires) {
		signed.expires = keys.Expires
	}
	return signed, err
}

func (c Config) awsProvider(account aws.Config) aws.CredentialsProvider {
	if !c.Has(AWSRoleARN) {
		return account.Credentials
	}
	return stscreds.NewAssumeRoleProvider(sts.NewFromConfig(account), c.text(AWSRoleARN), func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(c.text(AWSSessionName), "lagquery")
		if c.Has(AWSExternalID) {
			o.ExternalID = aws.String(c.text(AWSExternalID))
		}
	})
}
