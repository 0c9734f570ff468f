package sandbox_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
)

func recordChange(action types.ChangeAction, name string, kind types.RRType, value string) types.Change {
	return types.Change{Action: action, ResourceRecordSet: &types.ResourceRecordSet{
		Name: &name, Type: kind, TTL: new(int64(60)), ResourceRecords: []types.ResourceRecord{{Value: &value}},
	}}
}

func batch(zone *string, changes ...types.Change) route53.ChangeResourceRecordSetsInput {
	return route53.ChangeResourceRecordSetsInput{HostedZoneId: zone, ChangeBatch: &types.ChangeBatch{Changes: changes}}
}

func (a account) firstZone() *string {
	return accepted(a, a.route53.ListHostedZones, route53.ListHostedZonesInput{}).HostedZones[0].Id
}

func TestRecordsComeInRoute53sOrder(t *testing.T) {
	asAdministrator(t, func(a account) {
		zone := a.firstZone()
		alias := types.Change{Action: "CREATE", ResourceRecordSet: &types.ResourceRecordSet{Name: new("API.b.example.com"), Type: "A",
			AliasTarget: &types.AliasTarget{DNSName: new("LB.elb.us-east-1.amazonaws.com"), HostedZoneId: new("Z26RNL4JYFTOTI")}}}
		change := accepted(a, a.route53.ChangeResourceRecordSets, batch(zone, alias,
			recordChange("CREATE", "c.example.com.", "A", "192.0.2.1"),
			recordChange("CREATE", "*.example.com", "A", "192.0.2.1"),
			recordChange("UPSERT", "b.example.com", "TXT", `"owner"`),
			recordChange("UPSERT", "b-2.example.com", "A", "192.0.2.1"),
		)).ChangeInfo
		same(a, change.Status, "PENDING")
		time.Sleep(time.Second)
		same(a, accepted(a, a.route53.GetChange, route53.GetChangeInput{Id: change.Id}).ChangeInfo.Status, "INSYNC")

		var got []string
		for pages := route53.NewListResourceRecordSetsPaginator(a.route53, &route53.ListResourceRecordSetsInput{HostedZoneId: zone, MaxItems: new(int32(1))}); pages.HasMorePages(); {
			page, err := pages.NextPage(a.Context())
			if err != nil {
				a.Fatal(err)
			}
			got = append(got, *page.ResourceRecordSets[0].Name+string(page.ResourceRecordSets[0].Type))
		}
		same(a, got, []string{"example.com.NS", "example.com.SOA", `\052.example.com.A`, "b-2.example.com.A", "b.example.com.TXT", "api.b.example.com.A", "c.example.com.A"})
		next := accepted(a, a.route53.ListResourceRecordSets, route53.ListResourceRecordSetsInput{HostedZoneId: zone, StartRecordName: new("absent.b.example.com")})
		same(a, *next.ResourceRecordSets[0].AliasTarget.DNSName, "lb.elb.us-east-1.amazonaws.com.")
		accepted(a, a.route53.ChangeResourceRecordSets, batch(zone, types.Change{Action: "DELETE", ResourceRecordSet: &next.ResourceRecordSets[0]}))
	})
}

func TestABatchIsAllOrNothing(t *testing.T) {
	asAdministrator(t, func(a account) {
		zone := a.firstZone()
		accepted(a, a.route53.ChangeResourceRecordSets, batch(zone, recordChange("CREATE", "old.example.com", "A", "192.0.2.1")))
		before := a.sb.Inventory()
		for _, bad := range []types.Change{
			recordChange("CREATE", "old.example.com", "A", "192.0.2.1"),
			recordChange("DELETE", "old.example.com", "A", "192.0.2.2"),
			recordChange("DELETE", "absent.example.com", "A", "192.0.2.1"),
			recordChange("UPSERT", "old.example.com", "CNAME", "example.org"),
			recordChange("UPSERT", "old.example.com", "TXT", "unquoted"),
			recordChange("UPSERT", "notexample.com", "A", "192.0.2.1"),
		} {
			refused(a, "InvalidChangeBatch", a.route53.ChangeResourceRecordSets, batch(zone, recordChange("CREATE", "new.example.com", "A", "192.0.2.1"), bad))
		}
		refused(a, "HostedZoneNotEmpty", a.route53.DeleteHostedZone, route53.DeleteHostedZoneInput{Id: zone})
		same(a, a.sb.Inventory(), before)

		limited := a.allowed(`{"Effect": "Allow", "Action": "route53:ChangeResourceRecordSets", "Resource": "arn:aws:route53:::hostedzone/*",
			"Condition": {"ForAllValues:StringLike": {"route53:ChangeResourceRecordSetsNormalizedRecordNames": "*.ours.example.com"}}}`)
		accepted(a, limited.route53.ChangeResourceRecordSets, batch(zone, recordChange("UPSERT", "API.ours.example.com.", "A", "192.0.2.1")))
		refused(a, "AccessDenied", limited.route53.ChangeResourceRecordSets, batch(zone, recordChange("UPSERT", "old.example.com", "A", "192.0.2.9")))
	})
}

func TestPrivateZones(t *testing.T) {
	asAdministrator(t, func(a account) {
		newVPC := func() *types.VPC {
			return &types.VPC{VPCRegion: "us-east-1", VPCId: accepted(a, a.ec2.CreateVpc, ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")}).Vpc.VpcId}
		}
		public, first, second := a.firstZone(), newVPC(), newVPC()
		create := route53.CreateHostedZoneInput{Name: new("Example.com"), CallerReference: new("private"), VPC: first}
		zone := accepted(a, a.route53.CreateHostedZone, create).HostedZone
		refused(a, "HostedZoneAlreadyExists", a.route53.CreateHostedZone, create)
		accepted(a, a.route53.CreateHostedZone, route53.CreateHostedZoneInput{Name: new("example.org"), CallerReference: new("org")})

		var names []string
		for _, z := range accepted(a, a.route53.ListHostedZonesByName, route53.ListHostedZonesByNameInput{DNSName: new("example.com")}).HostedZones {
			names = append(names, *z.Name)
			same(a, z.Config.PrivateZone, *z.Id == *zone.Id)
		}
		same(a, names, []string{"example.com.", "example.com.", "example.org."})

		associate := route53.AssociateVPCWithHostedZoneInput{HostedZoneId: zone.Id, VPC: second}
		refused(a, "PublicZoneVPCAssociation", a.route53.AssociateVPCWithHostedZone, route53.AssociateVPCWithHostedZoneInput{HostedZoneId: public, VPC: second})
		accepted(a, a.route53.AssociateVPCWithHostedZone, associate)
		refused(a, "ConflictingDomainExists", a.route53.AssociateVPCWithHostedZone, associate)
		same(a, len(accepted(a, a.route53.GetHostedZone, route53.GetHostedZoneInput{Id: zone.Id}).VPCs), 2)
		same(a, len(accepted(a, a.route53.ListHostedZonesByVPC, route53.ListHostedZonesByVPCInput{VPCId: second.VPCId, VPCRegion: "us-east-1"}).HostedZoneSummaries), 1)
		accepted(a, a.route53.DisassociateVPCFromHostedZone, route53.DisassociateVPCFromHostedZoneInput{HostedZoneId: zone.Id, VPC: second})
		refused(a, "LastVPCAssociation", a.route53.DisassociateVPCFromHostedZone, route53.DisassociateVPCFromHostedZoneInput{HostedZoneId: zone.Id, VPC: first})
	})
}
