package hosts

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// site is a namespace in which serviceAddress answers: a network's router, or
// the operator's workstation.
type site struct {
	*namespace
	servers []io.Closer
	serving sync.WaitGroup
}

// newSite serves DNS as network sees it, the clouds' APIs and the internet.
func (e *Engine) newSite(network string) (*site, error) {
	ns, err := newNamespace()
	if err != nil {
		return nil, err
	}
	s := &site{namespace: ns}
	err = s.ip("link set lo up\naddress add %s/32 dev lo", serviceAddress)
	if err == nil {
		err = errors.Join(
			s.serveDNS(func(name string) ([]netip.Addr, bool) { return e.lookUp(network, name) }),
			s.serveHTTP(apiPort, e.config.API, nil),
			s.serveHTTP(httpsPort, e.internet.handler, e.internet.tls),
		)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *site) serveDNS(lookUp func(name string) ([]netip.Addr, bool)) error {
	return s.do(func() error {
		conn, err := net.ListenPacket("udp4", netip.AddrPortFrom(serviceAddress, dnsPort).String())
		if err != nil {
			return err
		}
		s.servers = append(s.servers, conn)
		s.serving.Go(func() { serveDNS(conn, lookUp) })
		return nil
	})
}

func (s *site) serveHTTP(port uint16, handler http.Handler, config *tls.Config) error {
	listener, err := s.listen(netip.AddrPortFrom(serviceAddress, port))
	if err != nil {
		return err
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	s.servers = append(s.servers, server)
	s.serving.Go(func() { _ = server.Serve(listener) }) // It ends only when closed.
	return nil
}

func (s *site) close() {
	for _, server := range s.servers {
		_ = server.Close()
	}
	s.serving.Wait()
	s.namespace.close()
}
