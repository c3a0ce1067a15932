image: registry.example.com/lagquery:0.1.0
secrets: [kafka-client, lagquery-tls, lagquery-tokens]
settings:
  clusters:
    - name: prod
      properties_file: /etc/lagquery/secrets/kafka-client/client.properties
  tls:
    cert_file: /etc/lagquery/secrets/lagquery-tls/tls.crt
    key_file: /etc/lagquery/secrets/lagquery-tls/tls.key
  auth:
    tokens:
      - name: deploys
        token_file: /etc/lagquery/secrets/lagquery-tokens/deploys
