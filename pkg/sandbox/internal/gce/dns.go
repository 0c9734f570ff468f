package gce

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	compute "google.golang.org/api/compute/v1"
	dns "google.golang.org/api/dns/v1"
)

type managedZone struct {
	*dns.ManagedZone
	records map[string]*dns.ResourceRecordSet // by recordKey
	changes map[string]*dns.Change
}

func recordKey(r *dns.ResourceRecordSet) string { return r.Name + " " + r.Type }

func (c *Cloud) seedZone(p *project) {
	c.addZone(p, &dns.ManagedZone{Name: "example-com", DnsName: "example.com.", Description: "The sandbox's zone"})
}

func (c *Cloud) addZone(p *project, in *dns.ManagedZone) {
	in.Kind, in.Id, in.CreationTime, in.Visibility = "dns#managedZone", c.nextID(), c.timestamp(), cmp.Or(in.Visibility, "public")
	in.NameServers = []string{"ns1.sandbox.invalid."}
	z := &managedZone{in, map[string]*dns.ResourceRecordSet{}, map[string]*dns.Change{}}
	for typ, data := range map[string]string{"NS": in.NameServers[0], "SOA": in.NameServers[0] + " hostmaster.sandbox.invalid. 1 21600 3600 259200 300"} {
		r := &dns.ResourceRecordSet{Kind: "dns#resourceRecordSet", Name: in.DnsName, Type: typ, Ttl: 21600, Rrdatas: []string{data}}
		z.records[recordKey(r)] = r
	}
	p.zones[in.Name] = z
}

func (c *Cloud) serveDNS() {
	const zones = "/dns/v1/projects/{project}/managedZones"
	onZone := func(verb, suffix, method, permission string, h func(*request, *managedZone) (any, error)) {
		c.route(verb, zones+"/{managedZone}"+suffix, "dns."+method, "dns."+cmp.Or(permission, method), func(r *request) (any, error) {
			for _, z := range r.project.zones {
				if name := r.PathValue("managedZone"); name == z.Name || name == fmt.Sprint(z.Id) {
					return h(r, z)
				}
			}
			return nil, notFound("managedZones/" + r.PathValue("managedZone"))
		})
	}
	c.route("POST", zones, "dns.managedZones.create", "dns.managedZones.create", withBody(c.createZone))
	c.route("GET", zones, "dns.managedZones.list", "dns.managedZones.list", func(r *request) (any, error) {
		var found []*dns.ManagedZone
		for _, z := range r.project.zones {
			if cmp.Or(r.query.Get("dnsName"), z.DnsName) == z.DnsName {
				found = append(found, z.ManagedZone)
			}
		}
		found, next, err := page(r, "maxResults", 1000, found, func(z *dns.ManagedZone) string { return z.Name })
		return &dns.ManagedZonesListResponse{ManagedZones: found, NextPageToken: next}, err
	})
	onZone("GET", "", "managedZones.get", "", func(_ *request, z *managedZone) (any, error) { return z.ManagedZone, nil })
	onZone("PATCH", "", "managedZones.patch", "managedZones.update", c.patchZone)
	onZone("DELETE", "", "managedZones.delete", "", func(r *request, z *managedZone) (any, error) {
		if len(z.records) > 2 {
			return nil, failure(http.StatusBadRequest, "containerNotEmpty", "The zone '%s' cannot be deleted because it is not empty.", z.Name)
		}
		delete(r.project.zones, z.Name)
		return &rawReply{status: http.StatusNoContent}, nil
	})
	onZone("GET", "/rrsets", "resourceRecordSets.list", "", listRecords)
	onZone("GET", "/rrsets/{name}/{type}", "resourceRecordSets.get", "", func(r *request, z *managedZone) (any, error) {
		key := r.PathValue("name") + " " + r.PathValue("type")
		if z.records[key] == nil {
			return nil, notFound(key)
		}
		return z.records[key], nil
	})
	onZone("POST", "/changes", "changes.create", "", c.changeRecords)
	onZone("GET", "/changes/{id}", "changes.get", "", func(r *request, z *managedZone) (any, error) {
		if change := z.changes[r.PathValue("id")]; change != nil {
			return change, nil
		}
		return nil, notFound("changes/" + r.PathValue("id"))
	})
}

var dnsName = regexp.MustCompile(`^(\*\.)?([a-z0-9_-]{1,63}\.)+$`)

func (c *Cloud) createZone(r *request, in *dns.ManagedZone) (any, error) {
	if !namePattern.MatchString(in.Name) || !dnsName.MatchString(in.DnsName) {
		return nil, invalid("Invalid name '%s', or DNS name '%s', which must end in a dot.", in.Name, in.DnsName)
	}
	if r.project.zones[in.Name] != nil {
		return nil, alreadyExists("managedZones/" + in.Name)
	}
	if err := c.checkVisibility(r, in); err != nil {
		return nil, err
	}
	c.addZone(r.project, in)
	return in, nil
}

func (z *managedZone) networks() (links []string) {
	if z.PrivateVisibilityConfig != nil {
		for _, n := range z.PrivateVisibilityConfig.Networks {
			links = append(links, n.NetworkUrl)
		}
	}
	return links
}

// checkVisibility checks the networks that a zone does not have yet.
func (c *Cloud) checkVisibility(r *request, in *dns.ManagedZone, had ...string) error {
	for _, link := range (&managedZone{ManagedZone: in}).networks() {
		if slices.Contains(had, link) {
			continue
		}
		if in.Visibility != "private" || !strings.HasPrefix(link, linkPrefix) || at[compute.Network](c, link) == nil {
			return invalid("Invalid value for 'privateVisibilityConfig.networks': '%s'. It must be a network's full URL, in a private zone.", link)
		}
		if err := c.authorize(r, "dns.networks.bindPrivateDNSZone", pathOf(link)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cloud) patchZone(r *request, z *managedZone) (any, error) {
	next, err := patched(z.ManagedZone, r.body)
	if err != nil {
		return nil, err
	}
	if next.Name != z.Name || next.DnsName != z.DnsName || next.Visibility != z.Visibility {
		return nil, failure(http.StatusBadRequest, "immutableField", "A zone's name, DNS name and visibility cannot be changed.")
	}
	if err := c.checkVisibility(r, next, z.networks()...); err != nil {
		return nil, err
	}
	z.ManagedZone = next
	return &dns.Operation{Kind: "dns#operation", Id: fmt.Sprint(c.nextID()), Status: "done", Type: "UPDATE"}, nil
}

func listRecords(r *request, z *managedZone) (any, error) {
	name, typ := r.query.Get("name"), r.query.Get("type")
	if name != "" && !dnsName.MatchString(name) || typ != "" && name == "" {
		return nil, invalid("The name must end in a dot, and a type needs a name.")
	}
	if r.query.Has("filter") {
		return nil, lacks("filters on record sets")
	}
	found := slices.DeleteFunc(slices.Collect(maps.Values(z.records)), func(set *dns.ResourceRecordSet) bool {
		return cmp.Or(name, set.Name) != set.Name || cmp.Or(typ, set.Type) != set.Type
	})
	found, next, err := page(r, "maxResults", 1000, found, recordKey)
	return &dns.ResourceRecordSetsListResponse{Rrsets: found, NextPageToken: next}, err
}

// changeRecords applies all of a change, or none of it.
func (c *Cloud) changeRecords(r *request, z *managedZone) (any, error) {
	change, err := decode[dns.Change](r.body)
	if err != nil {
		return nil, err
	}
	if len(change.Additions)+len(change.Deletions) == 0 {
		return nil, failure(http.StatusBadRequest, "required", "The change is empty.")
	}
	records, verbs := maps.Clone(z.records), map[string]string{}
	for _, set := range change.Deletions {
		old := records[recordKey(set)]
		if old == nil {
			return nil, notFound(recordKey(set))
		}
		if old.Ttl != set.Ttl || !slices.Equal(old.Rrdatas, set.Rrdatas) {
			return nil, conditionNotMet("The deletion of '%s' does not match the record set.", recordKey(set))
		}
		delete(records, recordKey(set))
		verbs[recordKey(set)] = "delete"
	}
	for _, set := range change.Additions {
		if err := z.checkAddition(records, set); err != nil {
			return nil, err
		}
		set.Kind, records[recordKey(set)] = "dns#resourceRecordSet", set
		verbs[recordKey(set)] = map[string]string{"": "create", "delete": "update"}[verbs[recordKey(set)]]
	}
	for _, verb := range verbs {
		if err := c.authorize(r, "dns.resourceRecordSets."+verb, "projects/"+r.project.id); err != nil {
			return nil, err
		}
	}
	change.Kind, change.Id, change.Status, change.StartTime = "dns#change", fmt.Sprint(len(z.changes)+1), "pending", c.timestamp()
	z.records, z.changes[change.Id] = records, change
	c.world.AfterPending(func() { change.Status = "done" })
	return change, nil
}

func (z *managedZone) checkAddition(records map[string]*dns.ResourceRecordSet, set *dns.ResourceRecordSet) error {
	if !dnsName.MatchString(set.Name) || !strings.HasSuffix("."+set.Name, "."+z.DnsName) || len(set.Rrdatas) == 0 {
		return invalid("Invalid record set '%s': it needs data, and a name in %s", set.Name, z.DnsName)
	}
	if records[recordKey(set)] != nil {
		return alreadyExists(recordKey(set))
	}
	for _, other := range records {
		if other.Name == set.Name && (other.Type == "CNAME" || set.Type == "CNAME") {
			return failure(http.StatusBadRequest, "cnameResourceRecordSetConflict", "'%s' cannot have both a CNAME and another record set.", set.Name)
		}
	}
	for _, data := range set.Rrdatas {
		if addr, err := netip.ParseAddr(data); set.Type == "A" && (err != nil || !addr.Is4()) {
			return invalid("Invalid value for the A record '%s': '%s'", set.Name, data)
		}
	}
	return nil
}
