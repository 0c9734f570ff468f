package hosts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroups are one host's directories, one in each hierarchy. They become the
// root of what the host sees, which keeps one kubelet from another's pods.
type cgroups []string

func newCgroups(name string) (cgroups, error) {
	parents, err := cgroupParents()
	if err != nil {
		return nil, err
	}
	var made cgroups
	for _, parent := range parents {
		directory := filepath.Join(parent, name)
		if err := os.Mkdir(directory, 0o755); err != nil {
			return nil, errors.Join(err, made.remove())
		}
		made = append(made, directory)
		// A new cpuset of cgroup v1 has no CPU and no memory, and takes no process.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			if value, err := os.ReadFile(filepath.Join(parent, file)); err == nil {
				if err := os.WriteFile(filepath.Join(directory, file), value, 0); err != nil {
					return nil, errors.Join(err, made.remove())
				}
			}
		}
	}
	return made, nil
}

// cgroupParents are this process's own cgroups, so that its limits bind the
// hosts too. Under cgroup v2 a group with processes cannot hand controllers on,
// which leaves the root.
func cgroupParents() ([]string, error) {
	if _, err := os.Stat(filepath.Join(cgroupRoot, "cgroup.controllers")); err == nil {
		return []string{cgroupRoot}, nil
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var parents []string
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := strings.TrimPrefix(fields[1], "name=")
		if hierarchy == "" {
			hierarchy = "unified"
		}
		parent := filepath.Join(cgroupRoot, hierarchy, fields[2])
		if _, err := os.Stat(parent); err == nil {
			parents = append(parents, parent)
		}
	}
	return parents, nil
}

// remove deletes the directories and all that the host made in them. Its
// processes must have ended, but the kernel may need a moment to let go of them.
func (c cgroups) remove() error {
	var directories []string
	for _, top := range c {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				directories = append(directories, path)
			}
			return nil
		})
	}
	deadline := time.Now().Add(10 * time.Second)
	var problems []error
	for _, directory := range slices.Backward(directories) {
		err := os.Remove(directory)
		for errors.Is(err, unix.EBUSY) && time.Now().Before(deadline) {
			time.Sleep(20 * time.Millisecond)
			err = os.Remove(directory)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}
