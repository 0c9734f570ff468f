package gce

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/big"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	compute "google.golang.org/api/compute/v1"
)

const (
	tokenLife          = time.Hour
	cloudPlatformScope = "https://www.googleapis.com/auth/cloud-platform"
	signingKeyID       = "sandbox"
)

// signingKey stands for Google's. It is slow to make, so the sandboxes of a process share it.
var signingKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

var base64URL = base64.RawURLEncoding.EncodeToString

func serveCerts(w http.ResponseWriter, _ *http.Request) {
	key := signingKey()
	(&rawReply{http.StatusOK, jsonHeader, encode(object{"keys": []object{{
		"kty": "RSA", "alg": "RS256", "use": "sig", "kid": signingKeyID,
		"n": base64URL(key.N.Bytes()), "e": base64URL(big.NewInt(int64(key.E)).Bytes()),
	}}})}).write(w)
}

// Metadata returns the metadata server of the instance with an id. It answers 404 once the instance is gone.
func (c *Cloud) Metadata(id uint64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Metadata-Flavor", "Google")
		if r.URL.Path == "/" { // clients probe this to learn whether they are on GCE
			return
		}
		if r.Header.Get("Metadata-Flavor") != "Google" || r.Header.Get("X-Forwarded-For") != "" {
			http.Error(w, "Missing Metadata-Flavor:Google header.", http.StatusForbidden)
			return
		}
		if r.URL.Query().Has("recursive") || r.URL.Query().Has("wait_for_change") {
			http.Error(w, "The sandbox does not implement recursive or waiting reads.", http.StatusBadRequest)
			return
		}
		var value string
		var found bool
		c.world.Locked(func() {
			for _, e := range c.resources {
				if vm, ok := e.value.(*compute.Instance); ok && vm.Id == id {
					value, found = c.metadata(vm, r)
				}
			}
		})
		if !found {
			http.NotFound(w, r)
			return
		}
		(&rawReply{http.StatusOK, http.Header{"Content-Type": {"application/text"}}, []byte(value)}).write(w)
	})
}

func (c *Cloud) metadata(vm *compute.Instance, r *http.Request) (string, bool) {
	p, nic, zone := c.projects[projectOf(vm.SelfLink)], vm.NetworkInterfaces[0], path.Base(vm.Zone)
	values := map[string]string{
		"project/project-id":                    p.id,
		"project/numeric-project-id":            fmt.Sprint(p.number),
		"instance/id":                           fmt.Sprint(vm.Id),
		"instance/name":                         vm.Name,
		"instance/hostname":                     fmt.Sprintf("%s.%s.c.%s.internal", vm.Name, zone, p.id),
		"instance/zone":                         fmt.Sprintf("projects/%d/zones/%s", p.number, zone),
		"instance/machine-type":                 fmt.Sprintf("projects/%d/machineTypes/%s", p.number, path.Base(vm.MachineType)),
		"instance/tags":                         string(encode(vm.Tags.Items)),
		"instance/network-interfaces/0/ip":      nic.NetworkIP,
		"instance/network-interfaces/0/network": fmt.Sprintf("projects/%d/networks/%s", p.number, path.Base(nic.Network)),
		"instance/network-interfaces/0/mtu":     fmt.Sprint(at[compute.Network](c, nic.Network).Mtu),
	}
	for _, item := range vm.Metadata.Items {
		values["instance/attributes/"+item.Key] = *item.Value
	}
	for i, alias := range nic.AliasIpRanges {
		values[fmt.Sprint("instance/network-interfaces/0/ip-aliases/", i)] = alias.IpCidrRange
	}
	for i, access := range nic.AccessConfigs {
		values[fmt.Sprintf("instance/network-interfaces/0/access-configs/%d/external-ip", i)] = access.NatIP
	}
	key, ok := strings.CutPrefix(r.URL.Path, "/computeMetadata/v1/")
	if !ok {
		return "", false
	}
	for _, used := range vm.ServiceAccounts {
		a := c.accounts[used.Email]
		switch strings.Replace(key, used.Email, "default", 1) {
		case "instance/service-accounts/default/email":
			return used.Email, true
		case "instance/service-accounts/default/scopes":
			return strings.Join(used.Scopes, "\n") + "\n", true
		case "instance/service-accounts/default/token":
			return c.accessToken(a, used.Scopes), a != nil
		case "instance/service-accounts/default/identity":
			if query := r.URL.Query(); a != nil && query.Get("audience") != "" {
				return c.identityToken(vm, a, query.Get("audience"), query.Get("format") == "full"), true
			}
		}
	}
	value, ok := values[key]
	return value, ok
}

// accessToken returns a token with the account's rights. The sandbox knows no narrower scope than cloud-platform.
func (c *Cloud) accessToken(a *account, scopes []string) string {
	holder := &caller{expires: c.world.Now().Add(tokenLife)}
	if slices.Contains(scopes, cloudPlatformScope) {
		holder.account = a
	}
	return string(encode(object{"access_token": c.issue(holder), "expires_in": tokenLife.Seconds(), "token_type": "Bearer"}))
}

func (c *Cloud) identityToken(vm *compute.Instance, a *account, audience string, full bool) string {
	now, p := c.world.Now(), c.projects[projectOf(vm.SelfLink)]
	claims := object{
		"iss": "https://accounts.google.com", "aud": audience, "azp": a.UniqueId, "sub": a.UniqueId,
		"iat": now.Unix(), "exp": now.Add(tokenLife).Unix(),
	}
	if full {
		claims["email"], claims["email_verified"] = a.Email, true
		claims["google"] = object{"compute_engine": object{
			"project_id": p.id, "project_number": p.number, "zone": path.Base(vm.Zone),
			"instance_id": fmt.Sprint(vm.Id), "instance_name": vm.Name,
		}}
	}
	signed := base64URL(encode(object{"alg": "RS256", "kid": signingKeyID, "typ": "JWT"})) + "." + base64URL(encode(claims))
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, signingKey(), crypto.SHA256, digest[:])
	if err != nil {
		panic(err)
	}
	return signed + "." + base64URL(signature)
}
