//go:build soak

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skep-lake/skep/test/peers"
)

var pages = []string{
	"/", "/databases/default", "/databases/default/tables/partitioned/partitions", "/api/v1/events", "/api/v1/locks",
	"/api/v1/search?q=filler", "/api/v1/databases/lake/tables/rows/preview", "/api/v1/databases/lake/tables/rows/files", "/metrics", "/readyz",
}

// visit comes on new connections, and leaves without saying so: with rows unfetched, a request half sent,
// a reply unread, and after nonsense.
func visit(t *testing.T, server *peers.Server, r *rand.Rand) {
	briefly := func(address string, use func(net.Conn)) {
		socket := must(net.DialTimeout("tcp", address, patience))(t)
		defer socket.Close()
		check(t, socket.SetDeadline(time.Now().Add(patience)))
		use(socket)
	}
	expectStatus(t, server.URL+pages[r.IntN(len(pages))], http.StatusOK)
	briefly(server.HS2Addr, func(socket net.Conn) {
		must(must(openSession(t.Context(), socket))(t).execute(t.Context(), "SHOW PARTITIONS partitioned"))(t)
	})
	call := encodeCall("get_partitions", partitioned)
	briefly(server.ThriftAddr, func(socket net.Conn) { send(t, socket, call) })
	e := endpoints[r.IntN(len(endpoints))]
	briefly(e.address(server), func(socket net.Conn) {
		send(t, socket, [][]byte{e.halfRequest[:30], []byte("nonsense\r\n\r\n")}[r.IntN(2)])
	})
}

type usage struct{ heap, goroutines, descriptors int }

func (u usage) String() string {
	return fmt.Sprintf("heap %s, %d goroutines, %d descriptors", humanize.IBytes(uint64(u.heap)), u.goroutines, u.descriptors)
}

// usageOf takes the heap in use from the collector's next goal, which is twice that. The pool of connections
// to PostgreSQL has its own bound, and is left out.
func usageOf(t *testing.T, server *peers.Server) usage {
	pool := metric(t, server, `skep_postgres_connections{state="idle"}`) + metric(t, server, `skep_postgres_connections{state="in_use"}`)
	return usage{metric(t, server, "go_memstats_next_gc_bytes") / 2, metric(t, server, "go_goroutines"), metric(t, server, "process_open_fds") - pool}
}

func median(samples []usage) usage {
	of := func(part func(usage) int) int {
		return part(slices.SortedFunc(slices.Values(samples), func(a, b usage) int { return part(a) - part(b) })[len(samples)/2])
	}
	return usage{of(func(u usage) int { return u.heap }), of(func(u usage) int { return u.goroutines }), of(func(u usage) int { return u.descriptors })}
}

func TestNoLeaks(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	server := peers.StartSkep(t)
	writeRows(t, server, "lake.rows", 1000, "a")
	l, r := startLoad(t, []client{dial(t, server.URI)}), rand.New(rand.NewPCG(*seed, 0))
	const count = 50
	var samples []usage
	visits := 0
	for range count {
		ctx, cancel := context.WithTimeout(t.Context(), *leakTime/count)
		for ; pause(ctx, r); visits++ {
			visit(t, server, r)
		}
		cancel()
		samples = append(samples, usageOf(t, server))
	}
	l.awaitProgress()
	l.stop()
	// The first fifth warms up.
	early, late := median(samples[count/5:2*count/5]), median(samples[4*count/5:])
	t.Logf("%v with %d calls and %d further connections; second fifth: %v; last fifth: %v", *leakTime, len(l.ops), 4*visits, early, late)
	if late.heap > early.heap+8<<20 || late.goroutines > early.goroutines+10 || late.descriptors > early.descriptors+10 {
		t.Errorf("the server grows: %v", samples)
	}
	if _, after, found := strings.Cut(server.Log(), "level=ERROR"); found {
		t.Errorf("the server logged an error:%.1000s", after)
	}
}
