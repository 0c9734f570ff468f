//go:build !linux

package hosts

import "errors"

// Engine exists on Linux only.
type Engine struct{}

// Start says that hosts cannot run here.
func Start(Config) (*Engine, error) { return nil, errors.New("local hosts need Linux") }

// Enter is never reached, since Start fails.
func (*Engine) Enter() string { return "" }

// Close is never reached, since Start fails.
func (*Engine) Close() error { return nil }
