package api

import "net/netip"

// Chart is a Helm chart of the user's own.
type Chart struct {
	// Name is the release's name.
	Name string `json:"name,omitzero" required:"true"`
	// Namespace is the release's namespace. Default: kube-system.
	Namespace string `json:"namespace,omitzero"`
	// Repository is the https:// or oci:// URL of the chart's repository.
	Repository string `json:"repository,omitzero" required:"true"`
	// Chart is the chart's name in the repository. Default: the release's name.
	Chart string `json:"chart,omitzero"`
	// Version is the chart's exact version.
	Version string `json:"version,omitzero" required:"true"`
	// SHA256 is the checksum that the chart's archive must have.
	SHA256 string `json:"sha256,omitzero"`
	// Values are merged over the chart's own.
	Values Object `json:"values,omitzero"`
	// APIVersions are the custom APIs that the chart may take to exist, such as
	// monitoring.coreos.com/v1.
	APIVersions []string `json:"apiVersions,omitzero"`
}

// Cilium configures Cilium.
type Cilium struct {
	// Version is the chart's version. Default: the channel's.
	Version string `json:"version,omitzero"`
	// EnableNodePort lets Cilium serve Services in place of kube-proxy.
	EnableNodePort bool `json:"enableNodePort,omitzero"`
	// Tunnel is the encapsulation. Default: vxlan, or disabled with the ipam eni.
	Tunnel string `json:"tunnel,omitzero" enum:"vxlan,geneve,disabled"`
	// IPAM is how pods get addresses: from podCIDR (kubernetes, the default), or on AWS from the VPC.
	IPAM string `json:"ipam,omitzero" enum:"kubernetes,eni"`
	// EnableEncryption encrypts traffic between nodes.
	EnableEncryption bool `json:"enableEncryption,omitzero"`
	// EncryptionType is the kind of encryption. Default: ipsec, which needs the Secret
	// kube-system/cilium-ipsec-keys.
	EncryptionType string `json:"encryptionType,omitzero" enum:"ipsec,wireguard"`
	// EnablePrometheusMetrics serves metrics.
	EnablePrometheusMetrics bool `json:"enablePrometheusMetrics,omitzero"`
	// Hubble configures Hubble.
	Hubble Hubble `json:"hubble,omitzero"`
	// Values are merged over the values that the chart is given.
	Values Object `json:"values,omitzero"`
}

// Hubble configures Cilium's flow observer.
type Hubble struct {
	// Enabled turns Hubble on.
	Enabled *bool `json:"enabled,omitzero"`
	// Metrics are the metrics to collect.
	Metrics []string `json:"metrics,omitzero"`
}

// Calico configures Calico.
type Calico struct {
	// Version is the chart's version. Default: the channel's.
	Version string `json:"version,omitzero"`
	// EncapsulationMode is the encapsulation. Default: ipip.
	EncapsulationMode string `json:"encapsulationMode,omitzero" enum:"ipip,vxlan"`
	// MTU is the MTU of pods' interfaces.
	MTU int32 `json:"mtu,omitzero" min:"576"`
	// BPFEnabled uses the eBPF data plane.
	BPFEnabled bool `json:"bpfEnabled,omitzero"`
	// WireguardEnabled encrypts traffic between nodes.
	WireguardEnabled bool `json:"wireguardEnabled,omitzero"`
	// Values are merged over the values that the chart is given.
	Values Object `json:"values,omitzero"`
}

// AmazonVPC configures the Amazon VPC CNI plugin.
type AmazonVPC struct {
	// Env are environment variables for the plugin.
	Env []EnvVar `json:"env,omitzero"`
	// ChartVersion is the chart's version. Default: the channel's.
	ChartVersion string `json:"chartVersion,omitzero"`
	// Values are merged over the values that the chart is given.
	Values Object `json:"values,omitzero"`
}

// EnvVar is an environment variable.
type EnvVar struct {
	// Name is the variable's name.
	Name string `json:"name,omitzero" required:"true"`
	// Value is the variable's value.
	Value string `json:"value,omitzero"`
}

// ClusterAutoscaler configures cluster-autoscaler.
type ClusterAutoscaler struct {
	// Enabled installs the add-on.
	Enabled *bool `json:"enabled,omitzero"`
	// Expander picks the group to grow. Default: random.
	Expander string `json:"expander,omitzero" enum:"random,most-pods,least-waste,price,priority"`
	// BalanceSimilarNodeGroups keeps like groups at like sizes.
	BalanceSimilarNodeGroups *bool `json:"balanceSimilarNodeGroups,omitzero"`
	// ScaleDownUtilizationThreshold is the share of use below which a node may go, such as 0.5.
	ScaleDownUtilizationThreshold string `json:"scaleDownUtilizationThreshold,omitzero"`
	// ScaleDownDelayAfterAdd is the pause between growing and shrinking.
	ScaleDownDelayAfterAdd *Duration `json:"scaleDownDelayAfterAdd,omitzero"`
	// ScaleDownUnneededTime is how long a node is unneeded before it goes.
	ScaleDownUnneededTime *Duration `json:"scaleDownUnneededTime,omitzero"`
	// ScaleDownUnreadyTime is how long a node is unready before it goes.
	ScaleDownUnreadyTime *Duration `json:"scaleDownUnreadyTime,omitzero"`
	// NewPodScaleUpDelay is how old a pending pod must be to count.
	NewPodScaleUpDelay *Duration `json:"newPodScaleUpDelay,omitzero"`
	// MaxNodeProvisionTime is how long a new node may take to join.
	MaxNodeProvisionTime *Duration `json:"maxNodeProvisionTime,omitzero"`
	// SkipNodesWithSystemPods keeps nodes that run kube-system pods.
	SkipNodesWithSystemPods *bool `json:"skipNodesWithSystemPods,omitzero"`
	// SkipNodesWithLocalStorage keeps nodes whose pods use local storage.
	SkipNodesWithLocalStorage *bool `json:"skipNodesWithLocalStorage,omitzero"`
	// Image replaces the container image.
	Image string `json:"image,omitzero"`
	// CPURequest is the pod's CPU request.
	CPURequest Quantity `json:"cpuRequest,omitzero"`
	// MemoryRequest is the pod's memory request.
	MemoryRequest Quantity `json:"memoryRequest,omitzero"`
	// PodAnnotations are annotations for the pod.
	PodAnnotations map[string]string `json:"podAnnotations,omitzero"`
	// ChartVersion is the chart's version. Default: the channel's.
	ChartVersion string `json:"chartVersion,omitzero"`
	// Values are merged over the values that the chart is given.
	Values Object `json:"values,omitzero"`
}

// MetricsServer configures metrics-server.
type MetricsServer struct {
	// Enabled installs the add-on.
	Enabled *bool `json:"enabled,omitzero"`
	// Insecure skips the check of kubelets' certificates.
	Insecure *bool `json:"insecure,omitzero"`
	// Image replaces the container image.
	Image string `json:"image,omitzero"`
	// ChartVersion is the chart's version. Default: the channel's.
	ChartVersion string `json:"chartVersion,omitzero"`
	// Values are merged over the values that the chart is given.
	Values Object `json:"values,omitzero"`
}

// CertManager configures cert-manager.
type CertManager struct {
	// Enabled installs the add-on.
	Enabled *bool `json:"enabled,omitzero"`
	// Managed set to false says that you install cert-manager yourself.
	Managed *bool `json:"managed,omitzero"`
	// DefaultIssuer names the default ClusterIssuer.
	DefaultIssuer string `json:"defaultIssuer,omitzero"`
	// Nameservers are the name servers for DNS-01 checks.
	Nameservers []string `json:"nameservers,omitzero"`
	// HostedZoneIDs are the Route 53 zones that cert-manager may change.
	HostedZoneIDs []string `json:"hostedZoneIDs,omitzero" cloud:"aws"`
	// FeatureGates turns features on and off.
	FeatureGates map[string]bool `json:"featureGates,omitzero"`
	// ChartVersion is the chart's version. Default: the channel's.
	ChartVersion string `json:"chartVersion,omitzero"`
	// Values are merged over the values that the chart is given.
	Values Object `json:"values,omitzero"`
}

// LoadBalancerController configures the AWS load balancer controller.
type LoadBalancerController struct {
	// Enabled installs the add-on.
	Enabled *bool `json:"enabled,omitzero"`
	// Version is the controller's image tag.
	Version string `json:"version,omitzero"`
	// EnableWAF lets it attach WAF Classic.
	EnableWAF bool `json:"enableWAF,omitzero"`
	// EnableWAFv2 lets it attach WAF.
	EnableWAFv2 bool `json:"enableWAFv2,omitzero"`
	// EnableShield lets it attach Shield Advanced.
	EnableShield bool `json:"enableShield,omitzero"`
	// ChartVersion is the chart's version. Default: the channel's.
	ChartVersion string `json:"chartVersion,omitzero"`
	// Values are merged over the values that the chart is given.
	Values Object `json:"values,omitzero"`
}

// NodeTerminationHandler configures the AWS node termination handler.
type NodeTerminationHandler struct {
	// Enabled installs the add-on.
	Enabled *bool `json:"enabled,omitzero"`
	// EnableSpotInterruptionDraining drains a node when its spot instance is interrupted.
	EnableSpotInterruptionDraining *bool `json:"enableSpotInterruptionDraining,omitzero"`
	// EnableScheduledEventDraining drains a node before scheduled maintenance.
	EnableScheduledEventDraining *bool `json:"enableScheduledEventDraining,omitzero"`
	// EnableRebalanceMonitoring cordons a node on a rebalance recommendation.
	EnableRebalanceMonitoring *bool `json:"enableRebalanceMonitoring,omitzero"`
	// EnableRebalanceDraining drains a node on a rebalance recommendation.
	EnableRebalanceDraining *bool `json:"enableRebalanceDraining,omitzero"`
	// EnableSQSTerminationDraining asks for events from a queue. Only false is supported.
	EnableSQSTerminationDraining *bool `json:"enableSQSTerminationDraining,omitzero"`
	// ManagedASGTag is the tag of the instances that it handles in queue mode.
	ManagedASGTag string `json:"managedASGTag,omitzero" ignored:"the handler reads each instance's metadata, not a queue"`
	// PrometheusEnable serves metrics.
	PrometheusEnable *bool `json:"prometheusEnable,omitzero"`
	// CPURequest is the pod's CPU request.
	CPURequest Quantity `json:"cpuRequest,omitzero"`
	// MemoryRequest is the pod's memory request.
	MemoryRequest Quantity `json:"memoryRequest,omitzero"`
	// ChartVersion is the chart's version. Default: the channel's.
	ChartVersion string `json:"chartVersion,omitzero"`
	// Values are merged over the values that the chart is given.
	Values Object `json:"values,omitzero"`
}

// NodeLocalDNS configures a DNS cache on each node.
type NodeLocalDNS struct {
	// Enabled installs the add-on.
	Enabled *bool `json:"enabled,omitzero"`
	// LocalIP is the address that the cache listens on. Default: 169.254.20.10.
	LocalIP netip.Addr `json:"localIP,omitzero"`
	// ForwardToKubeDNS sends all misses to the cluster's DNS service. Default: true if kubeDNS names
	// name servers or a Corefile.
	ForwardToKubeDNS *bool `json:"forwardToKubeDNS,omitzero"`
	// CPURequest is each pod's CPU request.
	CPURequest Quantity `json:"cpuRequest,omitzero"`
	// MemoryRequest is each pod's memory request.
	MemoryRequest Quantity `json:"memoryRequest,omitzero"`
	// ChartVersion is the chart's version. Default: the channel's.
	ChartVersion string `json:"chartVersion,omitzero"`
	// Values are merged over the values that the chart is given.
	Values Object `json:"values,omitzero"`
}
