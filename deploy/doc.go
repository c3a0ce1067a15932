// Package deploy holds examples of deploy gates. Its tests replay each against a server.
package deploy
