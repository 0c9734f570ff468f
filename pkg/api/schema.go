package api

import _ "embed"

// The tests generate this file from the types and their comments.
//
//go:embed schema.json
var schema string

// Schema returns a JSON Schema of a manifest's documents, for editors.
func Schema() []byte { return []byte(schema) }
