package hosts

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// namespace is a network namespace with no name. Only its open file keeps it
// alive, so it cannot outlast this process, however that ends.
type namespace struct{ file *os.File }

func newNamespace() (*namespace, error) {
	n := &namespace{}
	err := onThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("making a network namespace: %w", err)
		}
		n.file, err = os.Open(threadNamespace)
		return err
	})
	return n, err
}

// onThread runs f on a thread whose network namespace it may change.
func onThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err != nil {
			done <- err
			return
		}
		defer func() { _ = home.Close() }()
		err = f()
		// A thread that cannot go home stays locked, and so ends with the goroutine.
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

// do runs f in the namespace. The sockets and processes that f makes stay there.
func (n *namespace) do(f func() error) error {
	return onThread(func() error {
		if err := unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("entering a network namespace: %w", err)
		}
		return f()
	})
}

// path names the namespace to other processes.
func (n *namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

func (n *namespace) close() { _ = n.file.Close() }

func (n *namespace) run(input, program string, args ...string) error {
	return n.do(func() error {
		cmd := exec.Command(program, args...)
		cmd.Stdin = strings.NewReader(input)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(output))
		}
		return nil
	})
}

// ip runs commands of ip(8), one to a line.
func (n *namespace) ip(format string, args ...any) error {
	return n.run(fmt.Sprintf(format, args...)+"\n", "ip", "-batch", "-")
}

func (n *namespace) listen(address netip.AddrPort) (listener net.Listener, err error) {
	err = n.do(func() error {
		listener, err = net.Listen("tcp4", address.String())
		return err
	})
	return listener, err
}

func (n *namespace) dial(address netip.AddrPort) (conn net.Conn, err error) {
	err = n.do(func() error {
		conn, err = net.DialTimeout("tcp4", address.String(), 2*time.Second)
		return err
	})
	return conn, err
}
