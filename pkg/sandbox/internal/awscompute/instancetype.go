package awscompute

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

type instanceType struct {
	name         types.InstanceType
	architecture string
	// Nitro types need an image with ENA, and show volumes as NVMe devices.
	nitro     bool
	cpus      int32
	memoryMiB int64
}

var instanceTypes = catalogue()

func catalogue() map[types.InstanceType]instanceType {
	all := map[types.InstanceType]instanceType{}
	add := func(family, size string, cpus int32, memoryMiB int64) {
		t := instanceType{types.InstanceType(family + "." + size), "x86_64", !slices.Contains([]string{"t2", "m3", "m4", "c4", "r4"}, family), cpus, memoryMiB}
		if len(family) > 2 && family[2] == 'g' {
			t.architecture = "arm64"
		}
		// The SDK knows which sizes each family comes in.
		if slices.Contains(sdkInstanceTypes, t.name) {
			all[t.name] = t
		}
	}
	for _, family := range []string{"t2", "t3", "t3a", "t4g"} {
		for i, size := range []string{"nano", "micro", "small", "medium", "large", "xlarge", "2xlarge"} {
			cpus := []int32{2, 2, 2, 2, 2, 4, 8}[i]
			if family == "t2" && i < 3 {
				cpus = 1
			}
			add(family, size, cpus, 512<<i)
		}
	}
	for families, memoryPerCPU := range map[string]int64{
		"m3": 3840, "m4 m5 m5a m5d m6a m6g m6i m7a m7g m7i m8g g4dn g5": 4096,
		"c4": 1920, "c5 c5a c5d c6a c6g c6i c7a c7g c7i c8g": 2048,
		"r4": 7808, "r5 r5a r6a r6g r6i r7g r7i r8g": 8192,
	} {
		for family := range strings.FieldsSeq(families) {
			for size, cpus := range map[string]int32{"medium": 1, "large": 2, "xlarge": 4, "2xlarge": 8, "4xlarge": 16, "8xlarge": 32, "12xlarge": 48, "16xlarge": 64} {
				add(family, size, cpus, int64(cpus)*memoryPerCPU)
			}
		}
	}
	return all
}

var sdkInstanceTypes = types.InstanceType("").Values()

// offeredIn follows us-east-1, one of whose zones has no Nitro types.
func (t instanceType) offeredIn(zone string) bool { return !t.nitro || zone != "us-east-1e" }

// networking follows t3 for the sizes under large, and m5 for the others.
func (t instanceType) networking() (interfaces, addressesEach int32) {
	switch _, size, _ := strings.Cut(string(t.name), "."); size {
	case "nano", "micro":
		return 2, 2
	case "small":
		return 3, 4
	case "medium":
		return 3, 6
	case "large":
		return 3, 10
	case "xlarge", "2xlarge":
		return 4, 15
	case "16xlarge":
		return 15, 50
	}
	return 8, 30
}

func (t instanceType) render() types.InstanceTypeInfo {
	out := types.InstanceTypeInfo{
		InstanceType: t.name, Hypervisor: "xen", BareMetal: new(false), CurrentGeneration: new(t.nitro),
		BurstablePerformanceSupported: new(strings.HasPrefix(string(t.name), "t")),
		ProcessorInfo:                 &types.ProcessorInfo{SupportedArchitectures: []types.ArchitectureType{types.ArchitectureType(t.architecture)}},
		VCpuInfo:                      &types.VCpuInfo{DefaultVCpus: &t.cpus},
		MemoryInfo:                    &types.MemoryInfo{SizeInMiB: &t.memoryMiB},
		NetworkInfo:                   &types.NetworkInfo{EnaSupport: "unsupported"},
		EbsInfo:                       &types.EbsInfo{NvmeSupport: "unsupported", EncryptionSupport: "supported"},
		SupportedUsageClasses:         []types.UsageClassType{"on-demand", "spot"},
		SupportedRootDeviceTypes:      []types.RootDeviceType{"ebs"},
		SupportedVirtualizationTypes:  []types.VirtualizationType{"hvm"},
	}
	interfaces, addresses := t.networking()
	out.NetworkInfo.MaximumNetworkInterfaces, out.NetworkInfo.Ipv4AddressesPerInterface = &interfaces, &addresses
	if t.nitro {
		out.Hypervisor, out.NetworkInfo.EnaSupport, out.EbsInfo.NvmeSupport = "nitro", "required", "required"
	}
	return out
}

func (r *region) describeInstanceTypes(in *ec2.DescribeInstanceTypesInput) (*ec2.DescribeInstanceTypesOutput, error) {
	names := slices.Compact(slices.Sorted(slices.Values(in.InstanceTypes)))
	if len(in.InstanceTypes) > 100 {
		return nil, invalidValue("At most 100 instance types can be described at once.")
	}
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(instanceTypes))
	}
	var found []instanceType
	for _, name := range names {
		t, ok := instanceTypes[name]
		if !ok {
			return nil, refuse("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
		}
		found = append(found, t)
	}
	found, err := filtered(found, in.Filters, func(t instanceType) attrs {
		return attrs{"instance-type": {string(t.name)}, "processor-info.supported-architecture": {t.architecture}, "hypervisor": {string(t.render().Hypervisor)}}
	})
	if err != nil {
		return nil, err
	}
	found, next, err := pageOf(r, found, paging{least: 5, most: 100, usual: 100}, in.MaxResults, in.NextToken)
	return &ec2.DescribeInstanceTypesOutput{InstanceTypes: each(found, instanceType.render), NextToken: next}, err
}

func (r *region) describeOfferings(in *ec2.DescribeInstanceTypeOfferingsInput) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
	if err := checkEnum(in.LocationType, "locationType"); err != nil {
		return nil, err
	}
	var offerings []types.InstanceTypeOffering
	for _, name := range slices.Sorted(maps.Keys(instanceTypes)) {
		if in.LocationType == "" || in.LocationType == "region" {
			offerings = append(offerings, types.InstanceTypeOffering{InstanceType: name, LocationType: "region", Location: &r.name})
		}
		for _, zone := range r.zones() {
			if instanceTypes[name].offeredIn(zone) && strings.HasPrefix(string(in.LocationType), "availability-zone") {
				if in.LocationType == "availability-zone-id" {
					zone = r.zoneID(zone)
				}
				offerings = append(offerings, types.InstanceTypeOffering{InstanceType: name, LocationType: in.LocationType, Location: &zone})
			}
		}
	}
	offerings, err := filtered(offerings, in.Filters, func(o types.InstanceTypeOffering) attrs {
		return attrs{"instance-type": {string(o.InstanceType)}, "location": {str(o.Location)}}
	})
	if err != nil {
		return nil, err
	}
	offerings, next, err := pageOf(r, offerings, paging{least: 5, most: 1000, usual: 1000}, in.MaxResults, in.NextToken)
	return &ec2.DescribeInstanceTypeOfferingsOutput{InstanceTypeOfferings: offerings, NextToken: next}, err
}
