package provider

import "github.com/slipway-k8s/slipway/pkg/api"

// Group is the cloud's own group of machines. On GCE, an instance group has one
// in each of its zones.
type Group struct {
	// Name is the instance group's.
	Name string
	// ID is the cloud's name for the group, and its id in the graph.
	ID   string
	Role api.Role
	// Target is the size that the cloud is asked to keep.
	Min, Target, Max int
	// Template is the generation that new instances get.
	Template  string
	Instances []Instance
}

// Instance is a machine that has not yet ended.
type Instance struct {
	// ID is the instance id on AWS and the name on GCE. It names the Node too.
	ID          string
	Zone        string
	MachineType string
	PrivateIP   string
	PublicIP    string
	// State is the cloud's own word, such as running.
	State       string
	Terminating bool
	// Surged means that its replacement has been asked for. The group's Target
	// does not count it.
	Surged bool
	// Template is the generation that it was made from. That may no longer exist.
	Template     string
	ConfigDigest string
	NodeupDigest string
}
