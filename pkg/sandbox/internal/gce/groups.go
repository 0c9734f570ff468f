package gce

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	compute "google.golang.org/api/compute/v1"
)

const (
	actionNone       = "NONE"
	actionCreating   = "CREATING"
	actionRecreating = "RECREATING"
	actionDeleting   = "DELETING"

	// launchRetry is how long a group waits before it tries again to make an instance.
	launchRetry  = 30 * time.Second
	maxGroupSize = 1000
)

// A group is the state behind a managed instance group.
type group struct {
	*compute.InstanceGroupManager
	members []*member
}

// A member is a place in a group. Its instance may not exist yet.
type member struct {
	group    *group
	path     string
	template string // the intended one, which need not be the running one
	action   string
	failure  *apiError
	epoch    int // counts the actions, so that a new one cancels the steps left of the last
}

func (c *Cloud) serveGroups() {
	serveReads(c, kind[compute.InstanceGroup]{scope: zonal, collection: "instanceGroups", aggregated: true})
	managers := serve(c, kind[compute.InstanceGroupManager]{
		scope: zonal, collection: "instanceGroupManagers", aggregated: true,
		mutable: []string{"description", "instanceTemplate", "versions", "updatePolicy", "listManagedInstancesResults", "targetPools"},
		prepare: c.prepareGroup,
		uses: func(m *compute.InstanceGroupManager) []string {
			return append([]string{m.InstanceTemplate}, m.TargetPools...)
		},
		added: c.addGroup,
		beforeDelete: func(m *compute.InstanceGroupManager) error {
			err := c.checkUnused(pathOf(m.InstanceGroup))
			c.resources[pathOf(m.InstanceGroup)].busy = err == nil
			return err
		},
		removed: func(m *compute.InstanceGroupManager) {
			for _, member := range slices.Clone(c.groups[m.SelfLink].members) {
				c.leave(member)
				c.destroy(member.path)
			}
			c.remove(c.resources[pathOf(m.InstanceGroup)])
			delete(c.groups, m.SelfLink)
		},
	})
	action(managers, "resize", "update", func(r *request, m *compute.InstanceGroupManager, _ *struct{}) error {
		size, err := strconv.Atoi(r.query.Get("size"))
		if err != nil || size < 0 || size > maxGroupSize {
			return invalid("Invalid value for field 'size': '%s'. Must be between 0 and %d.", r.query.Get("size"), maxGroupSize)
		}
		c.resize(c.groups[m.SelfLink], size)
		return nil
	})
	action(managers, "setInstanceTemplate", "update", func(r *request, m *compute.InstanceGroupManager, in *compute.InstanceGroupManagersSetInstanceTemplateRequest) error {
		next := *m
		next.InstanceTemplate, next.Fingerprint = in.InstanceTemplate, c.fingerprint()
		if err := c.prepareGroup(r, &next, m); err != nil {
			return err
		}
		*m = next
		return nil
	})
	action(managers, "recreateInstances", "update", func(r *request, m *compute.InstanceGroupManager, in *compute.InstanceGroupManagersRecreateInstancesRequest) error {
		return c.eachMember(r, m, in.Instances, false, c.recreate)
	})
	action(managers, "deleteInstances", "update", func(r *request, m *compute.InstanceGroupManager, in *compute.InstanceGroupManagersDeleteInstancesRequest) error {
		return c.eachMember(r, m, in.Instances, in.SkipInstancesOnValidationError, c.retire)
	})
	action(managers, "abandonInstances", "update", func(r *request, m *compute.InstanceGroupManager, in *compute.InstanceGroupManagersAbandonInstancesRequest) error {
		return c.eachMember(r, m, in.Instances, false, c.abandon)
	})
	c.route("POST", managers.path()+"/{name}/listManagedInstances", managers.method("listManagedInstances"), managers.method("list"), func(r *request) (any, error) {
		m, err := managers.find(r)
		if err != nil {
			return nil, err
		}
		return c.listManagedInstances(r, c.groups[m.SelfLink])
	})
}

func (c *Cloud) prepareGroup(r *request, m, old *compute.InstanceGroupManager) error {
	t, err := resolve[compute.InstanceTemplate](c, r, "instanceTemplate", &m.InstanceTemplate, "useReadOnly")
	if err != nil {
		return err
	}
	if err := cmp.Or(c.checkPlacement(r.scope(), t.Properties), c.authorize(r, "compute.instances.create", r.scope()), c.authorizeActAs(r, t.Properties.ServiceAccounts)); err != nil {
		return err
	}
	if old != nil && at[compute.InstanceTemplate](c, old.InstanceTemplate).Properties.NetworkInterfaces[0].Network != t.Properties.NetworkInterfaces[0].Network {
		return invalidField("instanceTemplate", t.Name, "The template must use the group's network.")
	}
	if m.BaseInstanceName = cmp.Or(m.BaseInstanceName, m.Name); len(m.BaseInstanceName) > 58 || !namePattern.MatchString(m.BaseInstanceName+"a") {
		return invalidField("baseInstanceName", m.BaseInstanceName, "Must be a name of at most 58 characters.")
	}
	if m.TargetSize < 0 || m.TargetSize > maxGroupSize {
		return invalidField("targetSize", m.TargetSize, fmt.Sprintf("Must be between 0 and %d.", maxGroupSize))
	}
	for i := range m.TargetPools {
		if _, err := resolve[compute.TargetPool](c, r, "targetPools", &m.TargetPools[i], "use"); err != nil {
			return err
		}
	}
	m.UpdatePolicy = cmp.Or(m.UpdatePolicy, &compute.InstanceGroupManagerUpdatePolicy{Type: "OPPORTUNISTIC"})
	m.ListManagedInstancesResults = cmp.Or(m.ListManagedInstancesResults, "PAGELESS")
	m.Versions = []*compute.InstanceGroupManagerVersion{{InstanceTemplate: m.InstanceTemplate}}
	m.ForceSendFields = []string{"TargetSize"}
	return nil
}

func (c *Cloud) addGroup(m *compute.InstanceGroupManager) {
	nic := at[compute.InstanceTemplate](c, m.InstanceTemplate).Properties.NetworkInterfaces[0]
	m.InstanceGroup = c.add(scopeOf(m.SelfLink), "instanceGroups", &compute.InstanceGroup{
		Name: m.Name, Network: nic.Network, Subnetwork: nic.Subnetwork,
		Description: "This instance group is controlled by Instance Group Manager '" + m.Name + "'.",
	}).link()
	g := &group{InstanceGroupManager: m}
	c.groups[m.SelfLink] = g
	c.resize(g, int(m.TargetSize))
}

func (g *group) staying() []*member {
	return slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return m.action == actionDeleting })
}

// resize adds members, or removes the oldest: a caller cannot count on which ones go.
func (c *Cloud) resize(g *group, size int) {
	staying := g.staying()
	for _, m := range staying[:max(0, len(staying)-size)] {
		c.retire(m)
	}
	for range size - len(staying) {
		c.serial++
		name := fmt.Sprintf("%s-%04s", g.BaseInstanceName, strconv.FormatUint(c.serial*1_000_003%(36*36*36*36), 36))
		m := &member{group: g, path: scopeOf(g.SelfLink) + "/instances/" + name, template: g.InstanceTemplate}
		g.members, c.members[m.path] = append(g.members, m), m
		m.action = actionCreating
		c.step(m, c.world.Pending(), c.fill)
	}
	c.summarize(g)
}

// step has the group do something to a member later, unless another action has begun by then.
func (c *Cloud) step(m *member, delay time.Duration, do func(*member)) {
	m.epoch++
	epoch := m.epoch
	c.world.After(delay, func() {
		if m.epoch == epoch {
			do(m)
			c.summarize(m.group)
		}
	})
}

// fill makes a member's instance. It tries again, without end, if it cannot.
func (c *Cloud) fill(m *member) {
	m.template = m.group.InstanceTemplate
	p := clone(at[compute.InstanceTemplate](c, m.template).Properties)
	byNumber := func(link string) *string {
		return new(strings.Replace(pathOf(link), "/"+projectOf(link)+"/", fmt.Sprintf("/%d/", c.projects[projectOf(link)].number), 1))
	}
	p.Metadata.Items = append(p.Metadata.Items,
		&compute.MetadataItems{Key: "instance-template", Value: byNumber(m.template)},
		&compute.MetadataItems{Key: "created-by", Value: byNumber(m.group.SelfLink)})
	var failed bool
	if m.failure, failed = errors.AsType[*apiError](c.launch(scopeOf(m.path), path.Base(m.path), p)); failed {
		c.step(m, launchRetry, c.fill)
		return
	}
	m.action = actionNone
}

func (c *Cloud) stop(m *member, action string, then func(*member)) {
	m.action = action
	if vm := at[compute.Instance](c, m.path); vm != nil {
		vm.Status = "STOPPING"
	}
	c.step(m, c.world.Pending(), func(m *member) {
		c.destroy(m.path)
		then(m)
	})
	c.summarize(m.group)
}

func (c *Cloud) recreate(m *member) {
	m.template = m.group.InstanceTemplate
	c.stop(m, actionRecreating, func(m *member) { c.step(m, c.world.Pending(), c.fill) })
}

func (c *Cloud) retire(m *member) { c.stop(m, actionDeleting, c.leave) }

func (c *Cloud) abandon(m *member) {
	c.leave(m)
	if vm := at[compute.Instance](c, m.path); vm != nil {
		vm.Metadata.Items = slices.DeleteFunc(vm.Metadata.Items, func(item *compute.MetadataItems) bool { return item.Key == "created-by" })
	}
	c.summarize(m.group)
}

func (c *Cloud) leave(m *member) {
	m.epoch++
	m.group.members = slices.DeleteFunc(m.group.members, func(other *member) bool { return other == m })
	delete(c.members, m.path)
}

func (c *Cloud) eachMember(r *request, manager *compute.InstanceGroupManager, refs []string, skipInvalid bool, do func(*member)) error {
	var chosen []*member
	for _, ref := range refs {
		m := c.members[expand(r.project.id, ref)]
		switch {
		case m != nil && m.group.InstanceGroupManager == manager && m.action != actionDeleting:
			chosen = append(chosen, m)
		case !skipInvalid:
			return invalid("Invalid value for field 'resource.instances': '%s'. It is not a member of '%s', or is being deleted.", ref, manager.Name)
		}
	}
	for _, m := range chosen {
		do(m)
	}
	return nil
}

// summarize updates the fields that count a group's members.
func (c *Cloud) summarize(g *group) {
	count := map[string]int64{}
	for _, m := range g.members {
		count[m.action]++
	}
	g.TargetSize = int64(len(g.members)) - count[actionDeleting]
	g.CurrentActions = &compute.InstanceGroupManagerActionsSummary{
		None: count[actionNone], Creating: count[actionCreating], Recreating: count[actionRecreating], Deleting: count[actionDeleting],
	}
	g.Status = &compute.InstanceGroupManagerStatus{IsStable: count[actionNone] == int64(len(g.members))}
	at[compute.InstanceGroup](c, g.InstanceGroup).Size = int64(len(g.members))
}

func (c *Cloud) listManagedInstances(r *request, g *group) (any, error) {
	if r.query.Get("filter") != "" {
		return nil, lacks("filters on managed instances")
	}
	members, reply := slices.Clone(g.members), &compute.InstanceGroupManagersListManagedInstancesResponse{}
	if g.ListManagedInstancesResults == "PAGINATED" {
		var err error
		if members, reply.NextPageToken, err = page(r, "maxResults", 500, members, func(m *member) string { return m.path }); err != nil {
			return nil, err
		}
	}
	for _, m := range members {
		managed := &compute.ManagedInstance{
			Name: path.Base(m.path), Instance: linkPrefix + m.path, CurrentAction: m.action,
			Version: &compute.ManagedInstanceVersion{InstanceTemplate: m.template},
		}
		if vm := at[compute.Instance](c, m.path); vm != nil {
			managed.Id, managed.InstanceStatus = vm.Id, vm.Status
		}
		if m.failure != nil {
			managed.LastAttempt = &compute.ManagedInstanceLastAttempt{Errors: &compute.ManagedInstanceLastAttemptErrors{
				Errors: []*compute.ManagedInstanceLastAttemptErrorsErrors{{Code: operationCode(m.failure), Message: m.failure.Message}},
			}}
		}
		reply.ManagedInstances = append(reply.ManagedInstances, managed)
	}
	return reply, nil
}
