// Package port is what the two Thrift endpoints share: it accepts connections, admits clients, reads their
// calls within limits, and drains.
package port

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/skep-lake/skep/internal/access"
	"github.com/skep-lake/skep/internal/flow"
)

const (
	maxConnections = 20_000
	acceptPause    = 100 * time.Millisecond
)

// Config describes an endpoint.
type Config struct {
	// Name stands in the log and the audit.
	Name string
	// Guard, if set, lets in only its users.
	Guard *access.Guard
	// AnyPassword lets clients sign in by SASL even without a Guard.
	AnyPassword bool
	Logger      *slog.Logger
	MaxMessage  int
	Budget      *flow.Budget
	// IdleTimeout is how long a client may stay between calls, or 0 for ever.
	IdleTimeout time.Duration
	// Open returns what answers one client's calls.
	Open func(*Client) Handler
}

// Port serves the connections of one endpoint.
type Port struct {
	config Config

	mu        sync.Mutex
	closing   chan struct{}
	listeners []net.Listener
	conns     map[*conn]struct{}
	running   sync.WaitGroup
}

// New returns a port that is yet to serve.
func New(config Config) *Port {
	return &Port{config: config, closing: make(chan struct{}), conns: map[*conn]struct{}{}}
}

func (p *Port) isClosing() bool {
	select {
	case <-p.closing:
		return true
	default:
		return false
	}
}

// Connections returns how many are open.
func (p *Port) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.conns)
}

// Serve accepts connections until Shutdown, and then returns nil.
func (p *Port) Serve(listener net.Listener) error {
	p.mu.Lock()
	p.listeners = append(p.listeners, listener)
	p.mu.Unlock()
	defer listener.Close()
	for !p.isClosing() {
		socket, err := listener.Accept()
		if err == nil {
			err = p.start(socket)
		}
		switch {
		case err == nil || p.isClosing():
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// There are too many connections or no file descriptors left, which passes.
			p.config.Logger.Warn("cannot accept a connection", "port", p.config.Name, "error", err)
			time.Sleep(acceptPause)
		}
	}
	return nil
}

func (p *Port) start(socket net.Conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosing() || len(p.conns) >= maxConnections {
		socket.Close()
		return errors.New("the limit of connections is reached")
	}
	c := &conn{port: p, socket: socket}
	p.conns[c] = struct{}{}
	p.running.Go(func() {
		c.serve()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, c)
	})
	return nil
}

// Shutdown stops accepting, closes idle connections, and lets the calls in progress finish and answer.
// If ctx ends first, it closes their connections too.
func (p *Port) Shutdown(ctx context.Context) error {
	p.closeConnections(false)
	done := make(chan struct{})
	go func() {
		p.running.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		p.closeConnections(true)
		return context.Cause(ctx)
	}
}

func (p *Port) closeConnections(all bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isClosing() {
		close(p.closing)
	}
	for _, listener := range p.listeners {
		listener.Close()
	}
	for c := range p.conns {
		if c.state.CompareAndSwap(idle, closed) || all {
			go c.socket.Close() // under TLS this writes, and so may wait for the client
		}
	}
}
