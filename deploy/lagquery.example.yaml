# Every key that only a settings file can hold. Copy the parts that you need.
# docs/settings.md lists the keys that are also flags, such as http_addr.
# A line such as "#password: ..." is an alternative to the line above it.

clusters:
  - name: prod                            # what callers give as "cluster"
    brokers: [kafka-1:9092, kafka-2:9092]
    default: true                         # for calls that name no cluster; a lone cluster needs no mark
    client_id: lagquery-prod              # in place of kafka_client_id
    allow_reset: false                    # true lets admins reset offsets
    # For older history. It must scrape at least every two minutes. If it fails, redirects or takes
    # over 5 s, the answer only gets a warning.
    prometheus:
      url: http://prometheus:9090         # without /api/v1; it may hold user:password@
      token_file: prometheus.token        # a bearer token, read for each query
      labels: {cluster: prod}             # these pick this cluster's series

  - name: from-properties
    properties_file: client.properties    # in place of tls and sasl; it gives the brokers unless you do

  - name: pem-files
    brokers: [kafka-1:9093]
    tls:                                  # "tls: true" alone trusts the system's authorities
      ca_file: ca.pem                     # or a folder of PEM files
      cert_file: service.cert             # for mutual TLS; it may hold the key too
      key_file: service.key
      key_password_file: password         # for an encrypted PKCS8 or JKS key
      #key_password: secret
      server_name: kafka.example.com      # the name to expect in every broker's certificate
      #skip_host_name_check: true         # accepts any name, but still verifies the chain

  - name: java-stores
    brokers: [kafka-1:9093]
    tls:
      truststore_file: truststore.jks     # JKS or PKCS12
      truststore_password_file: password
      #truststore_password: secret
      keystore_file: keystore.p12         # PKCS12 with one key, PEM, or JKS, whose first key by alias is used
      keystore_password_file: password
      #keystore_password: secret

  - name: password
    brokers: [kafka-1:9094]
    tls: true                             # without it, a PLAIN password or a token travels in the clear
    sasl:
      mechanism: SCRAM-SHA-512            # or SCRAM-SHA-256, or PLAIN
      username: lagquery
      #username_file: username
      password_file: password
      #password: secret

  - name: oauth
    brokers: [kafka-1:9094]
    tls: true
    sasl:
      mechanism: OAUTHBEARER              # tokens are renewed after half their life
      token_url: https://login.example.com/token
      client_id: lagquery
      #client_id_file: client-id
      client_secret_file: password
      #client_secret: secret
      # The rest are optional.
      scope: kafka                        # with spaces between several
      extensions: logicalCluster=lkc-1,identityPoolId=pool-1
      token_ca_file: ca.pem               # the authorities for token_url: PEM, JKS or PKCS12
      token_ca_password_file: password
      #token_ca_password: secret

  - name: msk
    brokers: [b-1.prod.abc123.c2.kafka.eu-west-1.amazonaws.com:9098]
    tls: true
    sasl:
      mechanism: AWS_MSK_IAM
      # The rest are optional.
      aws_region: eu-west-1               # by default from the broker's name, or else AWS's settings
      aws_role_arn: arn:aws:iam::123456789012:role/lagquery   # a role to assume
      #aws_profile: kafka                 # in place of AWS's default chain of credentials
      aws_session_name: lagquery
      aws_external_id: example

  - name: kerberos
    brokers: [kafka-1:9094]
    sasl:
      mechanism: GSSAPI
      principal: lagquery@EXAMPLE.COM
      keytab_file: lagquery.keytab        # or a password
      #ticket_cache_file: /tmp/krb5cc     # which kinit keeps fresh
      krb5_conf_file: krb5.conf           # by default KRB5_CONFIG, or else /etc/krb5.conf
      service_name: kafka                 # the default

# TLS for both of lagquery's own ports. See docs/security.md.
tls:
  cert_file: tls.crt
  key_file: tls.key                       # PEM, not encrypted
  client_ca_file: clients-ca.crt          # the authorities that sign callers' certificates

auth:
  tokens:
    - name: orders-ci                     # shown in logs; entries with one name share their limits
      token_file: orders-ci.token
      #token: secret
      role: read                          # the default; admin may also reset offsets
      clusters: [prod]                    # names or globs; leave the key out for all
      groups: ["orders-*"]                # likewise
  certificates:
    - name: portal
      subject: spiffe://example.com/portal   # a DNS or URI name, or the common name without CN=
      role: read
      clusters: [prod]
      groups: ["*"]
  oidc:                                   # issuers of identity tokens
    - issuer: https://kubernetes.default.svc.cluster.local   # their iss claim, to the letter
      audience: lagquery                  # their aud claim
      ca_file: kubernetes-ca.crt          # only for an issuer with an authority of its own
      token_file: kubernetes.token        # only for one that shows its keys to no stranger
      rules:                              # the first that matches names the caller; none is a refusal
        - name: orders-scaler
          claims: {sub: "system:serviceaccount:shop:*"}   # all must match: a value, a glob, or one of a list
          role: read
          clusters: [prod]
          groups: ["orders-*"]

# For each caller, on each replica.
limits:
  rate: 50                                # calls a second; by default there is no limit
  burst: 100                              # by default the rate, rounded up
  concurrency: 2000                       # open calls and streams; this is the default

cors_origins: ["https://portal.example.com"]   # web pages that may call the API
frame_origins: ["https://portal.example.com"]  # and those that may show the page in a frame

# See docs/slack.md. It needs a signing secret, an app token or both.
slack:
  signing_secret_file: slack.secret       # turns on POST /hooks/slack
  #signing_secret: secret
  app_token_file: slack.token             # turns on Socket Mode
  #app_token: xapp-secret
  groups: ["orders-*"]                    # required: what everyone in the workspace may ask about
  clusters: [prod]

# See docs/metrics.md.
metrics:
  groups: ["*"]                           # up to 100 names or globs; by default no lag is exported
  max_age: 5s                             # lets a scrape reuse a reading; by default it reads anew

# An alert shows in its group's lag, and in /metrics if the group is exported. It needs one limit or both.
alerts:
  - group: orders-service                 # a name or glob, as are cluster and topic
    cluster: prod                         # by default all
    topic: orders                         # each match is judged alone; by default the group's total is
    max_pending: 10000                    # records; it may be 0
    max_time_lag: 5m                      # the age of the oldest unread record
