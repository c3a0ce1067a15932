image: registry.example.com/lagquery:0.1.0
settings:
  anonymous: true
  clusters:
    - name: prod
      brokers: [127.0.0.1:9092]
