package nodeconfig

// Agent configures "nodeup agent" on a control-plane host.
type Agent struct{}
