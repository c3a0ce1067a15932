// Package openapi embeds the generated OpenAPI document. This file alone is written by hand,
// because go:embed cannot reach outside its own directory.
package openapi

import _ "embed"

// Document describes the HTTP API, as OpenAPI 2.0 in JSON.
//
//go:embed lagquery.swagger.json
var Document []byte
