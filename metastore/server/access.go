package server

import (
	"errors"
	"net/http"

	"github.com/skep-lake/skep/internal/access"
	"github.com/skep-lake/skep/internal/flow"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore/internal/port"
)

// errRevoked ends a connection without an answer, so that a client whose secret was replaced signs in anew.
var errRevoked = errors.New("the client's credential is revoked")

// runGuarded is the only way to a method.
func (c *conn) runGuarded(m *served, args string) (result reply, err error) {
	if c.server.guard == nil {
		return c.run(m, args)
	}
	action, malformed := actionOf(m.Name, args)
	err = c.server.guard.Do(c.client.Who, action, func() (err error) {
		if err = malformed; err == nil {
			result, err = c.run(m, args)
		}
		return err
	})
	return result, err
}

// ServeHTTP answers the one call in a request's body, for the identity in its context.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	stream := s.budget.Open(flow.Exchange(w, r), 0)
	defer stream.Close()
	c := &conn{server: s, client: &port.Client{Writer: stream, Stream: stream, Who: access.FromContext(r.Context())}}
	stream.Receive()
	message, err := wire.NewCallReader(stream, maxRequest).Next()
	if stream.Work(); err != nil {
		status := http.StatusBadRequest
		if errors.Is(err, wire.ErrTooLarge) {
			status = http.StatusRequestEntityTooLarge
		} else if errors.Is(err, flow.ErrBusy) {
			status = http.StatusServiceUnavailable
		}
		http.Error(w, "The body cannot be taken as a Thrift call: "+err.Error(), status)
		return
	}
	w.Header().Set("Content-Type", "application/x-thrift")
	if c.handle(message) != nil {
		panic(http.ErrAbortHandler) // or a part of a reply would pass for the whole
	}
}
