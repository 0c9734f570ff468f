package hosts

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

const syncInterval = 300 * time.Millisecond

//go:embed enter.sh
var enterScript string

// Engine keeps local hosts in step with a World until it is closed.
type Engine struct {
	config    Config
	directory string
	lock      *flock.Flock
	internet  *internet
	operator  *site
	records   atomic.Pointer[[]Record]
	stop      context.CancelFunc
	stopped   chan struct{}

	// These belong to the goroutine that syncs.
	routers map[string]*router
	hosts   map[string]*host
	serial  int
}

// Start checks that hosts can run here, and begins to follow config.Observe.
func Start(config Config) (*Engine, error) {
	if missing := missingPrerequisites(config.Assets); missing != nil {
		return nil, errors.New("local hosts need:\n  - " + strings.Join(missing, "\n  - "))
	}
	e := &Engine{config: config, routers: map[string]*router{}, hosts: map[string]*host{}, stopped: make(chan struct{})}
	e.records.Store(new([]Record))
	var err error
	if e.internet, err = newInternet(config.Assets); err != nil {
		return nil, err
	}
	if err := sweep(config.Assets); err != nil {
		config.Log.Warn("An earlier run left something behind", "err", err)
	}
	if e.directory, e.lock, err = newWorkspace(config.Assets); err != nil {
		return nil, err
	}
	if e.operator, err = e.newSite(""); err != nil {
		return nil, errors.Join(err, os.RemoveAll(e.directory), e.lock.Unlock())
	}
	if err := e.furnish(); err != nil {
		return nil, errors.Join(err, e.tearDown())
	}
	ctx, stop := context.WithCancel(context.Background())
	e.stop = stop
	go e.follow(ctx)
	return e, nil
}

func missingPrerequisites(assets string) (missing []string) {
	if os.Geteuid() != 0 {
		missing = append(missing, "root, to make namespaces and loop devices")
	}
	for _, need := range [][2]string{
		{"systemd-nspawn", "systemd-container"}, {"nft", "nftables"}, {"ip", "iproute2"}, {"nsenter", "util-linux"}, {"pgrep", "procps"},
	} {
		if _, err := exec.LookPath(need[0]); err != nil {
			missing = append(missing, fmt.Sprintf("the program %s (Debian's package %s)", need[0], need[1]))
		}
	}
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		missing = append(missing, "loop devices (modprobe loop)")
	}
	for _, part := range []string{"rootfs", "images/common", "mirror", "registry"} {
		if _, err := os.Stat(filepath.Join(assets, part)); err != nil {
			return append(missing, fmt.Sprintf("the assets in %s (run tests/hosts/assets.sh in a checkout of Slipway)", assets))
		}
	}
	return missing
}

// furnish gives the operator an address, and writes what the enter script reads.
func (e *Engine) furnish() error {
	return errors.Join(
		e.operator.ip("address add %s/32 dev lo", operatorAddress),
		os.Mkdir(filepath.Join(e.directory, "hosts"), 0o700),
		os.Mkdir(filepath.Join(e.directory, "disks"), 0o700),
		os.WriteFile(e.Enter(), []byte(enterScript), 0o700),
		writeFiles(filepath.Join(e.directory, "operator"), map[string]string{
			"endpoint":    apiURL,
			"namespace":   e.operator.path(),
			"resolv.conf": fmt.Sprintf("nameserver %s\n", serviceAddress),
			"trust.pem":   string(e.internet.trust),
		}),
	)
}

// Enter is the path of a script that runs a command on a host, or as the operator.
func (e *Engine) Enter() string { return filepath.Join(e.directory, "enter") }

// Close ends the hosts and removes all that the engine made.
func (e *Engine) Close() error {
	e.stop()
	<-e.stopped
	return e.tearDown()
}

func (e *Engine) tearDown() error {
	err := e.sync(World{})
	e.operator.close()
	return errors.Join(err, os.RemoveAll(e.directory), e.lock.Unlock())
}

func (e *Engine) lookUp(network, name string) ([]netip.Addr, bool) {
	return resolve(*e.records.Load(), network, name)
}

func (e *Engine) follow(ctx context.Context) {
	defer close(e.stopped)
	var reported string
	for {
		if err := e.sync(e.config.Observe()); err != nil && err.Error() != reported {
			reported = err.Error()
			e.config.Log.Error("Local hosts are out of step with the cloud", "err", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(syncInterval):
		}
	}
}

// sync removes before it adds, since a new machine may take an old one's name, address or disk.
func (e *Engine) sync(world World) error {
	records := slices.Concat(e.internet.records, world.Records)
	e.records.Store(&records)
	problems := []error{e.prune(world)}
	for i := range world.Networks {
		problems = append(problems, e.syncNetwork(&world.Networks[i]))
	}
	return errors.Join(problems...)
}

func (e *Engine) prune(world World) error {
	wanted := map[string]bool{}
	for _, n := range world.Networks {
		wanted[n.ID] = true
		for _, m := range n.Machines {
			wanted[m.ID] = true
		}
	}
	var problems []error
	for id, h := range e.hosts {
		if !wanted[id] {
			problems = append(problems, h.destroy())
			delete(e.hosts, id)
			e.config.Log.Info("Host ended", "instance", h.machine.Name)
		}
	}
	for id, r := range e.routers {
		if !wanted[id] {
			r.close()
			delete(e.routers, id)
		}
	}
	disks, err := os.ReadDir(filepath.Join(e.directory, "disks"))
	for _, disk := range disks {
		if !slices.Contains(world.Disks, disk.Name()) {
			problems = append(problems, os.Remove(filepath.Join(e.directory, "disks", disk.Name())))
		}
	}
	return errors.Join(append(problems, err)...)
}

func (e *Engine) syncNetwork(n *Network) (err error) {
	r := e.routers[n.ID]
	if r == nil {
		if r, err = e.newRouter(n); err != nil {
			return fmt.Errorf("network %s: %w", n.ID, err)
		}
		e.routers[n.ID] = r
	}
	// No host is plugged in before its firewall is in place.
	if err := r.sync(n); err != nil {
		return fmt.Errorf("network %s: %w", n.ID, err)
	}
	var problems []error
	for i := range n.Machines {
		if err := e.syncHost(&n.Machines[i], r); err != nil {
			problems = append(problems, fmt.Errorf("instance %s: %w", n.Machines[i].Name, err))
		}
	}
	return errors.Join(problems...)
}

func (e *Engine) syncHost(m *Machine, r *router) (err error) {
	h := e.hosts[m.ID]
	if h == nil {
		if h, err = e.newHost(m, r); err != nil {
			return err
		}
		e.hosts[m.ID] = h
	}
	if err := h.syncDisks(m.Disks, filepath.Join(e.directory, "disks")); err != nil {
		return err
	}
	status, ended := h.exitStatus()
	switch {
	case !h.booted || h.machine.Reboots != m.Reboots || status == rebootStatus:
		return e.boot(h, m)
	case ended:
		return errors.Join(fmt.Errorf("its host stopped with status %d; see %s", status, h.consolePath()), h.powerOff())
	}
	return nil
}

func (e *Engine) boot(h *host, m *Machine) error {
	if err := h.powerOff(); err != nil {
		return err
	}
	h.machine, h.booted = *m, true
	e.serial++
	if err := h.powerOn(fmt.Sprint(cgroupPrefix(e.directory), e.serial)); err != nil {
		return errors.Join(err, h.powerOff())
	}
	e.config.Log.Info("Host booting", "instance", m.Name, "address", m.Address)
	return nil
}
