package sasl

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/skep-lake/skep/internal/access"
)

// A client that proves nothing to a guard stays only long enough to be told so.
const (
	strangerLifetime   = 10 * time.Second
	strangerMaxMessage = 64 << 10
)

// A Client is the server's side of a connection, as a stream of Thrift messages.
type Client struct {
	io.ReadWriter
	Who access.Identity
	// Claimed is the name that the client sent, which only Who can vouch for.
	Claimed string
	// MaxMessage is the server's limit, or a lower one for a client that has proved nothing.
	MaxMessage int
}

// Accept finds out who a new client is, by its certificate or by SASL. A client may also do without
// SASL. Without a guard any password will do. The socket's bytes are read and written through stream.
func Accept(ctx context.Context, socket net.Conn, stream io.ReadWriter, guard *access.Guard, port string, maxMessage int) (*Client, error) {
	if guard == nil {
		return accept(ctx, socket, stream, nil, port, maxMessage)
	}
	// Unlike a deadline, this is not put off by what the client sends.
	eviction := time.AfterFunc(strangerLifetime, func() { socket.Close() })
	client, err := accept(ctx, socket, stream, guard, port, maxMessage)
	if err == nil && client.Who.Name == "" {
		client.MaxMessage = strangerMaxMessage
	} else {
		eviction.Stop()
	}
	return client, err
}

func accept(ctx context.Context, socket net.Conn, stream io.ReadWriter, guard *access.Guard, port string, maxMessage int) (*Client, error) {
	in := bufio.NewReader(stream)
	first, err := in.Peek(1)
	if err != nil {
		return nil, err
	}
	peer := access.Peer{Port: port, Addr: socket.RemoteAddr().String()}
	if secure, ok := socket.(*tls.Conn); ok {
		peer.TLS = new(secure.ConnectionState())
	}
	if first[0] != statusStart {
		who, err := guard.Identify(ctx, peer, nil)
		return &Client{ReadWriter: peeked{in, stream}, Who: who, MaxMessage: maxMessage}, err
	}
	login, err := readLogin(in)
	if err != nil {
		return nil, refuse(stream, err)
	}
	who, err := guard.Identify(ctx, peer, login)
	if err != nil {
		return nil, refuse(stream, err)
	}
	_, err = stream.Write(appendMessage(nil, statusComplete, ""))
	return &Client{ReadWriter: newFrames(in, stream), Who: who, Claimed: login.User, MaxMessage: maxMessage}, err
}

func refuse(socket io.Writer, err error) error {
	status := statusBad
	if errors.Is(err, access.ErrBusy) {
		status = statusError
	}
	_, _ = socket.Write(appendMessage(nil, status, err.Error())) // the connection ends either way
	return err
}

type peeked struct {
	io.Reader
	io.Writer
}
