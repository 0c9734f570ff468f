// Package program runs real binaries as a user would.
package program

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// shownOutput is how many bytes of the end of its results a failed command shows.
const shownOutput = 6000

// A Program runs in an environment that holds only Env.
type Program struct {
	Path, Dir string
	Env       []string
}

// Command splits a command line at its spaces.
func (p Program) Command(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.Path, strings.Fields(line)...)
	cmd.Dir, cmd.Env = p.Dir, p.Env
	return cmd
}

// Run takes a command line that must end with the given exit code, and returns its standard output.
func (p Program) Run(t testing.TB, exitCode int, line string) string {
	t.Helper()
	stdout, _ := p.Measure(t, exitCode, line)
	return stdout
}

// Measure is Run, and also tells what the process used.
func (p Program) Measure(t testing.TB, exitCode int, line string) (string, *os.ProcessState) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := p.Command(ctx, line)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exitCode {
		t.Fatalf("%s %s: %v, want exit code %d\n%s%s", filepath.Base(p.Path), line, err, exitCode, stdout.Bytes()[max(0, stdout.Len()-shownOutput):], &stderr)
	}
	return stdout.String(), cmd.ProcessState
}

// Slipway returns the real binary, with nodeup beside it, and a new directory as its home.
func Slipway(t testing.TB, env map[string]string) Program {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	p := Program{Path: filepath.Join(Root(), "bin", "slipway"), Dir: t.TempDir()}
	return p.With(env).With(map[string]string{"HOME": p.Dir})
}

// With adds to the environment.
func (p Program) With(env map[string]string) Program {
	p.Env = p.Env[:len(p.Env):len(p.Env)]
	for key, value := range env {
		p.Env = append(p.Env, key+"="+value)
	}
	return p
}

// Root is the repository's. Tests run in tests/NAME.
func Root() string {
	dir, _ := filepath.Abs("../..")
	return dir
}

// build costs little after `make build`.
var build = sync.OnceValue(func() error {
	if out, err := exec.Command("make", "-C", Root(), "build").CombinedOutput(); err != nil {
		return fmt.Errorf("make build: %w\n%s", err, out)
	}
	return nil
})
