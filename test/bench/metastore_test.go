//go:build bench

package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/test/peers"
)

var onlyCalls = flag.String("calls", "", "measure only the metastore calls whose name contains this")

const (
	crowdSize   = 16
	crowdCall   = "get_table, 16 clients"
	afterChange = ", after a change"

	hundredTablesCall = "100 tables by name"
)

type catalogSize struct{ tables, partitions int }

// A schedule says how long each server gets. Servers take turns within each round.
type schedule struct {
	catalogSize
	rounds int
	// turn is one server's time for one call in one round.
	turn time.Duration
	// warmUp is how long get_table runs before the first round.
	warmUp time.Duration
}

var fullCatalog = catalogSize{tables: 500, partitions: 20_000}

// TestBenchMetastore compares skep with both versions of Hive's metastore. With -short it is only a trial.
func TestBenchMetastore(t *testing.T) {
	plan := schedule{catalogSize: fullCatalog, rounds: 6, turn: 400 * time.Millisecond, warmUp: 10 * time.Second}
	if testing.Short() {
		plan = schedule{catalogSize: catalogSize{tables: 100, partitions: 1200}, rounds: 1, turn: 50 * time.Millisecond}
	}
	postgres := peers.StartPostgres(t)
	plan.run(t, skepContender(t, postgres), hiveContender(t, postgres, peers.Hive2), hiveContender(t, postgres, peers.Hive4))
}

// TestBenchMetastoreAlone gives skep's side of TestBenchMetastore in a few seconds, for tuning.
func TestBenchMetastoreAlone(t *testing.T) {
	plan := schedule{catalogSize: fullCatalog, rounds: 3, turn: 80 * time.Millisecond}
	plan.run(t, skepContender(t, peers.StartPostgres(t)))
}

// A contender is a server under measurement.
type contender struct {
	*wire
	process  *peers.Process
	addr     string
	database string
	// root is the location of the tables' directories.
	root string
	// requestsOnly marks Hive 4, which has only the *_req forms of the calls that read tables.
	requestsOnly bool

	recorded map[string][]exchange
	serial   int
	// best holds each call's median in its best round, so that a JVM counts at its warmest.
	best map[string]time.Duration
}

func newContender(t *testing.T, process *peers.Process, addr, warehouse, database string) *contender {
	return &contender{
		wire: dialWire(t, addr), process: process, addr: addr, database: database, root: "file:" + warehouse + "/" + catalogDB + ".db",
		recorded: map[string][]exchange{}, best: map[string]time.Duration{},
	}
}

func skepContender(t *testing.T, postgres *peers.Postgres) *contender {
	database := postgres.NewDatabase(t)
	server := peers.StartSkep(t, "--database-url", database)
	return newContender(t, server.Process, server.ThriftAddr, server.Warehouse, database)
}

func hiveContender(t *testing.T, postgres *peers.Postgres, version peers.HiveVersion) *contender {
	database := postgres.NewDatabase(t)
	hive := peers.StartHive(t, version, database)
	c := newContender(t, hive.Process, hive.ThriftAddr, hive.Warehouse, database)
	c.requestsOnly = version == peers.Hive4
	return c
}

func (c *contender) events() *hms.Table {
	return externalTable(c.root, eventsTable, &hms.FieldSchema{Name: "day", Type: "string"}, &hms.FieldSchema{Name: "hour", Type: "int"})
}

func (c *contender) createDatabase(ctx context.Context) error {
	return c.CreateDatabase(ctx, &hms.Database{Name: catalogDB, LocationUri: c.root, Parameters: map[string]string{"team": "data"}})
}

// load fills the catalog, then makes each reading request once, checks its answer and records it.
func (c *contender) load(ctx context.Context, size catalogSize) error {
	if err := c.createDatabase(ctx); err != nil {
		return err
	}
	for i := range size.tables {
		if err := c.CreateTable(ctx, externalTable(c.root, tableName(i))); err != nil {
			return err
		}
	}
	if err := makeDirectories(newPartitions(c.events(), eventValues, 0, size.partitions, 0)); err != nil {
		return err
	}
	if err := c.loadPartitioned(ctx, c.events(), eventValues, size.partitions); err != nil {
		return err
	}
	if err := c.analyze(ctx); err != nil {
		return err
	}
	for _, call := range size.readCalls() {
		if err := c.record(ctx, call); err != nil {
			return err
		}
	}
	return nil
}

// analyze does at once what autovacuum would do some time after a load.
func (c *contender) analyze(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, c.database)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "VACUUM ANALYZE")
	return errors.Join(err, conn.Close(ctx))
}

func (c *contender) record(ctx context.Context, call readCall) error {
	for i := range call.variants {
		got, err := call.call(ctx, c, i)
		if err != nil {
			return fmt.Errorf("%s: %w", call.name, err)
		}
		if got != call.want {
			return fmt.Errorf("%s gave %d items, want %d", call.name, got, call.want)
		}
		c.recorded[call.name] = append(c.recorded[call.name], c.last)
	}
	return nil
}

func (c *contender) note(call string, samples []time.Duration) {
	slices.Sort(samples)
	if median := samples[len(samples)/2]; c.best[call] == 0 || median < c.best[call] {
		c.best[call] = median
	}
}

// replayFor replays exchanges in turn, at least once, until the time is up.
func (w *wire) replayFor(turn time.Duration, exchanges []exchange) (samples []time.Duration, err error) {
	for end := time.Now().Add(turn); err == nil && (samples == nil || time.Now().Before(end)); {
		var took time.Duration
		took, err = w.replay(exchanges[len(samples)%len(exchanges)])
		samples = append(samples, took)
	}
	return samples, err
}

func (c *contender) measureRead(call string, turn time.Duration) error {
	samples, err := c.replayFor(turn, c.recorded[call])
	c.note(call, samples)
	return err
}

// measureCrowd notes the wall time for each call that a crowd of clients gets answered.
func (c *contender) measureCrowd(crowd []*wire, turn time.Duration) error {
	var group errgroup.Group
	exchanges := c.recorded["get_table"]
	answered := make([][]time.Duration, len(crowd))
	start := time.Now()
	for i, client := range crowd {
		from := i * len(exchanges) / len(crowd)
		group.Go(func() (err error) {
			answered[i], err = client.replayFor(turn, slices.Concat(exchanges[from:], exchanges[:from]))
			return err
		})
	}
	err := group.Wait()
	elapsed := time.Since(start)
	c.note(crowdCall, []time.Duration{elapsed / time.Duration(len(slices.Concat(answered...)))})
	return err
}

func (c *contender) measureWrites(ctx context.Context, cycle []writeStep, turn time.Duration) error {
	samples := make([][]time.Duration, len(cycle))
	for end := time.Now().Add(turn); samples[0] == nil || time.Now().Before(end); c.serial++ {
		for i, step := range cycle {
			if err := step.call(ctx, c, c.serial); err != nil {
				return fmt.Errorf("%s: %w", step.name, err)
			}
			samples[i] = append(samples[i], c.elapsed())
		}
	}
	for i, step := range cycle {
		c.note(step.name, samples[i])
	}
	return nil
}

// measureFresh times a listing that follows a change to what it lists, when no cache can answer it.
func (c *contender) measureFresh(ctx context.Context, call string, change []writeStep, turn time.Duration) error {
	var samples []time.Duration
	for end := time.Now().Add(turn); samples == nil || time.Now().Before(end); c.serial++ {
		for _, step := range change {
			if err := step.call(ctx, c, c.serial); err != nil {
				return fmt.Errorf("%s: %w", step.name, err)
			}
		}
		took, err := c.replay(c.recorded[call][len(samples)%len(c.recorded[call])])
		if err != nil {
			return err
		}
		samples = append(samples, took)
	}
	c.note(call+afterChange, samples)
	return nil
}

// A heat measures some calls on one server.
type heat struct {
	calls   []string
	measure func(c *contender) error
	// again is how many more times it is run in a round.
	again int
}

// shortTurns divides the turn of a small read. Its time doubles or halves with the cores that the kernel
// gives client, server and PostgreSQL, which changes from turn to turn, for every server alike.
const shortTurns = 5

func (s schedule) heats(t *testing.T, contenders []*contender) []heat {
	var heats []heat
	for _, call := range s.readCalls() {
		turns := 1
		if call.want < partitionBatch && call.name != hundredTablesCall {
			turns = shortTurns
		}
		measure := func(c *contender) error { return c.measureRead(call.name, s.turn/time.Duration(turns)) }
		heats = append(heats, heat{[]string{call.name}, measure, turns - 1})
	}
	crowds := map[*contender][]*wire{}
	for _, c := range contenders {
		for range crowdSize {
			crowds[c] = append(crowds[c], dialWire(t, c.addr))
		}
	}
	heats = slices.Insert(heats, 1, heat{[]string{crowdCall}, func(c *contender) error { return c.measureCrowd(crowds[c], 2*s.turn) }, 0})
	writes := func(cycle []writeStep) heat {
		h := heat{measure: func(c *contender) error { return c.measureWrites(t.Context(), cycle, 2*s.turn) }}
		for _, step := range cycle {
			h.calls = append(h.calls, step.name)
		}
		return h
	}
	heats = append(heats, writes(tableCycle), writes(s.partitionCycle(partitionBatch)))
	fresh := func(call string, change []writeStep) heat {
		return heat{[]string{call + afterChange}, func(c *contender) error { return c.measureFresh(t.Context(), call, change, s.turn) }, 0}
	}
	for _, call := range s.readCalls() {
		if call.change != nil {
			heats = append(heats, fresh(call.name, call.change))
		}
	}
	return slices.DeleteFunc(heats, func(h heat) bool { return !strings.Contains(strings.Join(h.calls, "\n"), *onlyCalls) })
}

// run measures the contenders, of which skep is the first, and prints the table.
func (s schedule) run(t *testing.T, contenders ...*contender) {
	start := time.Now()
	var loading errgroup.Group
	for _, c := range contenders {
		loading.Go(func() error {
			err := c.load(t.Context(), s.catalogSize)
			if err == nil {
				_, err = c.replayFor(s.warmUp, c.recorded["get_table"])
			}
			if err != nil {
				return fmt.Errorf("%s: %w", c.process.Name(), err)
			}
			t.Logf("%s loaded and warm after %.1f s", c.process.Name(), time.Since(start).Seconds())
			return nil
		})
	}
	if err := loading.Wait(); err != nil {
		t.Fatal(err)
	}
	heats := s.heats(t, contenders)
	for round := range s.rounds {
		for _, h := range heats {
			for _, c := range slices.Repeat(contenders, 1+h.again) {
				if err := h.measure(c); err != nil {
					t.Fatalf("%s, %s: %v", c.process.Name(), h.calls[0], err)
				}
			}
		}
		t.Logf("round %d ended after %.1f s", round+1, time.Since(start).Seconds())
	}
	printCalls(t, heats, contenders)
	printFloor(t, contenders[0], s.rounds*shortTurns, s.turn/shortTurns)
}
