package api

import (
	"embed"
	"sync"
)

//go:embed settings/*.txt
var settingFiles embed.FS

var settingTables = sync.OnceValue(func() map[string]settingTable {
	tables := map[string]settingTable{}
	files, _ := settingFiles.ReadDir("settings")
	for _, file := range files {
		rows, _ := settingFiles.ReadFile("settings/" + file.Name())
		tables[file.Name()] = parseSettings(string(rows))
	}
	return tables
})

type (
	apiServer         struct{}
	controllerManager struct{}
	cloudController   struct{}
	scheduler         struct{}
	kubeProxy         struct{}
	kubelet           struct{}
)

func (apiServer) table() settingTable         { return settingTables()["kube-apiserver.txt"] }
func (controllerManager) table() settingTable { return settingTables()["kube-controller-manager.txt"] }
func (cloudController) table() settingTable   { return settingTables()["cloud-controller-manager.txt"] }
func (scheduler) table() settingTable         { return settingTables()["kube-scheduler.txt"] }
func (kubeProxy) table() settingTable         { return settingTables()["kube-proxy.txt"] }
func (kubelet) table() settingTable           { return settingTables()["kubelet.txt"] }
