package hosts

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// newWorkspace makes the directory of one run, locked for as long as the run
// lasts. It lies beside the assets, since /tmp is often small or refuses device files.
func newWorkspace(assets string) (string, *flock.Flock, error) {
	directory, err := os.MkdirTemp(assets, "run-")
	if err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(directory, "lock"))
	if err := lock.Lock(); err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(directory))
	}
	return directory, lock, nil
}

// cgroupPrefix begins the name of every cgroup of a run.
func cgroupPrefix(workspace string) string { return "slipway-" + filepath.Base(workspace) + "-" }

// sweep removes what runs that were killed have left: files and empty cgroups.
// Their processes, mounts, devices and networks ended with them.
func sweep(assets string) error {
	parents, err := cgroupParents()
	if err != nil {
		return err
	}
	// A run writes its enter script only once it holds its lock.
	scripts, _ := filepath.Glob(filepath.Join(assets, "run-*", "enter"))
	var problems []error
	for _, script := range scripts {
		workspace := filepath.Dir(script)
		lock := flock.New(filepath.Join(workspace, "lock"))
		if free, _ := lock.TryLock(); !free {
			continue
		}
		for _, parent := range parents {
			left, _ := filepath.Glob(filepath.Join(parent, cgroupPrefix(workspace)+"*"))
			problems = append(problems, cgroups(left).remove())
		}
		problems = append(problems, os.RemoveAll(workspace), lock.Unlock())
	}
	return errors.Join(problems...)
}
