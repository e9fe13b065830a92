//go:build interop

package interop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/google/go-cmp/cmp"

	"github.com/skep-lake/skep/test/peers"
)

const awkwardText = "<\"é\\\u2028😀\n>"

func eventsTable(name string, keys ...*hms.FieldSchema) *hms.Table {
	table := managedTable("events", name, storageOf(field("id", "int"), field("price", "decimal(5,2)")), keys...)
	table.Parameters = map[string]string{"note": awkwardText}
	return table
}

func (p *player) eventsPartition(z, a string) *hms.Partition {
	partition := hms.NewPartition()
	partition.DbName, partition.TableName, partition.Values, partition.Sd = "events", "t", []string{z, a}, eventsTable("t").Sd
	partition.Sd.Location = "file:" + p.warehouse + "/events.db/t/" + a
	return partition
}

func (p *player) stopIfRefused() {
	for _, e := range p.entries {
		if e.failed {
			p.t.Fatalf("%s: %s", e, e.message)
		}
	}
}

// causeEvents makes each kind of event that Hive 2.3 has. between runs while the objects exist.
func (p *player) causeEvents(between func()) []*hms.NotificationEvent {
	told(p.CreateDatabase(p.ctx, &hms.Database{Name: "events", LocationUri: "file:" + p.warehouse + "/events.db"}))
	told(p.CreateTable(p.ctx, eventsTable("t", field("z", "string"), field("a", "string"))))
	told(p.CreateTable(p.ctx, eventsTable("plain")))
	heard(p.AddPartitions(p.ctx, []*hms.Partition{p.eventsPartition("x/y", "1")}))
	heard(p.AddPartition(p.ctx, p.eventsPartition("y", "2")))
	partition, _ := p.GetPartition(p.ctx, "events", "t", []string{"y", "2"})
	p.stopIfRefused()
	partition.Parameters["note"] = awkwardText
	told(p.AlterPartition(p.ctx, "events", "t", partition))
	for _, insert := range []hms.FireEventRequest{{TableName: new("t"), PartitionVals: partition.Values}, {TableName: new("plain")}} {
		insert.Successful, insert.DbName = true, new("events")
		insert.Data = &hms.FireEventRequestData{InsertData: &hms.InsertEventRequestData{FilesAdded: []string{"file:/f"}, FilesAddedChecksum: []string{"sum"}}}
		told(p.fireEvent(&insert))
	}
	between()
	partition.Values = []string{"y", "3"}
	told(p.RenamePartition(p.ctx, "events", "t", []string{"y", "2"}, partition))
	heard(p.DropPartition(p.ctx, "events", "t", []string{"x/y", "1"}, true))
	renamed, _ := p.GetTable(p.ctx, "events", "plain")
	renamed.TableName = "renamed"
	told(p.AlterTable(p.ctx, "events", "plain", renamed))
	told(p.CreateFunction(p.ctx, &hms.Function{
		DbName: "events", FunctionName: "f", ClassName: "org.example.F", OwnerName: "ann", OwnerType: hms.PrincipalType_USER, FunctionType: hms.FunctionType_JAVA,
	}))
	told(p.DropFunction(p.ctx, "events", "f"))
	told(p.DropTable(p.ctx, "events", "t", true))
	told(p.DropDatabase(p.ctx, "events", true, true))
	log, _ := p.GetNextNotification(p.ctx, &hms.NotificationEventRequest{})
	p.stopIfRefused()
	return log.Events
}

// fireEvent sends Hive 2's form of the request, in which the files are the first field of the insert.
func (p *player) fireEvent(request *hms.FireEventRequest) error {
	_, err := p.Call(p.ctx, "fire_listener_event", oldInsert{&hms.ThriftHiveMetastoreFireListenerEventArgs{Rqst: request}},
		&hms.ThriftHiveMetastoreFireListenerEventResult{})
	return err
}

type oldInsert struct{ thrift.TStruct }

func (o oldInsert) Write(ctx context.Context, out thrift.TProtocol) error {
	return o.TStruct.Write(ctx, renumbering{out})
}

type renumbering struct{ thrift.TProtocol }

func (r renumbering) WriteFieldBegin(ctx context.Context, name string, typ thrift.TType, id int16) error {
	if strings.HasPrefix(name, "filesAdded") {
		id--
	}
	return r.TProtocol.WriteFieldBegin(ctx, name, typ, id)
}

// message decodes an event's message, and the structs inside it, without what must differ between servers.
func (p *player) message(e *hms.NotificationEvent) (fields map[string]any) {
	if err := json.Unmarshal([]byte(e.Message), &fields); err != nil {
		p.t.Fatal(err)
	}
	decode := func(key string, text any) (decoded any) {
		var object thrift.TStruct = hms.NewPartition()
		if strings.HasPrefix(key, "table") {
			object = hms.NewTable()
		} else if strings.HasPrefix(key, "function") {
			object = hms.NewFunction()
		}
		buffer := thrift.NewTMemoryBuffer()
		fmt.Fprint(buffer, text)
		if err := errors.Join(object.Read(p.ctx, thrift.NewTJSONProtocol(buffer)), json.Unmarshal([]byte(p.toJSON(object)), &decoded)); err != nil {
			p.t.Fatalf("%s of %s: %v", key, e.EventType, err)
		}
		return withoutEmpties(essence("", "", decoded))
	}
	for key, value := range fields {
		list, isList := value.([]any)
		switch {
		case strings.HasSuffix(key, "Json") && isList:
			for i := range list {
				list[i] = decode(key, list[i])
			}
		case strings.HasSuffix(key, "Json") && !strings.HasPrefix(key, "db"):
			fields[key] = decode(key, value)
		}
	}
	fields["timestamp"] = essence("", "createTime", fields["timestamp"])
	fields["event"] = []string{e.EventType, e.GetDbName(), e.GetTableName(), e.GetMessageFormat()}
	return fields
}

// withoutEmpties hides that Hive logs an object as it was sent, and skep as it is stored, with defaults filled in.
func withoutEmpties(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if value[key] = withoutEmpties(child); value[key] == nil {
				delete(value, key)
			}
		}
		if len(value) == 0 {
			return nil
		}
	case []any:
		if len(value) == 0 {
			return nil
		}
	case bool:
		if !value {
			return nil
		}
	}
	return value
}

// TestSameEventsAsHive compares the log with that of Hive 2.3.9's own listener. skep's messages also have
// the fields that later versions added.
func TestSameEventsAsHive(t *testing.T) {
	skipIfShort(t)
	hiveServer, skepServer := peers.StartHiveWithEvents(t, peers.StartPostgres(t).NewDatabase(t)), watch(t, peers.StartSkep(t))
	hive, skep := newPlayer(t, hiveServer.ThriftAddr, hiveServer.Warehouse, ""), newPlayer(t, skepServer.ThriftAddr, skepServer.Warehouse, "")
	want, got := hive.causeEvents(func() {}), skep.causeEvents(func() {})
	types := func(events []*hms.NotificationEvent) (all []string) {
		for _, e := range events {
			all = append(all, e.EventType)
		}
		return all
	}
	if diff := cmp.Diff(types(want), types(got)); diff != "" || len(want) == 0 {
		t.Fatalf("-Hive +skep:\n%s", diff)
	}
	for i := range want {
		hiveFields, skepFields := hive.message(want[i]), skep.message(got[i])
		for key, value := range hiveFields {
			// skep lists no files.
			if diff := cmp.Diff(value, skepFields[key]); diff != "" && key != "partitionFiles" {
				t.Errorf("event %d, %s, %s (-Hive +skep):\n%s", i+1, want[i].EventType, key, diff)
			}
		}
	}
}

// causeLaterEvents makes the kinds that Hive 3 and 4 added.
func (p *player) causeLaterEvents() {
	const catalog, db = "hive", "events"
	told(p.AlterDatabase(p.ctx, db, &hms.Database{Name: db, Parameters: map[string]string{"note": awkwardText}}))
	told(p.AddPrimaryKey(p.ctx, &hms.AddPrimaryKeyRequest{PrimaryKeyCols: []*hms.SQLPrimaryKey{{TableDb: db, TableName: "plain", ColumnName: "id", KeySeq: 1, PkName: "pk"}}}))
	told(p.AddForeignKey(p.ctx, &hms.AddForeignKeyRequest{ForeignKeyCols: []*hms.SQLForeignKey{{
		PktableDb: db, PktableName: "plain", PkcolumnName: "id", FktableDb: db, FktableName: "t", FkcolumnName: "id", KeySeq: 1, FkName: "fk",
	}}}))
	told(p.AddUniqueConstraint(p.ctx, &hms.AddUniqueConstraintRequest{UniqueConstraintCols: []*hms.SQLUniqueConstraint{
		{CatName: catalog, TableDb: db, TableName: "t", ColumnName: "id", KeySeq: 1, UkName: "uk"},
	}}))
	told(p.AddNotNullConstraint(p.ctx, &hms.AddNotNullConstraintRequest{NotNullConstraintCols: []*hms.SQLNotNullConstraint{
		{CatName: catalog, TableDb: db, TableName: "t", ColumnName: "id", NnName: "nn"},
	}}))
	told(p.AddDefaultConstraint(p.ctx, &hms.AddDefaultConstraintRequest{DefaultConstraintCols: []*hms.SQLDefaultConstraint{
		{CatName: catalog, TableDb: db, TableName: "t", ColumnName: "id", DefaultValue: "7", DcName: "dc"},
	}}))
	told(p.AddCheckConstraint(p.ctx, &hms.AddCheckConstraintRequest{CheckConstraintCols: []*hms.SQLCheckConstraint{
		{CatName: catalog, TableDb: db, TableName: "t", ColumnName: "id", CheckExpression: "id > 0", DcName: "cc"},
	}}))
	told(p.DropConstraint(p.ctx, &hms.DropConstraintRequest{Dbname: db, Tablename: "t", Constraintname: "fk"}))
	columns := []*hms.ColumnStatisticsObj{{ColName: "price", ColType: "decimal(5,2)", StatsData: &hms.ColumnStatisticsData{
		DecimalStats: &hms.DecimalColumnStatsData{LowValue: &hms.Decimal{Unscaled: []byte{0xfe, 0x0c}, Scale: 2}, BitVectors: []byte{0x48, 0xff, 0}},
	}}}
	heard(p.UpdateTableColumnStatistics(p.ctx, &hms.ColumnStatistics{
		StatsDesc: &hms.ColumnStatisticsDesc{IsTblLevel: true, DbName: db, TableName: "plain"}, StatsObj: columns,
	}))
	heard(p.UpdatePartitionColumnStatistics(p.ctx, &hms.ColumnStatistics{
		StatsDesc: &hms.ColumnStatisticsDesc{DbName: db, TableName: "t", PartName: new("z=y/a=2")}, StatsObj: columns,
	}))
	heard(p.DeleteTableColumnStatistics(p.ctx, db, "plain", "price", "hive"))
	heard(p.DeletePartitionColumnStatistics(p.ctx, db, "t", "z=y/a=2", "price", "hive"))
}

// TestHiveReadsOurEvents has the deserializer of each Hive read every kind of event that it knows.
func TestHiveReadsOurEvents(t *testing.T) {
	skipIfShort(t)
	server := watch(t, peers.StartSkep(t))
	p := newPlayer(t, server.ThriftAddr, server.Warehouse, "")
	var lines strings.Builder
	for _, e := range p.causeEvents(p.causeLaterEvents) {
		fmt.Fprintf(&lines, "%s\t%s\n", e.EventType, e.Message)
	}
	file := filepath.Join(t.TempDir(), "events")
	if err := os.WriteFile(file, []byte(lines.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	note := "note=" + strings.ReplaceAll(awkwardText, "\n", `\n`)
	always := map[string]string{
		"CREATE_TABLE getTableObj": note, "ALTER_TABLE getTableObjAfter": "tableName:renamed", "ADD_PARTITION getPartitionObjs": "values:[x/y, 1]",
		"ALTER_PARTITION getPtnObjAfter": note, "DROP_PARTITION getPartitions": "[{z=x/y, a=1}]", "INSERT getFiles": "[file:/f#sum]",
		"CREATE_FUNCTION getFunctionObj": "className:org.example.F", "DROP_FUNCTION getFunctionName": "f",
	}
	for version, more := range map[peers.HiveVersion]map[string]string{
		peers.Hive2: {"INSERT getPartitionKeyValues": "{z=y, a=2}"},
		peers.Hive3: {"ALTER_DATABASE getDbObjAfter": note, "ADD_FOREIGNKEY getForeignKeys": "fk_name:fk", "INSERT getPtnObj": "values:[y, 2]"},
		peers.Hive4: {
			"ADD_CHECKCONSTRAINT getCheckConstraints": "id > 0", "DELETE_PART_COL_STAT_EVENT getPartName": "z=y/a=2",
			"UPDATE_TBL_COL_STAT_EVENT getColumnStatistics": "unscaled:FE 0C", "UPDATE_PART_COL_STAT_EVENT getColumnStatistics": "bitVectors:48 FF 00",
		},
	} {
		t.Run(string(version), func(t *testing.T) {
			read := map[string]string{}
			for line := range strings.Lines(peers.Java(t, version.ClassPath(t), "testdata/HiveEvents.java", file)) {
				fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 3)
				if len(fields) < 3 {
					continue
				}
				key := fields[0] + " " + fields[1]
				read[key] += fields[2]
				// Only transactional tables have write ids, and an insert need not be into a partition.
				mayBeNull := slices.Contains([]string{"ALTER_TABLE getWriteId", "ALTER_PARTITION getWriteId", "INSERT getPtnObj"}, key) ||
					strings.HasPrefix(key, "ADD_") && fields[1] == "getDB" && fields[0] != "ADD_PARTITION" || key == "DROP_CONSTRAINT getDB"
				if fields[2] == "null" && !mayBeNull || fields[1] == "unknown" && version == peers.Hive4 {
					t.Errorf("%s gives nothing", key)
				}
			}
			maps.Copy(more, always)
			for key, want := range more {
				if !strings.Contains(read[key], want) {
					t.Errorf("%s lacks %q: %s", key, want, read[key])
				}
			}
		})
	}
}
