package awscompute

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func usualZones() map[string][]string {
	zones := map[string][]string{}
	for name, letters := range map[string]string{
		"us-east-1": "abcdef", "us-east-2": "abc", "us-west-1": "abc", "us-west-2": "abcd", "ca-central-1": "abd", "sa-east-1": "abc",
		"eu-west-1": "abc", "eu-west-2": "abc", "eu-west-3": "abc", "eu-central-1": "abc", "eu-north-1": "abc",
		"ap-south-1": "abc", "ap-southeast-1": "abc", "ap-southeast-2": "abc", "ap-northeast-1": "acd", "ap-northeast-2": "abcd", "ap-northeast-3": "abc",
	} {
		zones[name] = each(strings.Split(letters, ""), func(letter string) string { return name + letter })
	}
	return zones
}

func (r *region) zones() []string { return r.cloud.zones[r.name] }

// zoneID makes use1-az1 of us-east-1a.
func (r *region) zoneID(zone string) string {
	short := strings.NewReplacer("north", "n", "south", "s", "east", "e", "west", "w", "central", "c", "-", "").Replace(r.name)
	return short + "-az" + strconv.Itoa(slices.Index(r.zones(), zone)+1)
}

func (r *region) checkZone(zone string) error {
	if !slices.Contains(r.zones(), zone) {
		return invalidValue("Value (%s) for parameter availabilityZone is invalid. The zones are: %s.", zone, strings.Join(r.zones(), ", "))
	}
	return nil
}

func (r *region) describeZones(in *ec2.DescribeAvailabilityZonesInput) (*ec2.DescribeAvailabilityZonesOutput, error) {
	names := r.zones()
	if len(in.ZoneNames) > 0 {
		names = unique(in.ZoneNames)
	}
	var zones []types.AvailabilityZone
	for _, name := range names {
		if err := r.checkZone(name); err != nil {
			return nil, err
		}
		zones = append(zones, types.AvailabilityZone{
			ZoneName: &name, ZoneId: new(r.zoneID(name)), ZoneType: new("availability-zone"), State: "available",
			RegionName: &r.name, GroupName: &r.name, NetworkBorderGroup: &r.name, OptInStatus: "opt-in-not-required",
		})
	}
	zones, err := filtered(zones, in.Filters, func(z types.AvailabilityZone) attrs {
		return attrs{
			"zone-name": {str(z.ZoneName)}, "zone-id": {str(z.ZoneId)}, "zone-type": {str(z.ZoneType)},
			"region-name": {r.name}, "state": {string(z.State)}, "opt-in-status": {string(z.OptInStatus)},
		}
	})
	return &ec2.DescribeAvailabilityZonesOutput{AvailabilityZones: zones}, err
}

func (r *region) describeRegions(in *ec2.DescribeRegionsInput) (*ec2.DescribeRegionsOutput, error) {
	names := in.RegionNames
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(r.cloud.zones))
	}
	out := &ec2.DescribeRegionsOutput{}
	for _, name := range names {
		if !r.cloud.HasRegion(name) {
			return nil, invalidValue("Invalid region: [%s]", name)
		}
		out.Regions = append(out.Regions, types.Region{RegionName: &name, Endpoint: new("ec2." + name + ".amazonaws.com"), OptInStatus: new("opt-in-not-required")})
	}
	return out, nil
}
