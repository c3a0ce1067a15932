// Package deploy holds the Helm chart, a Compose file and examples of deploy gates. Its tests run
// the chart's settings and each gate against a server.
package deploy
