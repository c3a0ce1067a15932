#!/bin/sh
# A pipeline step that succeeds once the group is caught up, and outlasts a restart of the server.
# It needs no change for a group that commits every 30 to 60 s. For Flink, which has no members, set MIN_MEMBERS=0.
#
#   LAGQUERY_SERVER=lagquery.lagquery:50051 ./wait.sh orders-service orders
set -eu

exec lagquery wait --server "${LAGQUERY_SERVER:?set it to the gRPC address}" \
	--topics "${2:?give the topics}" --min-members "${MIN_MEMBERS:-1}" --timeout "${TIMEOUT:-10m}" -- "${1:?give the group}"
