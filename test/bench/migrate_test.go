//go:build bench

package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/migrate"
	"github.com/skep-lake/skep/internal/migrate/migratetest"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/test/peers"
)

// inParallel works as an import does, on as many items at once.
func inParallel[T any](items []T, do func(T) error) error {
	var calls errgroup.Group
	calls.SetLimit(migrate.DefaultParallel)
	for _, item := range items {
		calls.Go(func() error { return do(item) })
	}
	return calls.Wait()
}

// fillSmallTables makes tables that each have statistics, a primary key and two grants. Every fifth has
// 10 partitions with statistics, and every tenth a foreign key.
func fillSmallTables(t *testing.T, client *metastore.Client, database string, count int) {
	ctx, names := t.Context(), make([]int, count)
	migratetest.Run(t, client, "CREATE DATABASE "+database)
	nameOf := func(n int) catalog.TableName { return catalog.TableName{Database: database, Table: fmt.Sprint("t", n)} }
	var columns []catalog.Column
	var statistics []catalog.ColumnStatistics
	for i := range tableColumns {
		columns = append(columns, catalog.Column{Name: fmt.Sprint("c", i), Type: "bigint"})
		if i < 5 {
			statistics = append(statistics, catalog.ColumnStatistics{Column: columns[i].Name, Type: "bigint",
				Data: catalog.StatisticsData{Long: &catalog.RangeStatistics[int64]{Low: new(int64(1)), High: new(int64(9)), Distinct: 5}}})
		}
	}
	root := t.TempDir()
	create := func(n int) error {
		name := nameOf(n)
		table := (&catalog.Table{Database: database, Name: name.Table, Type: catalog.ExternalTable, Parameters: map[string]string{catalog.ParamExternal: "TRUE"}}).Clone()
		table.Storage.Columns, table.Storage.Location = columns, "file:"+root+"/"+name.Table
		table.Storage.SerDe.Library = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
		var partitions []*catalog.Partition
		ofPartitions := map[string][]catalog.ColumnStatistics{}
		for i := 0; n%5 == 0 && i < 10; i++ {
			table.PartitionKeys = []catalog.Column{{Name: "p", Type: "int"}}
			partitions, ofPartitions[fmt.Sprint("p=", i)] = append(partitions, table.NewPartition([]string{fmt.Sprint(i)}, "")), statistics
		}
		err := client.CreateTable(ctx, table)
		if len(partitions) > 0 {
			err = errors.Join(err, client.AddPartitions(ctx, name, partitions, false), client.SetPartitionStatistics(ctx, name, ofPartitions))
		} else {
			err = errors.Join(err, client.SetTableStatistics(ctx, name, statistics))
		}
		var grants []catalog.Privilege
		for _, user := range []string{"ada", "bob"} {
			grants = append(grants, catalog.Privilege{
				Object: catalog.Object{Type: catalog.ObjectTable, Database: database, Table: name.Table}, Principal: user, PrincipalType: catalog.PrincipalUser,
				Grant: catalog.Grant{Privilege: "SELECT", Grantor: "admin", GrantorType: catalog.PrincipalUser},
			})
		}
		err = errors.Join(err, client.Grant(ctx, grants), client.AddConstraint(ctx, catalog.Constraint{
			Kind: catalog.PrimaryKey, Name: "pk_" + name.Table, Table: name, Columns: []catalog.ConstraintColumn{{Name: "c0", Position: 1}},
		}))
		if n%10 == 9 {
			err = errors.Join(err, client.AddConstraint(ctx, catalog.Constraint{
				Kind: catalog.ForeignKey, Name: "fk_" + name.Table, Table: name, Parent: nameOf(0),
				Columns: []catalog.ConstraintColumn{{Name: "c1", Position: 1, Parent: "c0"}},
			}))
		}
		return err
	}
	for n := range names {
		names[n] = n
	}
	if err := errors.Join(create(0), inParallel(names[1:], create)); err != nil {
		t.Fatal(err)
	}
}

// drain reads all that an import needs of a database once, and does nothing with it.
func drain(ctx context.Context, source *metastore.Client, database string) error {
	tables, err := source.TableNames(ctx, database)
	_, privilegesErr := source.Privileges(ctx, catalog.Principal{}, catalog.Object{})
	return errors.Join(err, privilegesErr, inParallel(tables, func(table string) error {
		name := catalog.TableName{Database: database, Table: table}
		entry, err := source.Table(ctx, name)
		if err != nil {
			return err
		}
		columns := slices.Collect(maps.Keys(catalog.ColumnTypes(entry.Storage.Columns)))
		_, constraintsErr := source.Constraints(ctx, name)
		_, err = source.TableStatistics(ctx, name, columns)
		if err = errors.Join(err, constraintsErr); err != nil || len(entry.PartitionKeys) == 0 {
			return err
		}
		names, err := source.PartitionNames(ctx, name)
		return errors.Join(err, inParallel(slices.Collect(slices.Chunk(names, partitionBatch)), func(batch []string) error {
			_, err := source.PartitionsByNames(ctx, name, batch)
			_, statisticsErr := source.PartitionStatistics(ctx, name, batch, columns)
			return errors.Join(err, statisticsErr)
		}))
	}))
}

// pin confines processes, and those that they start from now on, to some cores.
func pin(t *testing.T, cores string, pids ...int) {
	for _, pid := range pids {
		if out, err := exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", cores, strconv.Itoa(pid)).CombinedOutput(); err != nil {
			t.Fatalf("taskset: %v: %s", err, out)
		}
	}
}

// sessionsOf returns the processes that serve a database's clients.
func sessionsOf(t *testing.T, url string) []int {
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), `SELECT pid FROM pg_stat_activity
		WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`)
	pids, err := pgx.CollectRows(rows, pgx.RowTo[int])
	if err != nil {
		t.Fatal(err)
	}
	return pids
}

// TestBenchImport compares an import, verification included, with the time that Hive 2.3 takes to serve
// the same objects once to a client that discards them. The two take turns, each import goes to an empty
// skep, and each one's best round counts. First all share the machine. Then, as if on two machines, Hive
// with its PostgreSQL has one core, and the command, skep and its PostgreSQL another. With -short it is only a trial.
func TestBenchImport(t *testing.T) {
	partitions, tables, rounds := 50_000, 500, 4
	if testing.Short() {
		partitions, tables, rounds = 10_000, 100, 2
	}
	postgres := peers.StartPostgres(t)
	hiveDatabase := postgres.NewDatabase(t)
	hive := peers.StartHive(t, peers.Hive2, hiveDatabase)
	source, large := peers.Client(t, hive.URI), newSyncTable(t, "large")
	large.touch(0, 1)
	large.bySkep(hive.URI)
	large.grow(partitions, hive, hiveDatabase)

	// The small tables reach Hive by an export.
	own := peers.StartSkep(t, "--database-url", postgres.NewDatabase(t))
	fillSmallTables(t, peers.Client(t, own.URI), "small", tables)
	exported := peers.Measure(t, own.Command(t, "export", hive.URI, "--database", "small"))
	if own.Stop(); exported.Err != nil {
		t.Fatalf("export: %v\n%.3000s", exported.Err, exported.Stdout)
	}

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "cores\tcatalog\tHive serves it\tskep import\tratio\tmemory\t--check")
	compare := func(cores string, targets *peers.Postgres) {
		for _, database := range []string{"large", "small"} {
			var served, imported, checked []time.Duration
			var memory int64
			importInto := func(target *peers.Server, args ...string) time.Duration {
				result := peers.Measure(t, target.Command(t, append([]string{"import", hive.URI, "--database", database}, args...)...))
				if memory = max(memory, result.PeakMemory); result.Err != nil {
					t.Fatalf("import: %v\n%.3000s", result.Err, result.Stdout)
				}
				return result.Elapsed
			}
			for range rounds {
				target := peers.StartSkep(t, "--database-url", targets.NewDatabase(t))
				start := time.Now()
				large.check(drain(t.Context(), source, database))
				served = append(served, time.Since(start))
				imported, checked = append(imported, importInto(target)), append(checked, importInto(target, "--check"))
				target.Stop()
			}
			best := func(times []time.Duration) float64 { return slices.Min(times).Seconds() }
			label := map[string]string{"large": fmt.Sprint("1 table of ", partitions, " partitions"), "small": fmt.Sprint(tables, " small tables")}[database]
			fmt.Fprintf(out, "%s\t%s\t%.2f s\t%.2f s\t%.1fx\t%d MB\t%.2f s\n", cores, label, best(served), best(imported),
				best(imported)/best(served), memory>>20, best(checked))
		}
	}
	compare("shared", postgres)
	defer pin(t, fmt.Sprint("0-", runtime.NumCPU()-1), os.Getpid())
	pin(t, "0", append(sessionsOf(t, hiveDatabase), hive.PID())...)
	pin(t, "1", os.Getpid())
	compare("one each", peers.StartPostgres(t))
	out.Flush()
	fmt.Printf("skep export of the %d small tables into Hive: %.1f s\n", tables, exported.Elapsed.Seconds())
}
