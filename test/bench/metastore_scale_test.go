//go:build bench

package bench

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/test/peers"
)

const regions = 24

func regionValues(n int) []string {
	return []string{fmt.Sprintf("r%02d", n%regions), dayName(n / regions)}
}

// selectiveFilters each pick 24 partitions, from a given day on.
var selectiveFilters = []struct {
	name   string
	filter func(day int) string
}{
	{"first key and a range of the second", func(day int) string {
		return fmt.Sprintf(`region = "r07" and day >= %q and day < %q`, dayName(day), dayName(day+regions))
	}},
	{"second key alone", func(day int) string { return fmt.Sprintf("day = %q", dayName(day)) }},
}

// TestBenchMetastoreScale checks skep on a table of a million partitions (with -short, a tenth of that).
func TestBenchMetastoreScale(t *testing.T) {
	ctx := t.Context()
	sizes := []int{fullCatalog.partitions, 1_000_000}
	if testing.Short() {
		sizes[1] /= 10
	}
	c := skepContender(t, peers.StartPostgres(t))
	if err := c.createDatabase(ctx); err != nil {
		t.Fatal(err)
	}
	// A million directories would fill gigabytes, so these tables lie in storage that the server leaves alone.
	nameNode := httptest.NewServer(nil)
	defer nameNode.Close()
	elsewhere := "hdfs://" + nameNode.Listener.Addr().String() + "/warehouse"
	keys := []*hms.FieldSchema{{Name: "region", Type: "string"}, {Name: "day", Type: "string"}}
	start := time.Now()
	for i, size := range sizes {
		if err := c.loadPartitioned(ctx, externalTable(elsewhere, tableName(i), keys...), regionValues, size); err != nil {
			t.Fatal(err)
		}
	}
	fmt.Printf("loaded in %.1f s\n", time.Since(start).Seconds())
	if err := c.analyze(ctx); err != nil {
		t.Fatal(err)
	}
	compareFilters(t, c, sizes)
	listWhileServing(t, c, tableName(1), sizes[1])
}

func compareFilters(t *testing.T, c *contender, sizes []int) {
	const variants, rounds, turn = 50, 5, 100 * time.Millisecond
	for _, selective := range selectiveFilters {
		names := make([]string, len(sizes))
		for table, size := range sizes {
			names[table] = fmt.Sprint(selective.name, size)
			err := c.record(t.Context(), readCall{names[table], variants, regions, nil, func(ctx context.Context, c *contender, i int) (int, error) {
				day := i * (size/regions - regions) / variants
				return count(c.GetPartitionsByFilter(ctx, catalogDB, tableName(table), selective.filter(day), -1))
			}})
			if err != nil {
				t.Fatal(err)
			}
		}
		for _, name := range slices.Repeat(names, rounds) {
			if err := c.measureRead(name, turn); err != nil {
				t.Fatal(err)
			}
		}
		small, large := c.best[names[0]], c.best[names[1]]
		fmt.Printf("filter on the %s: %v at %d partitions, %v at %d (%.2fx)\n",
			selective.name, small, sizes[0], large, sizes[1], float64(large)/float64(small))
	}
}

// listWhileServing fetches every partition while a second client keeps asking for a table.
func listWhileServing(t *testing.T, c *contender, table string, want int) {
	if err := c.record(t.Context(), readCall{"get_table", 1, 1, nil, getTable}); err != nil {
		t.Fatal(err)
	}
	other := dialWire(t, c.addr)
	listing, listed := context.WithCancel(t.Context())
	var waits []time.Duration
	var group errgroup.Group
	group.Go(func() error {
		for listing.Err() == nil || waits == nil {
			took, err := other.replay(c.recorded["get_table"][0])
			if err != nil {
				return err
			}
			waits = append(waits, took)
			time.Sleep(time.Millisecond)
		}
		return nil
	})
	got, err := c.countAllPartitions(t.Context(), catalogDB, table)
	elapsed := c.elapsed()
	listed()
	if otherErr := group.Wait(); err != nil || otherErr != nil || got != want {
		t.Fatalf("listed %d of %d partitions: %v; the other client: %v", got, want, err, otherErr)
	}
	slices.Sort(waits)
	fmt.Printf("all %d partitions: %d MB in %.1f s, decoding included; the server's peak memory: %d MB\n",
		got, c.last.replySize/1e6, elapsed.Seconds(), peers.PeakMemory(c.process.PID())/1e6)
	fmt.Printf("meanwhile %d calls of get_table: median %v, slowest %v\n", len(waits), waits[len(waits)/2], waits[len(waits)-1])
}
