// Package docs tests the manual's links and the README's commands. e2e/secured follows getting-started.md.
package docs
