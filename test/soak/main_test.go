//go:build soak

// Package soak runs real servers through faults, crowds and long load. See docs/reliability.md.
package soak

import (
	"context"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	cli "github.com/beltran/gohive/hiveserver"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/pgserver"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/test/peers"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the load and of the order of faults")
	rounds   = flag.Int("rounds", 10, "how often each fault strikes; once with -short")
	leakTime = flag.Duration("leak", 10*time.Minute, "how long TestNoLeaks runs")
)

// patience bounds every wait for something that should happen.
const patience = 45 * time.Second

func TestMain(m *testing.M) { peers.Main(m, peers.ForTests) }

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("not part of the short run")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must turns a function's error into the test's failure: must(f())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// eventually tries until it succeeds, and returns how long that took.
func eventually(t *testing.T, what string, try func(context.Context) error) time.Duration {
	t.Helper()
	start := time.Now()
	for {
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		err := try(ctx)
		if cancel(); err == nil {
			return time.Since(start)
		}
		if time.Since(start) > patience {
			t.Fatalf("waited %v for %s: %v", patience, what, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// postgres has durable commits, and can be stopped and started again at the same socket.
type postgres struct {
	*pgserver.Server
	dir string
}

func startPostgres(t *testing.T, dir string) *postgres {
	p := &postgres{dir: dir}
	p.start(t)
	t.Cleanup(func() {
		if p.Server != nil {
			p.Close()
		}
	})
	return p
}

func (p *postgres) start(t *testing.T) {
	p.Server = must(pgserver.Start(t.Context(), pgserver.Config{Dir: p.dir}))(t)
}

func (p *postgres) url() string { return p.URL("postgres") }

// crash is PostgreSQL's immediate shutdown, after which it has only its log to recover from.
func (p *postgres) crash(t *testing.T) {
	pid, _, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(p.dir, "data", "postmaster.pid")))(t)), "\n")
	check(t, syscall.Kill(must(strconv.Atoi(pid))(t), syscall.SIGQUIT))
	select {
	case <-p.Done():
	case <-time.After(patience):
		t.Fatal("PostgreSQL did not stop")
	}
	check(t, p.Close())
}

func dial(t *testing.T, address string) *metastore.Client {
	t.Helper()
	client := must(metastore.Dial(t.Context(), address))(t)
	t.Cleanup(func() { client.Close() })
	return client
}

// connect opens a socket that ends with the test, and on which nothing waits for ever.
func connect(t *testing.T, address string) net.Conn {
	t.Helper()
	socket := must(net.DialTimeout("tcp", address, patience))(t)
	t.Cleanup(func() { socket.Close() })
	check(t, socket.SetDeadline(time.Now().Add(4*patience)))
	return socket
}

func encodeCall[A any](method string, args A) []byte {
	return wire.Append(wire.AppendMessageHeader(nil, method, thrift.CALL, 1), &args)
}

// jdbc is a session of the HiveServer2 endpoint.
type jdbc struct {
	*cli.TCLIServiceClient
	out     thrift.TProtocol
	session *cli.TSessionHandle
}

func openSession(ctx context.Context, socket net.Conn) (*jdbc, error) {
	transport := thrift.NewTBufferedTransport(thrift.NewStreamTransportRW(socket), 512)
	protocol := thrift.NewTBinaryProtocolConf(transport, nil)
	client := cli.NewTCLIServiceClient(thrift.NewTStandardClient(protocol, protocol))
	reply, err := client.OpenSession(ctx, cli.NewTOpenSessionReq())
	if err != nil {
		return nil, err
	}
	return &jdbc{client, protocol, reply.SessionHandle}, nil
}

func (j *jdbc) execute(ctx context.Context, statement string) (*cli.TOperationHandle, error) {
	reply, err := j.ExecuteStatement(ctx, &cli.TExecuteStatementReq{SessionHandle: j.session, Statement: statement})
	if err != nil {
		return nil, err
	}
	if reply.Status.ErrorMessage != nil {
		return nil, catalog.Errorf(catalog.ErrMeta, "%s", *reply.Status.ErrorMessage)
	}
	return reply.OperationHandle, nil
}

var browser = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// statusOf is 0 if there is no whole answer.
func statusOf(url string) int {
	response, err := browser.Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0
	}
	return response.StatusCode
}

func expectStatus(t *testing.T, url string, want int) {
	t.Helper()
	if status := statusOf(url); status != want {
		t.Errorf("%s answers %d, want %d", url, status, want)
	}
}

func metric(t *testing.T, server *peers.Server, series string) int {
	t.Helper()
	lines := server.Metrics(t, series+" ")
	if len(lines) != 1 {
		t.Fatalf("/metrics has %q for %s", lines, series)
	}
	return int(must(strconv.ParseFloat(strings.TrimPrefix(lines[0], series+" "), 64))(t))
}

func newTable(database, name string, parameters map[string]string) *catalog.Table {
	return &catalog.Table{
		Database: database, Name: name, Parameters: parameters,
		Storage: &catalog.StorageDescriptor{Columns: []catalog.Column{{Name: "id", Type: "int"}}},
	}
}
