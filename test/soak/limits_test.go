//go:build soak

package soak

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/test/peers"
)

func TestLimits(t *testing.T) {
	skipIfShort(t)
	ctx, server := t.Context(), peers.StartSkep(t)
	c := dial(t, server.URI)
	fill(t, c)
	filtered := func(filter string) func() error {
		return func() error {
			_, err := c.PartitionsByFilter(ctx, partitioned, filter)
			return err
		}
	}
	executed := func(statement string) func() error {
		return func() error {
			_, err := must(openSession(ctx, connect(t, server.HS2Addr)))(t).execute(ctx, statement)
			return err
		}
	}
	deepType := strings.Repeat("array<", 1_000_000) + "int" + strings.Repeat(">", 1_000_000)
	for _, limit := range []struct {
		name, want string
		try        func() error
	}{
		{"a request of 150 MiB", "the limit is 100 MiB", func() error {
			return c.CreateTable(ctx, newTable("default", "t", entries{"k": strings.Repeat("x", 150<<20)}))
		}},
		{"a list of 3 million", "the limit is 2000000", func() error {
			return c.DropPartitions(ctx, partitioned, make([]string, 3_000_000), catalog.DropOptions{})
		}},
		{"structs nested a million deep", "nested more than 64 deep", func() error {
			table := newTable("default", "t", nil)
			table.Extra.Unknown = strings.Repeat("\x0c\x00\x63", 1_000_000) + strings.Repeat("\x00", 1_000_000)
			return c.CreateTable(ctx, table)
		}},
		{"a filter of a million comparisons", "500000", filtered(strings.Repeat(`k = "a" or `, 1_000_000) + `k = "a"`)},
		{"a filter nested a million deep", "nested", filtered(strings.Repeat("(", 1_000_000) + `k = "a"` + strings.Repeat(")", 1_000_000))},
		{"a statement of 16.5 MiB", "16 MiB", executed("SHOW TABLES" + strings.Repeat(" ", 33<<19))},
		{"a statement of 50 MiB", "the limit is 17 MiB", executed("SHOW TABLES" + strings.Repeat(" ", 50<<20))},
		{"a type nested a million deep", "100", executed("CREATE TABLE t (c " + deepType + ")")},
		{"HTTP headers of 100 KiB", fmt.Sprint(http.StatusRequestHeaderFieldsTooLarge), func() error {
			return fmt.Errorf("status %d", statusOf(server.URL+"/search?q="+strings.Repeat("x", 100<<10)))
		}},
	} {
		start := time.Now()
		text := fmt.Sprint(limit.try())
		t.Logf("%s: refused in %v: %.200s", limit.name, time.Since(start).Round(time.Millisecond), text)
		if !strings.Contains(text, limit.want) || len(text) > 1000 || time.Since(start) > 10*time.Second {
			t.Errorf("want %q, shortly and soon", limit.want)
		}
	}
	check(t, filtered(strings.Repeat(`k = "a" or `, 10_000)+`k = "a"`)())
	peak := peers.PeakMemory(server.PID())
	if t.Logf("peak memory %s", humanize.IBytes(uint64(peak))); peak > 500<<20 {
		t.Error("that is too much")
	}
}

func TestManyLargeRequestsAtOnce(t *testing.T) {
	skipIfShort(t)
	const clients, size = 40, 90 << 20
	server := peers.StartSkep(t)
	request := encodeCall("get_database", struct {
		Name    string
		Padding string `thrift:"60"`
	}{"default", strings.Repeat("x", size)})
	replies := make([]string, clients)
	start := time.Now()
	var sending sync.WaitGroup
	for i := range replies {
		socket := connect(t, server.ThriftAddr)
		sending.Go(func() {
			_, _ = socket.Write(request) // a refusal may come first
			reply, err := wire.NewReader(socket, 1<<20).Next()
			replies[i] = fmt.Sprint(reply.Body, err)
		})
	}
	must(dial(t, server.URI).Database(t.Context(), "default"))(t)
	sending.Wait()
	all := strings.Join(replies, "\n")
	served, peak := strings.Count(all, "Default Hive database"), peers.PeakMemory(server.PID())
	t.Logf("of %d requests of %s at once, %d were served, in %v; peak memory %s",
		clients, humanize.IBytes(size), served, time.Since(start).Round(100*time.Millisecond), humanize.IBytes(uint64(peak)))
	// On a busy machine some wait too long, or seem to have stalled.
	if served < clients/2 || peak > maxMemory {
		t.Errorf("want more served, in less memory:\n%.4000q", all)
	}
}
