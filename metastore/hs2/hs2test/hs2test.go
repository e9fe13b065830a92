// Package hs2test runs a HiveServer2 endpoint inside a test.
package hs2test

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/skep-lake/skep/catalog/service"
	"github.com/skep-lake/skep/metastore/hs2"
	"github.com/skep-lake/skep/metastore/metastoretest"
)

// Start serves a metastore's catalog on loopback until the test ends, and returns the address.
func Start(t testing.TB, m *metastoretest.Metastore) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &hs2.Server{Catalog: service.Local{Service: m.Service}, Files: m.Service.Files, Logger: m.Config.Logger}
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		if err := errors.Join(server.Shutdown(context.Background()), <-served); err != nil {
			t.Error(err)
		}
	})
	return listener.Addr().String()
}
