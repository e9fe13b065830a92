package server_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/access"
	"github.com/skep-lake/skep/internal/access/accesstest"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/metastore/internal/sasl"
	"github.com/skep-lake/skep/metastore/metastoretest"
	"github.com/skep-lake/skep/metastore/server"
)

type auditLog struct {
	sync.Mutex
	strings.Builder
}

func (l *auditLog) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.Builder.Write(p)
}

func (l *auditLog) take() string {
	l.Lock()
	defer l.Unlock()
	defer l.Reset()
	return l.String()
}

// startGuarded has a user named after each right. It returns a way to send calls as one of them, or as "".
func startGuarded(t *testing.T) (m *metastoretest.Metastore, log *auditLog, as func(user string) func(method string, args []byte) string) {
	m, log = metastoretest.Start(t), &auditLog{}
	site, tokens := accesstest.New(t), map[string]string{}
	for _, right := range []access.Right{access.Read, access.Write, access.Admin} {
		tokens[right.String()] = site.Token(right.String(), right)
	}
	endpoint := server.New(m.Service, server.Options{Logger: m.Config.Logger, Guard: got(access.NewGuard(site.Users, slog.New(slog.NewTextHandler(log, nil))))})
	listener := got(net.Listen("tcp", "127.0.0.1:0"))
	go endpoint.Serve(listener) //nolint:errcheck // the client notices
	t.Cleanup(func() { _ = endpoint.Shutdown(context.Background()) })
	return m, log, func(user string) func(string, []byte) string {
		return func(method string, args []byte) string {
			socket := got(net.Dial("tcp", listener.Addr().String()))
			defer socket.Close()
			if user != "" {
				socket = got(sasl.SignIn(socket, access.Login{Secret: tokens[user]}))
			}
			// The claim to be the admin must change nothing.
			claim := wire.Append(wire.AppendMessageHeader(nil, "set_ugi", thrift.CALL, 1), &argument[string]{"admin"})
			got(socket.Write(append(wire.AppendMessageHeader(claim, method, thrift.CALL, 2), args...)))
			replies := wire.NewReader(socket, 1<<20)
			got(replies.Next())
			return got(replies.Next()).Body
		}
	}
}

// The methods are those of Hive's IDL, and their verbs say what they need, so nothing here comes from rights.go.
func TestRightsOnEveryMethod(t *testing.T) {
	t.Parallel()
	_, log, as := startGuarded(t)
	reads := regexp.MustCompile(`^(get|list_|show_locks|partition_name_|translate_|set_ugi|setMetaConf|setOption|aliveSince|flushCache)`)
	administers := regexp.MustCompile(`role|privileges|_catalog`)
	served := 0
	for method := range hms.NewThriftHiveMetastoreProcessor(nil).ProcessorMap() {
		if oneWay := method == "shutdown" || method == "reinitialize"; oneWay || strings.Contains(as("")(method, []byte{thrift.STOP}), "Invalid method name") {
			continue
		}
		served++
		needs := access.Write
		if reads.MatchString(method) && !regexp.MustCompile(`txn|write_id|compaction`).MatchString(method) {
			needs = access.Read
		} else if administers.MatchString(method) {
			needs = access.Admin
		}
		for has, user := range []string{"", "read-only", "read-write", "admin"} {
			log.take()
			denied := strings.Contains(as(user)(method, []byte{thrift.STOP}), catalog.DeniedText)
			audited := regexp.MustCompile(`user=` + cmp.Or(user, `""`) + ` .* action=` + method + ` .* outcome=denied`).MatchString(log.take())
			if want := access.Right(has) < needs; denied != want || audited != want {
				t.Errorf("%s by %q: denied is %t, and audited as such %t", method, user, denied, audited)
			}
		}
	}
	if served < 150 {
		t.Errorf("only %d methods were tried", served)
	}
}

func TestTheAuditCannotBeShownAnotherName(t *testing.T) {
	t.Parallel()
	m, log, as := startGuarded(t)
	if err := m.Client.CreateDatabase(t.Context(), &catalog.Database{Name: "precious"}); err != nil {
		t.Fatal(err)
	}
	twice := append(wire.AppendField(wire.AppendField(nil, 1, new("scratch")), 1, new("precious")), thrift.STOP)
	if reply := as("read-write")("drop_database", twice); !strings.Contains(reply, "stands twice") {
		t.Errorf("got %q, and the audit has %s", reply, log.take())
	}
	got(m.Client.Database(t.Context(), "precious"))
}

// BenchmarkAccess shows what users and TLS add to fetching a table, client included.
func BenchmarkAccess(b *testing.B) {
	m, site, log := metastoretest.Start(b), accesstest.New(b), slog.New(slog.DiscardHandler)
	b.Setenv(access.PasswordVariable, site.Token("analyst", access.Read))
	guard, guardErr := access.NewGuard(site.Users, log)
	config, tlsErr := access.ServerTLS(site.Cert, site.Cert, "", log)
	table := &catalog.Table{Database: "default", Name: "t", Storage: &catalog.StorageDescriptor{Columns: []catalog.Column{{Name: "id", Type: "int"}}}}
	if err := errors.Join(guardErr, tlsErr, m.Client.CreateTable(b.Context(), table)); err != nil {
		b.Fatal(err)
	}
	for _, c := range []struct {
		name, scheme, parameters string
		guard                    *access.Guard
	}{
		{"open", "thrift://", "", nil},
		{"token", "thrift://", "?user=analyst", guard},
		{"token and TLS", "thrift+tls://", "?user=analyst&ca=" + site.CA, guard},
	} {
		b.Run(c.name, func(b *testing.B) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				b.Fatal(err)
			}
			if c.scheme == "thrift+tls://" {
				listener = tls.NewListener(listener, config)
			}
			endpoint := server.New(m.Service, server.Options{Logger: log, Guard: c.guard})
			go endpoint.Serve(listener)          //nolint:errcheck // the client notices
			defer endpoint.Shutdown(b.Context()) //nolint:errcheck // it fails only if the context ends
			client, err := metastore.Dial(b.Context(), c.scheme+listener.Addr().String()+c.parameters)
			if err != nil {
				b.Fatal(err)
			}
			defer client.Close()
			for b.Loop() {
				if _, err := client.Table(b.Context(), table.TableName()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
