// Package past tests lag history against hours of staged traffic and commits, on the embedded broker.
package past
