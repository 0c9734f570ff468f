package api

import (
	"reflect"
	"slices"
	"strings"
)

// lack is a set of kops's keys that a block of the spec has no field for. They are named as
// unsupported, not as unknown. To support one, give it a field and take it off its list.
type lack struct {
	holder reflect.Type
	keys   string
	why    string
	// harmless keys are left out with a warning. The others are refused, unless they are switched off.
	harmless bool
}

func refuse[Holder any](keys, why string) lack {
	return lack{reflect.TypeFor[Holder](), keys, why, false}
}
func drop[Holder any](keys, why string) lack { return lack{reflect.TypeFor[Holder](), keys, why, true} }

const useChartValues = "give the chart's own setting under values"

var lacks = []lack{
	refuse[ClusterSpec]("addons", "kops's add-on channels are not read; list Helm charts under charts"),
	refuse[ClusterSpec]("gossipConfig dnsControllerGossipConfig", "there is no gossip; set topology.dns.type to None"),
	refuse[ClusterSpec]("docker", "the container runtime is containerd"),
	refuse[ClusterSpec]("egressProxy", "hosts cannot use an HTTP proxy"),
	refuse[ClusterSpec]("isolateMasters", "the control plane is always on the pod network"),
	refuse[ClusterSpec]("warmPool", "there are no warm pools"),
	drop[ClusterSpec]("secretStore keyStore configStore", "keys and secrets are in the state store in use"),
	drop[ClusterSpec]("nodeAuthorization", "a node always proves its cloud identity to join"),
	drop[ClusterSpec]("useHostCertificates", "control-plane pods are not given further certificate folders"),
	refuse[Networking]("kubenet external kopeio kuberouter kindnet weave canal romana lyftvpc classic",
		"this pod network add-on is not built in; choose flannel, cilium or calico, or choose cni and list its chart under charts"),
	drop[Flannel]("disableTxChecksumOffloading iptablesResyncSeconds", "flannel keeps its own default"),
	refuse[Authentication]("kopeio", "this add-on is not built in"),
	refuse[IssuerDiscovery]("discoveryService", "the documents are published to discoveryStore"),
	drop[CloudConfig]("multizone nodeTags nodeInstancePrefix", "Slipway sets this itself"),
	refuse[CloudConfig]("nodeIPFamilies", "nodes have IPv4 addresses only; IPv6 is not supported"),
	refuse[CloudConfig]("disableSecurityGroupIngress elbSecurityGroup nlbSecurityGroupMode useIPBasedNodeNames",
		"the cloud controller's configuration file cannot be changed"),
	refuse[CloudConfig]("openstack azure spotinstProduct spotinstOrientation", "the clouds are aws and gce"),
	refuse[CSIDriver]("managed", "set enabled to false to install the driver yourself"),
	drop[CSIDriver]("version kubeAPIQPS kubeAPIBurst hostNetwork volumeAttachLimit podAnnotations", "the driver is installed with its defaults"),
	drop[KubeDNS]("cacheMaxSize cacheMaxConcurrent image", "it is for kube-dns, and the DNS server is CoreDNS"),
	drop[KubeDNS]("tolerations affinity podAnnotations cpaImage", "CoreDNS is installed with its defaults"),
	drop[EtcdCluster]("leaderElectionTimeout heartbeatInterval", "etcd keeps its own default"),
	drop[EtcdManager]("image discoveryPollInterval logLevel", "there is no etcd-manager"),
	refuse[EtcdManager]("env listenMetricsURLs listenClientHTTPURLs", "etcd's own settings cannot be changed"),
	refuse[Containerd]("address root state selinuxEnabled nri", "set containerd's own key under configAdditions"),
	refuse[Containerd]("nvidiaGPU gvisor useECRCredentialsForMirrors", "this add-on is not built in"),
	drop[Containerd]("installCriCtl installNerdCtl", "install the tool with packages or a hook"),
	refuse[InstanceGroupSpec]("warmPool", "there are no warm pools"),
	refuse[InstanceGroupSpec]("guestAccelerators", "choose a machine type that comes with its GPUs"),
	refuse[InstanceGroupSpec]("spotDurationInMinutes", "AWS no longer sells spot blocks"),
	drop[InstanceGroupSpec]("instanceInterruptionBehavior", "an interrupted spot instance is always terminated"),
	refuse[MixedInstancesPolicy]("instanceRequirements", "list the machine types under instances"),
	refuse[Cilium](`registry memoryRequest cpuRequest agentPrometheusPort metrics chainingMode debug
		disableEndpointCRD enablePolicy enableL7Proxy enableLocalRedirectPolicy
		enableBPFMasquerade enableEndpointHealthChecking enableHostFirewall nodeEncryption
		identityAllocationMode identityChangeGracePeriod disableMasquerade agentPodAnnotations
		operatorPodAnnotations monitorAggregation bpfCTGlobalTCPMax bpfCTGlobalAnyMax
		bpfLBAlgorithm bpfLBMaglevTableSize bpfNATGlobalMax bpfNeighGlobalMax bpfPolicyMapMax
		bpfLBMapMax bpfLBSock bpfLBSockHostNSOnly preallocateBPFMaps clusterName clusterID
		IPTablesRulesNoinstall autoDirectNodeRoutes enableHostReachableServices etcdManaged
		enableRemoteNodeIdentity enableUnreachableRoutes cniExclusive enableServiceTopology
		ingress gatewayAPI extraConfig`, useChartValues),
	refuse[Calico](`registry allowIPForwarding awsSrcDstCheck bpfExternalServiceMode
		bpfKubeProxyIptablesCleanupEnabled bpfLogLevel chainInsertMode cpuRequest crossSubnet
		ipipMode ipv4AutoDetectionMethod ipv6AutoDetectionMethod iptablesBackend logSeverityScreen
		nftablesMode prometheusMetricsEnabled prometheusMetricsPort prometheusGoMetricsEnabled
		prometheusProcessMetricsEnabled majorVersion typhaPrometheusMetricsEnabled
		typhaPrometheusMetricsPort typhaReplicas vxlanMode`, useChartValues),
	refuse[AmazonVPC](`imageName initImageName networkPolicyAgentImage`, useChartValues),
	refuse[ClusterAutoscaler](`emitPerNodegroupMetrics awsUseStaticInstanceList ignoreDaemonSetsUtilization
		skipNodesWithCustomControllerPods cordonNodeBeforeTerminating createPriorityExpanderConfig
		customPriorityExpanderConfig`, useChartValues),
	refuse[CertManager](`image`, useChartValues),
	refuse[LoadBalancerController](`cpuRequest cpuLimit memoryRequest memoryLimit`, useChartValues),
	refuse[NodeTerminationHandler](`deleteSQSMsgIfNodeNotFound enableOutOfServiceTaint excludeFromLoadBalancers
		podTerminationGracePeriod taintNode memoryLimit version webhookTemplate webhookURL`, useChartValues),
	refuse[NodeLocalDNS](`externalCoreFile additionalConfig image podAnnotations`, useChartValues),
}

func unsupportedKey(holder reflect.Type, key string) (lack, bool) {
	for _, l := range lacks {
		if l.holder == holder && slices.Contains(strings.Fields(l.keys), key) {
			return l, true
		}
	}
	return lack{}, false
}
