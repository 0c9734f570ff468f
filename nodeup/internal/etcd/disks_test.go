package etcd

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyABlankDeviceIsFormatted(t *testing.T) {
	if os.Getenv("SLIPWAY_TEST_HOSTS") == "" {
		t.Skip("needs blkid, mkfs.ext4 and mkswap; set SLIPWAY_TEST_HOSTS=1")
	}
	device := filepath.Join(t.TempDir(), "device")
	noise := make([]byte, 16<<20)
	rand.Read(noise)
	check(t, os.WriteFile(device, noise, 0o600))
	changes := func() (bool, error) {
		before, _ := os.ReadFile(device)
		err := formatIfBlank(t.Context(), device)
		after, _ := os.ReadFile(device)
		return !bytes.Equal(before, after), err
	}

	if changed, err := changes(); !changed || err != nil {
		t.Errorf("a new encrypted volume: changed %t, %v", changed, err)
	}
	if changed, err := changes(); changed || err != nil {
		t.Errorf("our own file system: changed %t, %v", changed, err)
	}
	check(t, exec.Command("mkswap", device).Run())
	if changed, err := changes(); changed || err == nil || !strings.Contains(err.Error(), "TYPE=swap") {
		t.Errorf("someone else's data: changed %t, %v", changed, err)
	}
	check(t, os.Truncate(device, 100))
	if changed, err := changes(); changed || err == nil {
		t.Errorf("an unreadable device: changed %t, %v", changed, err)
	}
}
