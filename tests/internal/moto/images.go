package moto

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/pkg/api"
)

// writeImages describes the stable channel's AWS images in the form that MOTO_AMIS_PATH names.
func writeImages(t testing.TB) (path string) {
	t.Helper()
	channel, err := api.LoadChannel(t.Context(), "stable", nil)
	if err != nil {
		t.Fatal(err)
	}
	var images []map[string]string
	for i, image := range channel.Spec.Images {
		if image.Cloud != "aws" {
			continue
		}
		owner, name, _ := strings.Cut(image.Name, "/")
		architecture := "x86_64"
		if image.Architecture == "arm64" {
			architecture = "arm64"
		}
		images = append(images, map[string]string{
			"ami_id": fmt.Sprintf("ami-%017x", i+1), "owner_id": owner, "name": name, "architecture": architecture,
			"virtualization_type": "hvm", "root_device_type": "ebs", "root_device_name": "/dev/sda1",
		})
	}
	data, err := json.Marshal(images)
	if err != nil {
		t.Fatal(err)
	}
	path = filepath.Join(t.TempDir(), "images.json")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
