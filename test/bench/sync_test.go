//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/huditest"
	"github.com/skep-lake/skep/metastore"
	hivesync "github.com/skep-lake/skep/sync"
	"github.com/skep-lake/skep/test/peers"
)

// A syncTable is a Hudi table of 30 columns whose partitions are numbered.
type syncTable struct {
	*huditest.Table
	t          *testing.T
	name       catalog.TableName
	partitions int
}

func syncColumns() string {
	columns := []string{"id BIGINT, p STRING"}
	for i := range tableColumns - 2 {
		columns = append(columns, fmt.Sprintf("column_%02d %s", i, []string{"BIGINT", "STRING", "DOUBLE"}[i%3]))
	}
	return strings.Join(columns, ", ")
}

func newSyncTable(t *testing.T, database string) *syncTable {
	table := huditest.Create(t, filepath.Join(t.TempDir(), "t"), syncColumns(), "p", hudi.PropHiveStyle+"=true")
	return &syncTable{Table: table, t: t, name: catalog.TableName{Database: database, Table: "t"}}
}

// touch commits to the newest existing partitions and to new ones.
func (s *syncTable) touch(existing, added int) string {
	var paths []string
	for n := s.partitions - existing; n < s.partitions+added; n++ {
		paths = append(paths, fmt.Sprintf("p=%07d", n))
	}
	s.partitions += added
	return s.Commit(paths...)
}

func (s *syncTable) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// bySkep times all that Hudi's tool does too: connecting, reading the timeline, and the sync.
func (s *syncTable) bySkep(uri string) time.Duration {
	start := time.Now()
	syncer, err := hivesync.New(hivesync.Options{Metastore: uri, Database: s.name.Database}, nil)
	s.check(err)
	defer syncer.Close()
	_, err = syncer.Sync(s.t.Context(), s.Open())
	s.check(err)
	return time.Since(start)
}

func (s *syncTable) byHudi(spark *peers.SparkSession, uri string, pushdown bool) time.Duration {
	return spark.Time(s.t, peers.HiveSyncTool(uri, s.Dir, map[string]string{
		"database": s.name.Database, "table": s.name.Table, "filter_pushdown_enabled": fmt.Sprint(pushdown),
	}))
}

func (s *syncTable) requireComplete(uri string) {
	client, err := metastore.Dial(s.t.Context(), uri)
	s.check(err)
	defer client.Close()
	if names, err := client.PartitionNames(s.t.Context(), s.name); len(names) != s.partitions {
		s.t.Fatalf("%s has %d of %d partitions: %v", uri, len(names), s.partitions, err)
	}
}

// cloneHivePartition copies a table's one partition in Hive's own schema, which through Thrift would take minutes.
const cloneHivePartition = `
CREATE TEMP TABLE seed AS SELECT p."TBL_ID", p."SD_ID", s."SERDE_ID" FROM "PARTITIONS" p JOIN "SDS" s USING ("SD_ID")
	JOIN "TBLS" t USING ("TBL_ID") JOIN "DBS" d USING ("DB_ID") WHERE d."NAME" = '$db';
CREATE TEMP TABLE copies AS SELECT "TBL_ID" * 100000000 + n AS id, to_char(n, 'FM0000000') AS value FROM seed, generate_series(1, $last) n;
INSERT INTO "SERDES" ("SERDE_ID", "SLIB") SELECT id, "SLIB" FROM copies, seed JOIN "SERDES" USING ("SERDE_ID");
INSERT INTO "SERDE_PARAMS" SELECT id, "PARAM_KEY", "PARAM_VALUE" FROM copies, seed JOIN "SERDE_PARAMS" USING ("SERDE_ID");
INSERT INTO "SDS" ("SD_ID", "CD_ID", "INPUT_FORMAT", "IS_COMPRESSED", "IS_STOREDASSUBDIRECTORIES", "LOCATION", "NUM_BUCKETS", "OUTPUT_FORMAT", "SERDE_ID")
	SELECT id, "CD_ID", "INPUT_FORMAT", false, false, left("LOCATION", -7) || value, 0, "OUTPUT_FORMAT", id FROM copies, seed JOIN "SDS" USING ("SD_ID");
INSERT INTO "PARTITIONS" ("PART_ID", "CREATE_TIME", "LAST_ACCESS_TIME", "PART_NAME", "SD_ID", "TBL_ID") SELECT id, 1, 0, 'p=' || value, id, "TBL_ID" FROM copies, seed;
INSERT INTO "PARTITION_KEY_VALS" SELECT id, value, 0 FROM copies;
INSERT INTO "PARTITION_PARAMS" SELECT id, 'transient_lastDdlTime', '1' FROM copies;
ANALYZE`

// grow brings a table of one partition to size in storage and in Hive, and leaves one small commit on its timeline.
func (s *syncTable) grow(size int, hive *peers.Hive, hiveDatabase string) {
	ctx := s.t.Context()
	s.touch(0, size-1)
	last := s.touch(1, 0)
	s.Forget(last)
	conn, err := pgx.Connect(ctx, hiveDatabase)
	s.check(err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, strings.NewReplacer("$db", s.name.Database, "$last", fmt.Sprint(size-1)).Replace("SET session_replication_role = replica;"+cloneHivePartition))
	s.check(err)
	client, err := metastore.Dial(ctx, hive.URI)
	s.check(err)
	defer client.Close()
	entry, err := client.Table(ctx, s.name)
	s.check(err)
	opened := s.Open()
	entry.Parameters["last_commit_time_sync"] = last
	entry.Parameters["last_commit_completion_time_sync"] = opened.Config.CompletionTime(opened.Timeline.Commits()[0])
	s.check(client.AlterTable(ctx, s.name, entry, catalog.AlterOptions{}))
}

// TestBenchSync compares skep's sync into skep with Hudi 0.15's HiveSyncTool, in a warm JVM, into
// Hive 2.3: the tool cannot talk to Hive 4.0.1. With -short it is only a trial.
func TestBenchSync(t *testing.T) {
	size, touched := 100_000, 2000
	if testing.Short() {
		size, touched = 2000, 100
	}
	postgres := peers.StartPostgres(t)
	skep, hiveDatabase := peers.StartSkep(t, "--database-url", postgres.NewDatabase(t)), postgres.NewDatabase(t)
	hive := peers.StartHive(t, peers.Hive2, hiveDatabase)
	spark := peers.StartSpark(t, peers.SparkConfig{Build: peers.Hudi015, Metastore: hive.URI})
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "partitions\ttouched\tskep\tHiveSyncTool\twith filter pushdown\tratio to the faster")

	for _, size := range []int{size / 100, size} {
		table := newSyncTable(t, fmt.Sprint("sync_", size))
		table.touch(0, 1)
		table.byHudi(spark, hive.URI, false)
		table.grow(size, hive, hiveDatabase)
		table.bySkep(skep.URI)
		// Each commit is half new partitions. The tool's best round counts, and skep's median.
		for _, commit := range []struct{ existing, added, rounds int }{{0, 1, 10}, {touched / 2, touched / 2, 4}} {
			if commit.existing >= size/10 {
				continue
			}
			var ours []time.Duration
			tool := map[bool][]time.Duration{}
			for round := range commit.rounds {
				table.touch(commit.existing, commit.added)
				ours = append(ours, table.bySkep(skep.URI))
				// Without pushdown the tool lists the whole table, which there is time for only once or twice.
				pushdown := round < commit.rounds-1 && (size > 1000 || round%2 == 0)
				tool[pushdown] = append(tool[pushdown], table.byHudi(spark, hive.URI, pushdown))
			}
			slices.Sort(ours)
			median, plain, pushed := ours[len(ours)/2], slices.Min(tool[false]), slices.Min(tool[true])
			fmt.Fprintf(out, "%d\t%d\t%v\t%v\t%v\t%.0fx\n", size, commit.existing+commit.added, median.Round(10*time.Microsecond),
				plain.Round(time.Millisecond), pushed.Round(time.Millisecond), float64(min(plain, pushed))/float64(median))
		}
		table.requireComplete(skep.URI)
		table.requireComplete(hive.URI)
	}
}
