package store_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/service"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/pgserver/pgtest"
	"github.com/skep-lake/skep/internal/storage"
	"github.com/skep-lake/skep/internal/storage/storagetest"
	"github.com/skep-lake/skep/metastore/metastoretest"
	"github.com/skep-lake/skep/migrations"
)

var remake = flag.Bool("remake", false, "have TestEveryEarlierSchemaOpens write the fixture of this build's schema")

const fixtures = "../../migrations/testdata"

// TestEveryEarlierSchemaOpens restores a backup from each version of the schema that has one, and expects the
// answers that were recorded with it. A fixture of a released version must never be remade.
func TestEveryEarlierSchemaOpens(t *testing.T) {
	if *remake {
		m := startFilled(t)
		name := filepath.Join(fixtures, fmt.Sprintf("schema_%d", len(must(fs.Glob(migrations.Files, "*.sql")))))
		m.ok(errors.Join(os.WriteFile(name+".gz", m.backup(), 0o644), os.WriteFile(name+".jsonl", []byte(m.answers()), 0o644)))
	}
	backups := must(filepath.Glob(fixtures + "/*.gz"))
	if len(backups) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, file := range backups {
		t.Run(filepath.Base(file), func(t *testing.T) {
			url := pgtest.URL(t)
			if err := restore(t, url, must(os.ReadFile(file))); err != nil {
				t.Fatal(err)
			}
			m := start(t, url)
			if diff := cmp.Diff(string(must(os.ReadFile(strings.TrimSuffix(file, ".gz")+".jsonl"))), m.answers()); diff != "" {
				t.Errorf("-recorded +now:\n%s", diff)
			}
			m.changeEverything()
		})
	}
}

func TestMigrationsAreNumberedWithoutAGap(t *testing.T) {
	for i, name := range must(fs.Glob(migrations.Files, "*.sql")) {
		if !strings.HasPrefix(name, fmt.Sprintf("%05d_", i+1)) {
			t.Errorf("migration %d is %s", i+1, name)
		}
	}
}

func TestTheFixtureHasRowsOfEveryKind(t *testing.T) {
	m := startFilled(t)
	conn := must(pgx.Connect(t.Context(), m.Config.DatabaseURL))
	defer conn.Close(t.Context())
	rows := must(conn.Query(t.Context(), `SELECT tablename FROM pg_tables WHERE schemaname = 'skep' AND tablename <> 'directory_work'`))
	for _, table := range must(pgx.CollectRows(rows, pgx.RowTo[string])) {
		if must(conn.Exec(t.Context(), "SELECT FROM skep."+table)).RowsAffected() == 0 {
			t.Errorf("%s is empty: add to startFilled", table)
		}
	}
	// A backup does not hold the state of sequences.
	if must(conn.Exec(t.Context(), `SELECT FROM pg_class WHERE relkind = 'S' AND relnamespace = 'skep'::regnamespace
		AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'i')`)).RowsAffected() > 0 {
		t.Error("a sequence is not an identity column's, so a restore would reset it")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A site is a metastore, seen through generated code whose structs do not change with ours.
type site struct {
	*metastoretest.Metastore
	hive *hms.ThriftHiveMetastoreClient
	t    *testing.T
}

// lake keeps this machine's paths out of the catalog.
type lake struct{ storage.FS }

func (lake) Root() storage.Location {
	return storage.Location{Scheme: "hdfs", Authority: "lake", Path: "/warehouse"}
}

func start(t *testing.T, url string) site {
	const century = 100 * 365 * 24 * time.Hour
	m := metastoretest.StartWith(t, service.Config{DatabaseURL: url, Warehouse: lake{storagetest.TempFS(t)}, EventRetention: century, LockTimeout: century})
	transport := thrift.NewTBufferedTransport(thrift.NewTSocketConf(m.Addr, nil), 64<<10)
	if err := transport.Open(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { transport.Close() })
	protocol := thrift.NewTBinaryProtocolConf(transport, nil)
	return site{m, hms.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol)), t}
}

func (m site) ok(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

var (
	sales = catalog.TableName{Database: "shop", Table: "sales"}
	items = catalog.TableName{Database: "shop", Table: "items"}
)

func newTable(name string, keys ...string) *catalog.Table {
	t := &catalog.Table{
		Database: "shop", Name: name, Owner: "ann", Parameters: map[string]string{"comment": "tab\t, line\n\\.\n, 数据"},
		Storage: &catalog.StorageDescriptor{
			Columns: []catalog.Column{{Name: "id", Type: "bigint", Comment: "the key"}, {Name: "tags", Type: "array<string>"}},
			SerDe:   &catalog.SerDe{Library: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"},
		},
	}
	for _, key := range keys {
		name, typ, _ := strings.Cut(key, ":")
		t.PartitionKeys = append(t.PartitionKeys, catalog.Column{Name: name, Type: typ})
	}
	return t
}

func exclusively(table catalog.TableName) catalog.LockRequest {
	target := catalog.LockTarget{Database: table.Database, Table: table.Table}
	return catalog.LockRequest{Components: []catalog.LockComponent{{Type: catalog.LockExclusive, Target: target}}, User: "ann", Host: "node", Agent: "load"}
}

// startFilled starts a metastore whose catalog has something of every kind.
func startFilled(t *testing.T) site {
	m, ctx := start(t, pgtest.URL(t)), t.Context()
	c := m.Client
	parted := newTable("sales", "region:string", "day:date", "hour:int", "price:decimal(5,2)", "paid:boolean", "at:timestamp")
	view, external, altered := newTable("recent"), newTable("imported"), newTable("items")
	view.Type, view.ViewOriginalText = catalog.VirtualView, "SELECT * FROM shop.sales"
	external.Parameters[catalog.ParamExternal] = "TRUE"
	altered.Storage.Columns = append(altered.Storage.Columns, catalog.Column{Name: "added", Type: "date"})
	partition := func(values, location string) *catalog.Partition {
		return parted.NewPartition(strings.Split(values, ","), location)
	}
	partitions := []*catalog.Partition{
		partition("eu,2024-01-31,9,-1.50,true,2024-01-31 09:00:00", ""), partition("a/b,2024-02-01,10,20,false,2024-02-01 10:00:00.5", "hdfs://lake/warehouse/other"),
		partition("us"+strings.Repeat(","+catalog.DefaultPartition, 5), ""),
	}
	partitions[2].Storage.NumBuckets = 4
	measured := []catalog.ColumnStatistics{{Column: "id", Type: "bigint", Data: catalog.StatisticsData{
		Long: &catalog.RangeStatistics[int64]{High: new(int64(7)), Distinct: 3, Sketch: []byte{0, 0xff}},
	}}}
	grant := func(object catalog.Object) catalog.Privilege {
		return catalog.Privilege{Object: object, Principal: "analyst", PrincipalType: catalog.PrincipalRole, Grant: catalog.Grant{Privilege: "SELECT", Grantor: "ann"}}
	}
	m.ok(errors.Join(
		c.CreateDatabase(ctx, &catalog.Database{Name: "shop", Description: "Sales", Owner: "ann", Parameters: map[string]string{"team": "é"}}),
		c.CreateTable(ctx, parted), c.CreateTable(ctx, newTable("items")), c.CreateTable(ctx, view), c.CreateTable(ctx, external),
		c.DropTable(ctx, external.TableName(), catalog.DropOptions{DeleteData: true}),
		c.AlterTable(ctx, items, altered, catalog.AlterOptions{}),
		c.AddPartitions(ctx, sales, partitions, false),
		c.SetTableStatistics(ctx, items, measured),
		c.SetPartitionStatistics(ctx, sales, map[string][]catalog.ColumnStatistics{catalog.PartitionName(parted.PartitionKeys, partitions[0].Values): measured}),
		c.CreateFunction(ctx, &catalog.Function{Database: "shop", Name: "mask", Class: "org.example.Mask", Type: 1}),
		m.hive.AddPrimaryKey(ctx, &hms.AddPrimaryKeyRequest{PrimaryKeyCols: []*hms.SQLPrimaryKey{{TableDb: "shop", TableName: "items", ColumnName: "id", KeySeq: 1, PkName: "pk"}}}),
		m.hive.AddForeignKey(ctx, &hms.AddForeignKeyRequest{ForeignKeyCols: []*hms.SQLForeignKey{{
			PktableDb: "shop", PktableName: "items", PkcolumnName: "id", FktableDb: "shop", FktableName: "sales", FkcolumnName: "id", KeySeq: 1, FkName: "fk",
		}}}),
		c.CreateRole(ctx, catalog.Role{Name: "analyst", Owner: "ann"}),
		c.GrantRole(ctx, catalog.Membership{Role: "analyst", Principal: "bo", PrincipalType: catalog.PrincipalUser, Grantor: "ann"}),
		c.Grant(ctx, []catalog.Privilege{
			grant(catalog.Object{Type: catalog.ObjectDatabase, Database: "shop"}),
			grant(catalog.Object{Type: catalog.ObjectPartition, Database: "shop", Table: "sales", Values: partitions[0].Values}),
		}),
		m.Service.UpdateIndex(ctx),
	))
	must(c.Lock(ctx, exclusively(items)))
	must(c.Lock(ctx, exclusively(items)))
	return m
}

// answers reads all that startFilled made, by each kind of index. Fixtures hold its result, so it must not change.
func (m site) answers() string {
	ctx, h := m.t.Context(), m.hive
	var out bytes.Buffer
	note := func(answer any, err error) {
		m.t.Helper()
		m.ok(errors.Join(err, json.NewEncoder(&out).Encode(answer)))
	}
	note(h.GetMetastoreDbUUID(ctx))
	note(h.GetAllDatabases(ctx))
	note(h.GetDatabase(ctx, "shop"))
	note(h.GetTableObjectsByName(ctx, "shop", must(h.GetAllTables(ctx, "shop"))))
	note(h.GetTableNamesByFilter(ctx, "shop", `hive_filter_field_params__comment like "tab.*" and hive_filter_field_owner__ = "ann"`, -1))
	note(h.GetPartitions(ctx, "shop", "sales", -1))
	for _, filter := range []string{`region = "a/b"`, "day < 2024-02-01", "hour > 9", "price < 0", "paid = false", `at > "2024-02-01 10:00:00"`} {
		found := must(h.GetPartitionsByFilter(ctx, "shop", "sales", filter, -1))
		if len(found) != 1 {
			m.t.Fatalf("%s finds %d partitions", filter, len(found))
		}
		note(found[0].Values, nil)
	}
	note(h.GetTableColumnStatistics(ctx, "shop", "items", "id"))
	note(h.GetPartitionsStatisticsReq(ctx, &hms.PartitionsStatsRequest{
		DbName: "shop", TblName: "sales", ColNames: []string{"id"}, PartNames: must(h.GetPartitionNames(ctx, "shop", "sales", -1)),
	}))
	note(h.GetAllFunctions(ctx))
	note(h.GetForeignKeys(ctx, &hms.ForeignKeysRequest{ParentDbName: "shop", ParentTblName: "items"}))
	note(h.GetRoleGrantsForPrincipal(ctx, &hms.GetRoleGrantsForPrincipalRequest{PrincipalName: "bo", PrincipalType: hms.PrincipalType_USER}))
	for _, typ := range []hms.HiveObjectType{hms.HiveObjectType_DATABASE, hms.HiveObjectType_PARTITION} {
		note(h.ListPrivileges(ctx, "analyst", hms.PrincipalType_ROLE, &hms.HiveObjectRef{ObjectType: typ}))
	}
	note(h.ShowLocks(ctx, &hms.ShowLocksRequest{}))
	for _, e := range must(m.Client.Events(ctx, 0, 100)) {
		note(fmt.Sprintln(e.ID, e.Time, e.Type, e.Database, e.Table, strings.Contains(e.Message, "ParquetHiveSerDe")), nil)
	}
	for _, entry := range must(m.Service.Search(ctx, "added", 10)) {
		note(entry.Name, nil)
	}
	note(len(must(m.Service.History(ctx, items))), nil)
	return out.String()
}

// changeEverything shows that a catalog from startFilled can be carried on.
func (m site) changeEverything() {
	ctx, c, last := m.t.Context(), m.Client, must(m.Client.LastEventID(m.t.Context()))
	for _, name := range []string{"shop.db/imported/data", "shop.db/items/data"} {
		m.ok(m.Config.Warehouse.WriteFile(ctx, name, nil))
	}
	table := must(c.Table(ctx, sales))
	m.ok(errors.Join(
		c.CreateTable(ctx, newTable("later")),
		c.AddPartitions(ctx, sales, []*catalog.Partition{table.NewPartition(strings.Split("uk,2025-01-01,1,1,true,2025-01-01", ","), "")}, false),
		c.DropPartitions(ctx, sales, must(c.PartitionNames(ctx, sales))[:2], catalog.DropOptions{}),
		c.Grant(ctx, []catalog.Privilege{{
			Object: catalog.Object{Type: catalog.ObjectGlobal}, Principal: "bo", PrincipalType: catalog.PrincipalUser, Grant: catalog.Grant{Privilege: "ALL"},
		}}),
	))
	if left := must(c.Partitions(ctx, sales)); len(left) != 2 || len(left[0].Storage.Columns) != 2 || len(must(m.Service.Search(ctx, "later", 10))) != 1 {
		m.t.Errorf("partitions: %v", left)
	}
	if must(c.Lock(ctx, exclusively(items))).Acquired || must(c.Events(ctx, last, 1))[0].ID != last+1 {
		m.t.Error("a held lock was forgotten, or the events have a gap")
	}
	m.ok(c.DropDatabase(ctx, "shop", catalog.DropOptions{Cascade: true, DeleteData: true}))
	if left := must(m.Config.Warehouse.List(ctx, "shop.db")); len(left) != 1 || left[0].Name != "imported" {
		m.t.Errorf("the drop left %v, not the external table's directory", left)
	}
}

func (m site) backup() []byte {
	var out bytes.Buffer
	must(store.Backup(m.t.Context(), m.Config.DatabaseURL, &out))
	return out.Bytes()
}

func restore(t *testing.T, url string, backup []byte) error {
	reader, err := store.NewBackupReader(bytes.NewReader(backup))
	if err == nil {
		_, err = store.Restore(t.Context(), url, reader)
	}
	return err
}
