package hosts

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"time"
)

// internet is the little of it that hosts can reach: a file mirror and the
// image registries, over HTTPS with a certificate that only this run trusts.
type internet struct {
	handler http.Handler
	records []Record
	tls     *tls.Config
	// trust is the certificate, in PEM.
	trust []byte
}

func newInternet(assets string) (*internet, error) {
	registries, err := os.ReadDir(filepath.Join(assets, "registry"))
	if err != nil {
		return nil, err
	}
	names := []string{mirrorName, "registry-1.docker.io"}
	for _, entry := range registries {
		names = append(names, entry.Name())
	}

	mux := http.NewServeMux()
	mux.Handle("GET /v2/", newRegistry(filepath.Join(assets, "registry"), hostEnvironment()))
	mux.Handle("GET /", http.FileServer(http.Dir(filepath.Join(assets, "mirror"))))
	certificate, err := selfSign(names)
	if err != nil {
		return nil, err
	}
	i := &internet{
		handler: mux,
		tls:     &tls.Config{Certificates: []tls.Certificate{certificate}},
		trust:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
	}
	for _, name := range names {
		i.records = append(i.records, Record{Name: name, Addresses: []netip.Addr{serviceAddress}})
	}
	return i, nil
}

func selfSign(names []string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Slipway sandbox"},
		DNSNames:  names,
		NotBefore: time.Now().Add(-time.Hour),
		NotAfter:  time.Now().AddDate(1, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// hostEnvironment points every program on a host at the sandbox, and away from
// the link-local metadata address.
func hostEnvironment() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + apiURL,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=http://" + serviceAddress.String(),
		"SLIPWAY_GCE_ENDPOINT=" + apiURL,
		"GCE_METADATA_HOST=" + serviceAddress.String(),
	}
}
