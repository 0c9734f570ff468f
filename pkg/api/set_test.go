package api

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestInternalPathsMatchManifestPaths(t *testing.T) {
	for internal, manifest := range map[string]string{
		"networking.networkID=vpc-1":                    "networkID=vpc-1",
		"networking.topology.dns=None":                  "topology.dns.type=None",
		"networking.subnets[0].egress=External":         "subnets[*].egress=External",
		"networking.tagSubnets=false":                   "DisableSubnetTags=true",
		"api.access=10.0.0.0/8":                         "kubernetesApiAccess[2]=10.0.0.0/8",
		"controlPlaneKubelet.maxPods=20":                "masterKubelet.maxPods=20",
		"cloudProvider.aws.ebsCSIDriver.enabled=false":  "cloudConfig.awsEBSCSIDriver.enabled=false",
		"etcdClusters[*].members[*].volumeIOPS=4000":    "etcdClusters[*].etcdMembers[0].volumeIops=4000",
		"nodes:rootVolume.size=50":                      "nodes:rootVolumeSize=50",
		"nodes:associatePublicIP=false":                 "nodes:associatePublicIp=false",
		"nodes:nodeLabels=node.kubernetes.io/pool=blue": "nodes:nodeLabels.node.kubernetes.io/pool=blue",
	} {
		got := generate(t, AWS, internal)
		same(t, internal, got, generate(t, AWS, manifest))
		before, _ := EncodeYAML(generate(t, AWS).Resources()...)
		if after, _ := EncodeYAML(got.Resources()...); string(after) == string(before) {
			t.Errorf("%s changed nothing", internal)
		}
	}
}

func TestSetAndUnset(t *testing.T) {
	c := generate(t, AWS, "cloudLabels=a=1", "cloudLabels=b=x=y", "containerd.configAdditions=plugins.cri.flag=true").Cluster
	noErrors(t, Set(c,
		[]string{"cluster.spec.sshAccess=10.0.0.0/8,pl-1", "spec.networking.cni={}"},
		[]string{"spec.sshAccess", "spec.cloudLabels.a", "spec.networking.flannel", "spec.kubernetesApiAccess[1]", "spec.topology.bastion.bastionPublicName"}))
	same(t, "list", c.Spec.SSHAccess, []Source{"10.0.0.0/8", "pl-1"})
	same(t, "item", c.Spec.KubernetesAPIAccess, []Source{"0.0.0.0/0"})
	same(t, "map", c.Spec.CloudLabels, map[string]string{"b": "x=y"})
	same(t, "object", c.Spec.Containerd.ConfigAdditions, Object{"plugins.cri.flag": true})
	same(t, "choice", c.Spec.Networking, Networking{CNI: &CNI{}})
	same(t, "what was never set", c.Spec.Topology.Bastion, nil)
}

func TestBadSetChangesNothing(t *testing.T) {
	for set, want := range map[string]string{
		"spec.podCDIR=10.0.0.0/8":    "did you mean podCIDR?",
		"spec.podCIDR=ten":           "not a CIDR",
		"spec.podCIDR":               "PATH=VALUE",
		"spec.podCIDR.x=1":           `no key "x"`,
		"spec.subnets.name=a":        "is a list",
		"spec.subnets[5].name=a":     "no item 5",
		"spec.channel[0]=a":          "not a list",
		"spec.cloudLabels=a":         "KEY=VALUE",
		"spec.warmPool.maxSize=1":    "not supported",
		"metadata.name=other":        "not a path",
		"spec.kubelet.maxPods=forty": "whole number",
	} {
		m := generate(t, AWS)
		path, _, _ := strings.Cut(set, "=")
		mentions(t, Set(m.Cluster, []string{set}, nil), SeverityError, "--set "+path, want)
		same(t, set, m, generate(t, AWS))
	}
}

// leafPaths lists a path to each scalar below a block.
func leafPaths(path string, keys shape) (paths []string) {
	for _, f := range keys {
		inner := path + "." + f.name
		if f.typ.Kind() == reflect.Slice {
			inner += "[0]"
		}
		if len(f.keys()) == 0 {
			paths = append(paths, inner)
		} else if f.typ.Kind() != reflect.Map {
			paths = append(paths, leafPaths(inner, f.keys())...)
		}
	}
	return paths
}

func TestOddValuesInAnyFieldAreHandled(t *testing.T) {
	odd := []string{"", "0", "-1", "33", "2147483647", "true", "x", "a=b", "::/0", "::1", "0.0.0.0/0", "255.255.255.255/32"}
	r := rand.New(rand.NewPCG(1, 0))
	for _, cloud := range []CloudProvider{AWS, GCE} {
		base := generate(t, cloud, "subnets[0].cidr", "podCIDR", "serviceClusterIPRange")
		for i, resource := range base.Resources()[:2] {
			spec, _ := shapeOf(reflect.TypeOf(resource)).find("spec")
			for _, path := range leafPaths("spec", spec.keys()) {
				for _, value := range odd {
					if r.IntN(6) > 0 && !strings.Contains(path, "CIDR") {
						continue
					}
					m := base.DeepCopy()
					if Set(m.Resources()[i], []string{path + "=" + value}, nil).HasErrors() || Validate(m, Options{}).HasErrors() {
						continue
					}
					c := Complete(m, Options{}).Cluster
					if c.Spec.NetworkID == "" && c.subnetIDs() == nil && (!c.Spec.PodCIDR.IsValid() || !c.Spec.Subnets[0].CIDR.IsValid() || !c.Spec.KubeDNS.ServerIP.IsValid()) {
						t.Errorf("%s: %s=%s is accepted, but leaves ranges open", cloud, path, value)
					}
				}
			}
		}
	}
}
