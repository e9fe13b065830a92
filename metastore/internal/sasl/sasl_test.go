package sasl

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skep-lake/skep/internal/access"
	"github.com/skep-lake/skep/internal/access/accesstest"
)

// onLoopback gives a pipe the address from which a token may come in the clear.
type onLoopback struct{ net.Conn }

func (onLoopback) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

func TestOnlyUsersMayStay(t *testing.T) {
	site := accesstest.New(t)
	token := site.Token("ada", access.Read)
	for name, c := range map[string]struct {
		greet func(net.Conn)
		stays bool
	}{
		"silent":  {greet: func(net.Conn) {}},
		"halfway": {greet: func(c net.Conn) { _, _ = c.Write(appendMessage(nil, statusStart, mechanism)) }},
		"bare":    {greet: func(c net.Conn) { _, _ = c.Write([]byte{0x80}) }},
		"user":    {greet: func(c net.Conn) { _, _ = SignIn(c, access.Login{User: "ada", Secret: token}) }, stays: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			guard, err := access.NewGuard(site.Users, slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			near, far := net.Pipe()
			defer near.Close()
			go c.greet(far)
			if client, err := Accept(t.Context(), onLoopback{near}, near, guard, "test", 1<<30); err == nil && (client.MaxMessage == 1<<30) != c.stays {
				t.Errorf("%s: messages of up to %d bytes", name, client.MaxMessage)
			}
			time.Sleep(strangerLifetime + time.Second)
			if open := near.SetDeadline(time.Time{}) == nil; open != c.stays {
				t.Errorf("%s: open is %t", name, open)
			}
		})
	}
}

func FuzzLoginAndFrames(f *testing.F) {
	f.Add(append(appendMessage(appendMessage(nil, statusStart, mechanism), statusOK, "\x00ada\x00secret"), 0, 0, 0, 0, 0, 0, 0, 1, 'x'))
	f.Add([]byte{statusStart, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, sent []byte) {
		in := bytes.NewReader(sent)
		login, err := readLogin(in)
		if err != nil {
			return
		}
		if !bytes.Contains(sent, []byte("\x00"+login.User+"\x00"+login.Secret)) {
			t.Errorf("%+v was not sent", login)
		}
		rest := in.Len()
		if data, _ := io.ReadAll(newFrames(in, nil)); len(data) > max(0, rest-4) {
			t.Errorf("%d bytes came of %d", len(data), rest)
		}
	})
}
