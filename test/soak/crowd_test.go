//go:build soak

package soak

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	cli "github.com/beltran/gohive/hiveserver"
	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/test/peers"
)

const (
	idleCrowd = 5000
	// Together these would take 2 GiB and more, if the server kept all that it has for them.
	stalledCrowd, largeSize = 256, 8 << 20
	// maxMemory allows for Go's collector, which lets the heap grow to twice what is in use.
	maxMemory = 1800 << 20
)

var wide = newTable("default", "wide", entries{"text": strings.Repeat("x", largeSize)})

// An endpoint is how to crowd one port.
type endpoint struct {
	name    string
	address func(*peers.Server) string
	// call makes a small call and reads its reply.
	call func(*testing.T, net.Conn)
	// halfRequest is the start of the largest that the port takes in earnest.
	halfRequest []byte
	// askForMuch sends a call whose reply the socket cannot hold.
	askForMuch func(*testing.T, net.Conn)
}

func halfCall(method string) []byte {
	return encodeCall(method, struct{ Text string }{strings.Repeat("x", 2*largeSize)})[:largeSize]
}

func send(t *testing.T, socket net.Conn, request []byte) { must(socket.Write(request))(t) }

var endpoints = []endpoint{
	{
		name: "Thrift", address: func(s *peers.Server) string { return s.ThriftAddr }, halfRequest: halfCall("get_database"),
		call: func(t *testing.T, socket net.Conn) {
			send(t, socket, encodeCall("get_database", struct{ Name string }{"default"}))
			must(wire.NewReader(socket, 1<<20).Next())(t)
		},
		askForMuch: func(t *testing.T, socket net.Conn) {
			send(t, socket, encodeCall("get_partitions", partitioned))
		},
	},
	{
		name: "HiveServer2", address: func(s *peers.Server) string { return s.HS2Addr }, halfRequest: halfCall("ExecuteStatement"),
		call: func(t *testing.T, socket net.Conn) { must(openSession(t.Context(), socket))(t) },
		askForMuch: func(t *testing.T, socket net.Conn) {
			ctx := t.Context()
			session := must(openSession(ctx, socket))(t)
			rows := must(session.execute(ctx, "SHOW TBLPROPERTIES wide"))(t)
			fetch := cli.TCLIServiceFetchResultsArgs{Req: &cli.TFetchResultsReq{OperationHandle: rows, MaxRows: 100}}
			check(t, session.out.WriteMessageBegin(ctx, "FetchResults", 1, 1))
			check(t, fetch.Write(ctx, session.out))
			check(t, session.out.Flush(ctx))
		},
	},
	{
		name: "HTTP", address: func(s *peers.Server) string { return strings.TrimPrefix(s.URL, "http://") },
		halfRequest: []byte("GET / HTTP/1.1\r\nHost: localhost\r\nCookie: " + strings.Repeat("x", 32<<10)),
		call: func(t *testing.T, socket net.Conn) {
			send(t, socket, []byte("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
			response, err := http.ReadResponse(bufio.NewReader(socket), nil)
			check(t, err)
			check(t, response.Body.Close())
		},
		askForMuch: func(t *testing.T, socket net.Conn) {
			send(t, socket, []byte("GET /api/v1/databases/default/tables/wide HTTP/1.1\r\nHost: localhost\r\n\r\n"))
		},
	},
}

func fillWithLargeObjects(t *testing.T, c client) {
	table := newTable(partitioned.Database, partitioned.Table, nil)
	table.PartitionKeys = []catalog.Column{{Name: "k", Type: "string"}}
	var all []*catalog.Partition
	for i := range 100 {
		all = append(all, &catalog.Partition{Values: []string{strconv.Itoa(i)}, Storage: table.Storage, Parameters: entries{"text": strings.Repeat("x", largeSize/80)}})
	}
	check(t, c.CreateTable(t.Context(), wide))
	check(t, c.CreateTable(t.Context(), table))
	check(t, c.AddPartitions(t.Context(), partitioned, all, false))
}

// serveOthers uses each port as a newcomer would, with a large request and a large reply too. It returns the
// time of the slowest small call.
func serveOthers(t *testing.T, server *peers.Server, url string) (slowest time.Duration) {
	for _, e := range endpoints {
		start := time.Now()
		e.call(t, connect(t, e.address(server)))
		slowest = max(slowest, time.Since(start))
	}
	c := dial(t, server.URI)
	if took := eventually(t, "a large request", func(ctx context.Context) error {
		return c.AlterTable(ctx, wide.TableName(), wide, catalog.AlterOptions{})
	}); took > 10*time.Second {
		t.Errorf("a large request took %v", took)
	}
	must(c.Partitions(t.Context(), partitioned))(t)

	conn := must(pgx.Connect(t.Context(), url))(t)
	defer conn.Close(t.Context())
	if took := eventually(t, "PostgreSQL to be left alone", func(ctx context.Context) error {
		var working int
		check(t, conn.QueryRow(ctx, `SELECT count(*) FROM pg_stat_activity WHERE application_name = 'skep' AND state <> 'idle'`).Scan(&working))
		if used := metric(t, server, `skep_postgres_connections{state="in_use"}`); used > 1 || working > 0 { // the scrape itself may use one
			return fmt.Errorf("%d connections are in use, and %d at work", used, working)
		}
		return nil
	}); took > 8*time.Second {
		t.Errorf("connections to PostgreSQL were in use for %v", took)
	}
	return slowest
}

func TestCrowds(t *testing.T) {
	skipIfShort(t)
	url := startPostgres(t, t.TempDir()).url()
	flags := []string{"--database-url", url, "--warehouse", t.TempDir()}
	setUp := peers.StartSkep(t, flags...)
	fillWithLargeObjects(t, dial(t, setUp.URI))
	setUp.Stop()
	for _, e := range endpoints {
		for _, crowd := range []struct {
			name      string
			size      int
			maxMemory int64
			join      func(*testing.T, net.Conn)
		}{
			{"idle", idleCrowd, 300 << 20, e.call},
			{"stalled in a request", stalledCrowd, maxMemory, func(_ *testing.T, socket net.Conn) {
				_, _ = socket.Write(e.halfRequest) // the server may cut it off
			}},
			{"stalled in a reply", stalledCrowd, maxMemory, func(t *testing.T, socket net.Conn) {
				check(t, socket.(*net.TCPConn).SetReadBuffer(4<<10))
				e.askForMuch(t, socket)
				must(io.ReadFull(socket, make([]byte, 100)))(t)
			}},
		} {
			t.Run(e.name+" "+crowd.name, func(t *testing.T) {
				server := peers.StartSkep(t, flags...)
				for range crowd.size {
					crowd.join(t, connect(t, e.address(server)))
				}
				peak := peers.PeakMemory(server.PID())
				slowest := serveOthers(t, server, url)
				t.Logf("%d clients: peak memory %s; a newcomer's first call takes %v", crowd.size, humanize.IBytes(uint64(peak)), slowest.Round(100*time.Microsecond))
				if peak > crowd.maxMemory || slowest > 5*time.Second {
					t.Error("that is too much")
				}
			})
		}
	}
}
