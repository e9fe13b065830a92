// Package metastore is a client for skep and for any Hive metastore from version 2.3 on.
//
// A refusal by the metastore is a *catalog.Error, which errors.Is matches with catalog.ErrNotFound and
// the like. A metastore that cannot be reached gives [ErrUnavailable].
package metastore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/wire"
)

const (
	defaultPort = "9083"
	dialTimeout = 10 * time.Second
	// callTimeout applies where the context has no deadline. It is Hive's own.
	callTimeout = 10 * time.Minute
	maxIdle     = 32
	maxReply    = 1<<31 - 1
)

var (
	// ErrUnavailable means that the metastore could not be reached or did not answer. A change that
	// fails with it may have been made.
	ErrUnavailable = errors.New("metastore unavailable")
	// ErrUnknownMethod means that the metastore does not have the call.
	ErrUnknownMethod = errors.New("unknown method")
)

// Client is safe for concurrent use. It keeps a few connections and replaces those that break.
type Client struct {
	uri    string
	target target
	// oldTableCalls is set once the metastore turns out to lack the *_req forms.
	oldTableCalls atomic.Bool

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

type conn struct {
	net.Conn
	reader *wire.Reader
	seq    int32
}

// Dial connects to the metastore at "thrift://host:port". Of several URIs separated by commas, each
// connection goes to the first that accepts it.
//
// The scheme thrift+tls adds TLS. Parameters at the end, as in "thrift+tls://host:port?user=etl&ca=ca.pem",
// say how to get in:
//
//	user           sign in by SASL PLAIN, with the password or token in $SKEP_PASSWORD
//	password-env   or in this variable
//	password-file  or in this file
//	ca             trust this PEM file instead of the system's authorities
//	cert, key      show a client certificate from these PEM files
//
// A URI never holds a secret. A refusal to let the client in is a catalog.ErrDenied.
func Dial(ctx context.Context, uri string) (*Client, error) { return DialWithPassword(ctx, uri, "") }

// DialWithPassword is [Dial] for a program that holds the password or token of the URI's user itself.
func DialWithPassword(ctx context.Context, uri, password string) (*Client, error) {
	target, err := parseURI(uri)
	if err != nil {
		return nil, err
	}
	if target.password = password; password != "" && target.settings.User == "" {
		return nil, errors.New("a password needs ?user=NAME at the end of the metastore URI")
	}
	c := &Client{uri: uri, target: target}
	first, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	c.release(first)
	return c, nil
}

// URI returns what the client was dialled with.
func (c *Client) URI() string { return c.uri }

// Close closes the idle connections, and the others as their calls end.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	var errs []error
	for _, idle := range c.idle {
		errs = append(errs, idle.Close())
	}
	c.idle = nil
	return errors.Join(errs...)
}

func (c *Client) dial(ctx context.Context) (*conn, error) {
	var err error
	for _, address := range c.target.addresses {
		var socket net.Conn
		if socket, err = c.target.connect(ctx, address); err == nil {
			return &conn{Conn: socket, reader: wire.NewReader(socket, maxReply)}, nil
		}
		if _, ours := errors.AsType[settingsError](err); ours || errors.Is(err, catalog.ErrDenied) {
			return nil, err
		}
	}
	return nil, c.unavailable(ctx, "cannot reach", err)
}

// takeIdle returns nil if no connection is idle.
func (c *Client) takeIdle() (*conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, fmt.Errorf("metastore client: %w", net.ErrClosed)
	}
	if len(c.idle) == 0 {
		return nil, nil
	}
	last := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return last, nil
}

func (c *Client) release(conn *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle) == maxIdle {
		conn.Close()
		return
	}
	c.idle = append(c.idle, conn)
}

func (c *Client) unavailable(ctx context.Context, what string, cause error) error {
	if ctx.Err() != nil {
		cause = context.Cause(ctx)
	} else if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err // the rest repeats the address
	}
	return unavailableError{fmt.Errorf("%s the metastore at %s: %w", what, c.uri, cause)}
}

type unavailableError struct{ error }

func (e unavailableError) Unwrap() []error { return []error{ErrUnavailable, e.error} }
