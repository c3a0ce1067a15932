# Every key of the first release. Whatever changes, this file must open as it is: add to a copy.
clusters:
  - name: prod
    brokers: ["SASL_SSL://prod-1:9093", prod-2:9093]
    default: true
    allow_reset: true
    tls: {ca_file: ca.pem, cert_file: service.cert, key_file: service.key, server_name: kafka, skip_host_name_check: false}
    sasl:
      mechanism: SCRAM-SHA-512
      username: o’brien
      password: “hunter2”
  - name: stores
    brokers: stores-1:9093,stores-2:9093
    tls: {truststore_file: trust.p12, truststore_password: a, keystore_file: keys.p12, keystore_password: b, key_password: c}
    sasl: {mechanism: PLAIN, username_file: user, password_file: password}
  - name: oauth
    brokers: [oauth:9093]
    tls: {truststore_file: trust.p12, truststore_password_file: a, keystore_file: keys.p12, keystore_password_file: b, key_password_file: c}
    sasl:
      mechanism: OAUTHBEARER
      token_url: https://login.example/token
      client_id: lagquery
      client_secret: "‘hunter2’"
      scope: kafka read
      extensions: pool=a
      token_ca_file: login.p12
      token_ca_password: d
  - name: oauth-files
    brokers: [oauth:9093]
    sasl: {mechanism: OAUTHBEARER, token_url: "https://login.example/token", client_id_file: id, client_secret_file: secret, token_ca_file: login.p12, token_ca_password_file: d}
  - name: msk
    brokers: [msk:9098]
    tls: true
    sasl: {mechanism: AWS_MSK_IAM, aws_region: eu-west-1, aws_profile: p, aws_role_arn: "arn:aws:iam::1:role/r", aws_session_name: s, aws_external_id: e}
  - name: kerberos
    brokers: [kerberos:9092]
    sasl: {mechanism: GSSAPI, principal: a@B, keytab_file: a.keytab, krb5_conf_file: krb5.conf, service_name: k}
  - name: ticket
    brokers: [kerberos:9092]
    sasl: {mechanism: GSSAPI, principal: a@B, ticket_cache_file: cache}
  - name: java
    properties_file: client.properties
http_addr: 127.0.0.1:8081
grpc_addr: 127.0.0.1:50052
anonymous: true
log_level: warn
kafka_timeout: 5s
linger: 1m30s
max_watched_groups: 10
show_keys: true
tls: {cert_file: service.cert, key_file: service.key, client_ca_file: ca.pem}
auth:
  tokens:
    - {name: ci, token: 0123, clusters: [prod], groups: ["orders-*", größe]}
    - {name: ops’s pager, token_file: password, role: admin}
  certificates:
    - {name: portal, subject: "spiffe://example/portal", role: read, clusters: ["*"], groups: [a]}
limits: {rate: 0.5, burst: 3, concurrency: 7}
cors_origins: ["https://portal.example"]
slack: {signing_secret: abc, app_token_file: slack.token, groups: ["orders-*"], clusters: [prod]}
metrics: {groups: ["*"], max_age: 5s}
alerts:
  - {cluster: prod, group: orders-service, topic: orders, max_pending: 10000, max_time_lag: 5m}
