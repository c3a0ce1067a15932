#!/bin/sh
# A pipeline step that needs only curl, and succeeds once the group is caught up.
#
#   GATE_URL=http://lagquery.lagquery:8080 ./curl.sh orders-service orders
#
# For a group that commits every 30 to 60 s, set WAIT_SECONDS=130. For Flink, which has no members, set MIN_MEMBERS=0.
# If the server asks for a token, set GATE_TOKEN. If its certificate is signed privately, set CURL_CA_BUNDLE.
set -eu

wait_seconds=${WAIT_SECONDS:-30}
answer=$(printf '%s' "${GATE_TOKEN:+Authorization: Bearer $GATE_TOKEN}" | curl --header @- --silent --show-error --max-time $((wait_seconds + 10)) --get \
	--data-urlencode "group=${1:?give the group}" --data-urlencode "topics=${2:?give the topics}" \
	--data "min_members=${MIN_MEMBERS:-1}" --data "wait=${wait_seconds}s" "${GATE_URL:?set it to the HTTP address}/v1/gate")
printf '%s\n' "$answer"

# Stricter than curl --fail, which would pass a proxy's redirect or login page.
printf '%s\n' "$answer" | grep -q '"caughtUp": *true'
