# A Slack app that lagquery connects to, so that it needs no public address.
_metadata:
  major_version: 1
display_information:
  name: lagquery
  description: How far behind a Kafka consumer group is, when it will catch up, and why it is stalled
features:
  bot_user:
    display_name: lagquery
  slash_commands:
    - command: /lag
      description: Ask about a Kafka consumer group
      usage_hint: "[eta|why] GROUP | history GROUP [6h] | groups [GLOB] | help"
      should_escape: false
oauth_config:
  scopes:
    bot: [commands]
settings:
  socket_mode_enabled: true
