package wire

import "strings"

// Text makes a string from Kafka fit for protobuf, which refuses invalid UTF-8.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
