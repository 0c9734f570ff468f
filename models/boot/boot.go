// Package boot holds the parts of the script that a host runs first.
package boot

import _ "embed"

// Common defines main. It reads BOOT and NODEUP_SHA256, and optionally
// STARTUP_SCRIPT and STARTUP_UNIT, and calls a cloud's download function.
//
//go:embed boot.sh
var Common string

// AWS defines download for S3. It reads S3_ENDPOINT, S3_REGION and NODEUP_PATH.
//
//go:embed aws.sh
var AWS string

// GCE defines download for Cloud Storage. It reads NODEUP_PATH.
//
//go:embed gce.sh
var GCE string
