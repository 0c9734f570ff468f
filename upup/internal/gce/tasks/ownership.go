package tasks

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/graph"
)

// Keys of labels and instance metadata.
const (
	LabelUID         = "slipway-cluster-uid"
	LabelCluster     = "k8s-io-cluster-name"
	LabelGroup       = "k8s-io-instance-group"
	LabelEtcdCluster = "slipway-etcd-cluster"
	LabelEtcdMember  = "slipway-etcd-member"

	MetadataCluster       = "cluster-name"
	MetadataGroup         = "kops-k8s-io-instance-group-name"
	MetadataNodeConfig    = "slipway-node-config"
	MetadataNodeup        = "slipway-nodeup"
	MetadataSSHKeys       = "ssh-keys"
	metadataStartupScript = "startup-script"
	// A managed group sets these two on its instances.
	MetadataCreatedBy = "created-by"
	MetadataTemplate  = "instance-template"
)

// mark returns a description that says whose a resource is, followed by further KEY=VALUE notes.
func (c *Client) mark(notes ...string) string {
	return strings.Join(append([]string{LabelUID + "=" + c.UID}, notes...), " ")
}

// note returns the value that a description gives a key.
func note(description, key string) string {
	for word := range strings.FieldsSeq(description) {
		if value, ok := strings.CutPrefix(word, key+"="); ok {
			return value
		}
	}
	return ""
}

func (c *Client) isOurs(description string) bool {
	return c.UID != "" && note(description, LabelUID) == c.UID
}

// found describes a listed resource, which is foreign unless its description has our mark.
func found[S graph.State](c *Client, link, description string, state S) graph.Resource[S] {
	r := graph.Resource[S]{Name: path.Base(link), ID: ID(link), State: state, Owner: graph.Foreign}
	if c.isOurs(description) {
		r.Owner = graph.Managed
	}
	return r
}

// Footprint lists what carries no mark, and the places outside the project's
// Compute Engine where the cluster has something. An entry is "TOPIC VALUE".
type Footprint []string

// Topics of a footprint.
const (
	InProject    = "project" // the host project of a Shared VPC
	InSubnetwork = "subnetwork"
	InDNSZone    = "zone"
	InPolicy     = "policy"
	HasBinding   = "binding" // one without a condition, whose description could mark it
	HasLabel     = "label"
)

// Add records a value under a topic.
func (f *Footprint) Add(topic, value string) {
	if !f.has(topic, value) {
		*f = append(*f, topic+" "+value)
	}
}

func (f Footprint) has(topic, value string) bool { return slices.Contains(f, topic+" "+value) }

func (f Footprint) values(topic string) (values []string) {
	for _, entry := range f {
		if value, ok := strings.CutPrefix(entry, topic+" "); ok && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// ownLabels leaves out the labels that others added.
func (f Footprint) ownLabels(labels map[string]string) map[string]string {
	own := maps.Clone(labels)
	maps.DeleteFunc(own, func(key, _ string) bool { return !f.has(HasLabel, key) })
	return own
}

// relabel returns the wanted labels together with those that others added.
func (f Footprint) relabel(current, want map[string]string) map[string]string {
	labels := map[string]string{}
	for key, value := range current {
		if !f.has(HasLabel, key) {
			labels[key] = value
		}
	}
	maps.Copy(labels, want)
	return labels
}
