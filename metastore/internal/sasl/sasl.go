// Package sasl is Thrift's SASL transport with the mechanism PLAIN.
//
// A connection opens with messages of a status byte, a 4-byte length and a payload:
//
//	client  start "PLAIN"
//	client  ok or complete "\0user\0password"
//	server  complete "", or bad or error with a reason
//
// After that, both sides put a 4-byte length before each run of bytes.
package sasl

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/access"
)

const (
	statusStart byte = iota + 1
	statusOK
	statusBad
	statusError
	statusComplete

	mechanism  = "PLAIN"
	maxPayload = 16 << 10
)

var errNotSASL = errors.New("the other side does not speak SASL")

// SignIn is the client's side. A refusal is a catalog.ErrDenied.
func SignIn(socket net.Conn, login access.Login) (net.Conn, error) {
	hello := appendMessage(nil, statusStart, mechanism)
	if _, err := socket.Write(appendMessage(hello, statusComplete, "\x00"+login.User+"\x00"+login.Secret)); err != nil {
		return nil, err
	}
	in := bufio.NewReader(socket)
	switch status, reason, err := readMessage(in); {
	case errors.Is(err, errNotSASL):
		return nil, errors.New("it takes no password; leave the user out of the URI")
	case err != nil:
		return nil, err
	case status == statusComplete:
		return framedConn{socket, newFrames(in, socket)}, nil
	case status == statusBad:
		return nil, catalog.Errorf(catalog.ErrDenied, "%s", reason)
	default:
		return nil, errors.New(reason)
	}
}

type framedConn struct {
	net.Conn
	frames *frames
}

func (c framedConn) Read(p []byte) (int, error)  { return c.frames.Read(p) }
func (c framedConn) Write(p []byte) (int, error) { return c.frames.Write(p) }

func readLogin(in io.Reader) (*access.Login, error) {
	_, asked, err := readMessage(in)
	if err != nil {
		return nil, err
	}
	if asked != mechanism {
		return nil, fmt.Errorf("the SASL mechanism %.20q is not supported; use PLAIN", asked)
	}
	status, credentials, err := readMessage(in)
	if err != nil {
		return nil, err
	}
	parts := strings.Split(credentials, "\x00")
	if status != statusOK && status != statusComplete || len(parts) != 3 {
		return nil, errors.New("malformed SASL PLAIN credentials")
	}
	// The first part asks to act for somebody else, which nobody can.
	return &access.Login{User: parts[1], Secret: parts[2]}, nil
}

func readMessage(in io.Reader) (status byte, payload string, err error) {
	var header [5]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return 0, "", err
	}
	if header[0] < statusStart || header[0] > statusComplete {
		return 0, "", errNotSASL
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > maxPayload {
		return 0, "", fmt.Errorf("a SASL message of %d bytes is over the limit of %d", size, maxPayload)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(in, data)
	return header[0], string(data), err
}

func appendMessage(b []byte, status byte, payload string) []byte {
	return append(binary.BigEndian.AppendUint32(append(b, status), uint32(len(payload))), payload...)
}

// frames takes the lengths out of what it reads, and sends each write as one frame.
type frames struct {
	frame io.LimitedReader
	out   io.Writer
}

func newFrames(in io.Reader, out io.Writer) *frames { return &frames{io.LimitedReader{R: in}, out} }

// Read holds no frame in memory, so only the messages in them need a limit.
func (f *frames) Read(p []byte) (int, error) {
	for f.frame.N == 0 {
		var size uint32
		if err := binary.Read(f.frame.R, binary.BigEndian, &size); err != nil {
			return 0, err
		}
		f.frame.N = int64(size)
	}
	return f.frame.Read(p)
}

func (f *frames) Write(p []byte) (int, error) {
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(p)), uint32(len(p)))
	if _, err := f.out.Write(append(frame, p...)); err != nil {
		return 0, err
	}
	return len(p), nil
}
