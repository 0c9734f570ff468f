package moto

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Program is run as a user would run it, in an environment that holds only Env.
type Program struct {
	Path, Dir string
	Env       []string
}

// Run takes a command line that must end with the given exit code, and returns its standard output.
func (p Program) Run(t testing.TB, exitCode int, line string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.Path, strings.Fields(line)...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.Dir, p.Env, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exitCode {
		t.Fatalf("%s %s: %v, want exit code %d\n%s%s", filepath.Base(p.Path), line, err, exitCode, &stdout, &stderr)
	}
	return stdout.String()
}

// Slipway returns the real binary, with nodeup beside it, and a new directory as its home.
func Slipway(t testing.TB, env []string) Program {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	return Program{Path: filepath.Join(root(), "bin", "slipway"), Dir: home, Env: append(env, "HOME="+home)}
}

// root is the repository's. Tests run in tests/NAME.
func root() string {
	dir, _ := filepath.Abs("../..")
	return dir
}

// build costs nothing after `make build`.
var build = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-o", "bin/", "./cmd/slipway", "./cmd/nodeup")
	cmd.Dir = root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
})
