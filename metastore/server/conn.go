package server

import (
	"bufio"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/panics"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore/internal/api"
	"github.com/skep-lake/skep/metastore/internal/port"
)

type conn struct {
	server  *Server
	client  *port.Client
	session session
}

const writerSize = 256 << 10

// A reply that fits the buffer takes one write. Idle connections hold none.
var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, writerSize) }}

// handle returns an error only if the connection is of no more use.
func (c *conn) handle(message wire.Message) error {
	if c.server.guard.Revoked(c.client.Who) {
		return errRevoked
	}
	m := c.server.methods[message.Name]
	if m == nil {
		c.server.metrics.countUnknown(message.Name)
		// Doris looks for this wording.
		return c.reply(message, failure(thrift.UNKNOWN_METHOD, "Invalid method name: '"+message.Name+"'"))
	}
	start := time.Now()
	result, err := c.runGuarded(m, message.Body)
	if err != nil {
		result = c.refusal(m.Method, err)
	}
	defer result.close()
	// Older Thrift libraries send a one-way call as an ordinary one, and read no answer.
	if err = nil; !m.oneWay {
		err = c.reply(message, result)
	}
	m.duration().Observe(time.Since(start).Seconds())
	return err
}

func (c *conn) run(m *served, args string) (result reply, err error) {
	defer panics.Catch(&err)
	s := c.server
	return m.run(&call{ctx: s.ctx, server: s, service: s.service, store: s.service.Store(), session: &c.session}, args)
}

// refusal sends an error as the exception of its kind, or else as a MetaException, or else, if the method
// declares neither, as Thrift's own.
func (c *conn) refusal(m api.Method, err error) reply {
	// An error may repeat what the client sent, at any length.
	kind, label, text := catalog.ErrMeta, "internal", fmt.Sprintf("%.10000s", err)
	if refused, ok := errors.AsType[*catalog.Error](err); ok {
		kind, label = refused.Kind, string(refused.Kind)
	} else {
		c.server.log.Error("a Thrift call failed", "method", m.Name, "error", text)
	}
	c.server.metrics.errors.WithLabelValues(m.Name, label).Inc()
	for _, candidate := range []catalog.Kind{kind, catalog.ErrMeta} {
		for i, declared := range m.Throws {
			if declared == candidate {
				return reply{head: append(wire.AppendField(nil, int16(i+1), &api.Exception{Message: text}), thrift.STOP)}
			}
		}
	}
	return failure(thrift.INTERNAL_ERROR, text)
}

func failure(typ int32, message string) reply {
	return reply{exception: true, head: port.Failure(typ, message)}
}

func (c *conn) reply(to wire.Message, r reply) error {
	if to.Type == thrift.ONEWAY {
		return nil
	}
	c.client.Stream.Hold(writerSize + r.size())
	w := writers.Get().(*bufio.Writer)
	w.Reset(c.client)
	defer func() {
		w.Reset(nil)
		writers.Put(w)
	}()
	typ := thrift.REPLY
	if r.exception {
		typ = thrift.EXCEPTION
	}
	// A bufio.Writer's errors stick, and Flush reports them.
	_, _ = w.Write(wire.AppendMessageHeader(w.AvailableBuffer(), to.Name, typ, to.Seq))
	_, _ = w.Write(r.head)
	if r.list != nil {
		if err := r.list.Write(w); err != nil {
			return err
		}
		_, _ = w.Write(r.tail)
	}
	return w.Flush()
}
