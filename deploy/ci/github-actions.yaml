# A job that passes once the group is caught up, and holds no secret: GitHub vouches for it.
# The rule orders-ci in ../helm/lagquery/ci/company-values.yaml lets it in.
on: workflow_dispatch
jobs:
  gate:
    runs-on: self-hosted # one that has lagquery, and can reach the server
    permissions:
      id-token: write
    env:
      LAGQUERY_SERVER: lagquery.example.com:50051
      LAGQUERY_TLS: "true" # and LAGQUERY_CA_FILE, if its certificate is signed privately
    steps:
      - name: Wait for the consumers
        shell: bash
        run: |
          export LAGQUERY_TOKEN_FILE="$RUNNER_TEMP/lagquery.token"
          renew() {
            answer=$(curl --silent --show-error --fail --max-time 30 --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
              "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=lagquery") &&
              sed -nE 's/.*"value": *"([^"]+)".*/\1/p' <<<"$answer" >"$LAGQUERY_TOKEN_FILE"
          }
          renew
          # A token lasts only minutes, and wait needs a valid one to call again if the server restarts.
          while sleep 120; do renew || true; done >/dev/null 2>&1 &
          trap "kill $!" EXIT
          lagquery wait orders-service --topics orders --min-members 1 --timeout 10m
