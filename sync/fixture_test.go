package hivesync_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/ddl"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/huditest"
	"github.com/skep-lake/skep/metastore/hs2/hs2test"
	"github.com/skep-lake/skep/metastore/metastoretest"
	hivesync "github.com/skep-lake/skep/sync"
)

const (
	mergeOnRead = hudi.PropType + "=MERGE_ON_READ"
	hiveStyle   = hudi.PropHiveStyle + "=true"
	urlEncode   = hudi.PropURLEncode + "=true"
)

// A fixture is one table that syncs to a database of its own, named after the test.
type fixture struct {
	*testing.T
	*huditest.Table
	m        *metastoretest.Metastore
	database string
	base     hivesync.Options
	syncer   *hivesync.Syncer
}

func newFixture(t *testing.T, m *metastoretest.Metastore, base hivesync.Options) *fixture {
	base.Metastore = m.URI
	base.Database = strings.NewReplacer("/", "_", "-", "_", ",", "", "'", "").Replace(strings.ToLower(t.Name()))
	f := &fixture{T: t, m: m, database: base.Database, base: base}
	f.syncer = f.with()
	return f
}

func start(t *testing.T) *fixture { return newFixture(t, metastoretest.Start(t), hivesync.Options{}) }

func (f *fixture) sub(name string, test func(f *fixture)) {
	f.Run(name, func(t *testing.T) { test(newFixture(t, f.m, f.base)) })
}

func inBothModes(t *testing.T, test func(f *fixture)) {
	f := start(t)
	f.sub("hms", test)
	f.base.Mode, f.base.JDBCURL = hivesync.JDBC, "jdbc:hive2://"+hs2test.Start(t, f.m)
	f.sub("jdbc", test)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) create(columns, partitionFields string, properties ...string) {
	f.Table = huditest.Create(f.T, filepath.Join(f.TempDir(), "t"), columns, partitionFields, properties...)
}

// with returns a syncer with more options, each as name=value without "hive_sync.".
func (f *fixture) with(settings ...string) *hivesync.Syncer {
	f.Helper()
	opts, given := f.base, map[string]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if !strings.HasPrefix(name, "hoodie.") {
			name = "hive_sync." + name
		}
		given[name] = value
	}
	f.must(opts.Parse(given))
	return f.through(opts, nil)
}

func (f *fixture) through(opts hivesync.Options, c hivesync.Catalog) *hivesync.Syncer {
	f.Helper()
	syncer, err := hivesync.New(opts, c)
	f.must(err)
	f.Cleanup(func() { syncer.Close() })
	return syncer
}

// sync also requires that a full comparison then finds nothing.
func (f *fixture) sync() *hivesync.Plan {
	f.Helper()
	plan, err := f.syncer.Sync(f.Context(), f.Open())
	f.must(err)
	f.wantDifferences()
	return plan
}

func (f *fixture) repair() {
	f.Helper()
	_, err := f.syncer.Repair(f.Context(), f.Open())
	f.must(err)
	f.wantDifferences()
}

func (f *fixture) wantDifferences(want ...string) {
	f.Helper()
	plan, err := f.syncer.Check(f.Context(), f.Open())
	f.must(err)
	var got []string
	for _, d := range plan.Differences {
		got = append(got, strings.TrimSpace(string(d.Kind)+" "+d.Subject))
	}
	if !slices.Equal(got, want) {
		f.Errorf("differences: %q, want %q", plan.Differences, want)
	}
}

func (f *fixture) name(table string) catalog.TableName {
	return catalog.TableName{Database: f.database, Table: table}
}

func (f *fixture) entry(table string) *catalog.Table {
	f.Helper()
	entry, err := f.m.Client.Table(f.Context(), f.name(table))
	f.must(err)
	return entry
}

func (f *fixture) partitions(table string) []*catalog.Partition {
	f.Helper()
	partitions, err := f.m.Client.Partitions(f.Context(), f.name(table))
	f.must(err)
	return partitions
}

// wantPartitions takes each partition's values, joined by "|".
func (f *fixture) wantPartitions(table string, want ...string) {
	f.Helper()
	var got []string
	for _, p := range f.partitions(table) {
		got = append(got, strings.Join(p.Values, "|"))
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.Errorf("partitions of %s: %q, want %q", table, got, want)
	}
}

func (f *fixture) sql(script string) {
	f.Helper()
	statements, err := ddl.Parse(script)
	f.must(err)
	session := &ddl.Session{Catalog: f.m.Client, Database: f.database}
	for _, statement := range statements {
		_, err := statement(f.Context(), session)
		f.must(err)
	}
}

func (f *fixture) equal(got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("got %q, want %q", got, want)
	}
}

func (f *fixture) mentions(err error, text string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		f.Errorf("got %v, want an error with %q", err, text)
	}
}

// described lists the columns that are not Hudi's own.
func described(columns []catalog.Column) string {
	var parts []string
	for _, c := range columns {
		if !hudi.IsMetaColumn(c.Name) {
			parts = append(parts, strings.TrimSpace(c.Name+" "+c.Type+" "+c.Comment))
		}
	}
	return strings.Join(parts, ", ")
}

func (f *fixture) createIn(dir string) {
	f.Table = huditest.Create(f.T, filepath.Join(dir, f.database+".db", "t"), "id INT, p STRING", "p")
}
