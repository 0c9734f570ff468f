package hosts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// loopDevice is an attached disk. The kernel frees the device once this file
// is closed and no host has it mounted.
type loopDevice struct {
	file *os.File
	// link and node are its files in the host's /dev/disk.
	link, node string
}

// attachDisk makes the sparse file at path a block device in directory.
func attachDisk(disk Disk, path, directory string) (*loopDevice, error) {
	backing, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = backing.Close() }()
	if err := backing.Truncate(disk.SizeGiB << 30); err != nil {
		return nil, err
	}
	file, err := openLoop(backing)
	if err != nil {
		return nil, fmt.Errorf("making a loop device: %w", err)
	}

	name := filepath.Base(file.Name())
	d := &loopDevice{file: file, link: filepath.Join(directory, "by-id", disk.Link), node: filepath.Join(directory, name)}
	var stat unix.Stat_t
	if err = unix.Fstat(int(file.Fd()), &stat); err == nil {
		err = errors.Join(unix.Mknod(d.node, unix.S_IFBLK|0o600, int(stat.Rdev)), os.Symlink("../"+name, d.link))
	}
	if err != nil {
		d.detach()
		return nil, err
	}
	return d, nil
}

func openLoop(backing *os.File) (*os.File, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer func() { _ = control.Close() }()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, err
	}
	device, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	config := unix.LoopConfig{Fd: uint32(backing.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	if err := unix.IoctlLoopConfigure(int(device.Fd()), &config); err != nil {
		return nil, errors.Join(err, device.Close())
	}
	return device, nil
}

func (d *loopDevice) detach() {
	_, _, _ = os.Remove(d.link), os.Remove(d.node), d.file.Close() // The files are missing if attaching failed.
}
