// Package setups holds the built-in table of machine setups.
package setups

import _ "embed"

// Default is the table that serves when spec.machineSetups names none.
//
//go:embed default.yaml
var Default []byte
