// Package channels holds the built-in release channels.
package channels

import _ "embed"

// Stable is the default channel.
//
//go:embed stable.yaml
var Stable string

// Alpha takes new versions and images before Stable does.
//
//go:embed alpha.yaml
var Alpha string
