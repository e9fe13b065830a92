package server_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/skep-lake/skep/catalog"
)

// expression returns one that Hive 4's query engine serialized.
func expression(label string) []byte {
	_, rest, _ := strings.Cut("\n"+string(got(os.ReadFile("../../catalog/filter/testdata/hive4.tsv"))), "\n"+label+"\t")
	encoded, _, _ := strings.Cut(rest, "\n")
	return got(base64.StdEncoding.DecodeString(encoded))
}

func TestListingAndDroppingBySerializedExpressions(t *testing.T) {
	h := newHive(t)
	const null = catalog.DefaultPartition
	h.create("t", keyed("s:string n:int"))
	h.add("t", "eu,1", "eu,2", "us,"+null, null+",3", ",4")
	for label, want := range map[string][]string{
		"s is null": {null + ",3", ",4"}, "n is null": {"us," + null}, "s is not null": {"eu,1", "eu,2", "us," + null},
		"n is not null": {null + ",3", ",4", "eu,1", "eu,2"}, "n not between 1 and 2": {null + ",3", ",4"},
	} {
		request := &hms.PartitionsByExprRequest{DbName: "d", TblName: "t", Expr: expression(label), MaxParts: -1}
		h.lists(valuesOf(got(h.GetPartitionsByExpr(h.ctx, request)).Partitions, nil), want...)
	}
	drop := func(expressions ...[]byte) error {
		spec := &hms.RequestPartsSpec{}
		for _, e := range expressions {
			spec.Exprs = append(spec.Exprs, &hms.DropPartitionsExpr{Expr: e})
		}
		return errOf(h.DropPartitionsReq(h.ctx, &hms.DropPartitionsRequest{DbName: "d", TblName: "t", Parts: spec}))
	}
	// In a listing of names, and nowhere else, this means all.
	noExpression := []byte{0xff}
	h.fails("Meta", drop(noExpression))
	h.fails("Meta", drop(expression("s = 'eu'"), expression("upper(s) = 'EU'")))
	h.ok(drop(expression("s is null"), expression("drop s = 'eu' and n = 2")))
	h.lists(got(h.GetPartitionNamesReq(h.ctx, &hms.PartitionsByExprRequest{DbName: "d", TblName: "t", Expr: noExpression, MaxParts: -1})),
		"s=eu/n=1", "s=us/n="+null)
}

func TestStatisticsInsideTablesAndPartitions(t *testing.T) {
	h := newHive(t)
	h.create("t", keyed("k:int"), withColumns(measured))
	h.add("t", "1", "2")
	ids := columnsOf(longs("id", 1, 2, 0, 2))
	h.ok(h.measure("t", "", ids...))
	h.ok(h.measure("t", "k=2", ids...))
	table := func(engine string) *hms.Table {
		return got(h.GetTableReq(h.ctx, &hms.GetTableRequest{DbName: "d", TblName: "t", GetColumnStats: new(true), Engine: &engine})).Table
	}
	same(h, table("hive").ColStats.StatsObj, ids)
	same(h, table("impala").ColStats, nil)
	partitions := got(h.GetPartitionsByNamesReq(h.ctx, &hms.GetPartitionsByNamesRequest{
		DbName: "@hive#d", TblName: "t", Names: []string{"k=1", "k=2", "k=3"}, GetColStats: new(true),
	})).Partitions
	same(h, []bool{partitions[0].ColStats == nil, len(partitions) == 2}, []bool{true, true})
	same(h, partitions[1].ColStats.StatsObj, ids)

	// What a client sends back is not kept, to go stale.
	h.ok(h.AlterTable(h.ctx, "d", "t", table("hive")))
	h.ok(h.AlterPartition(h.ctx, "d", "t", partitions[1]))
	same(h, []*hms.ColumnStatistics{h.table("t").ColStats, h.partition("t", "2").ColStats}, []*hms.ColumnStatistics{nil, nil})
	h.ok(h.alter("t", withParam(catalog.ParamStatsAccurate, "{}")))
	same(h, table("hive").ColStats, nil)
}

func TestRefreshingPrivileges(t *testing.T) {
	h := newHive(t)
	h.create("t")
	h.create("u")
	refresh := func(object *hms.HiveObjectRef, wanted *hms.PrivilegeBag) error {
		return errOf(h.RefreshPrivileges(h.ctx, object, "Ranger", &hms.GrantRevokePrivilegeRequest{RequestType: hms.GrantRevokeType_GRANT, Privileges: wanted}))
	}
	columns, id := onTable("t"), onTable("t")
	columns.ObjectType, id.ObjectType, id.ColumnName = hms.HiveObjectType_COLUMN, hms.HiveObjectType_COLUMN, "id"
	h.ok(h.grant("ALTER", onTable("t"), "bo", aUser))
	h.ok(refresh(onTable("t"), bag("SELECT,DROP", onTable("t"), "ann", aUser)))
	h.ok(refresh(columns, bag("SELECT", id, "ann", aUser)))
	h.ok(refresh(onTable("t"), bag("INSERT,SELECT,INSERT", onTable("t"), "ann", aUser)))
	h.fails("Meta", refresh(onTable("t"), bag("SELECT", onTable("u"), "ann", aUser)))
	h.fails("Meta", refresh(onTable("missing"), &hms.PrivilegeBag{}))
	h.fails("Meta", refresh(id, &hms.PrivilegeBag{}))
	h.lists(h.allPrivileges(), "ALTER on table d.t to user bo", "SELECT on table d.t to user ann",
		`SELECT on column "id" of table d.t to user ann`, "INSERT on table d.t to user ann")
	h.ok(refresh(onTable("t"), &hms.PrivilegeBag{}))
	h.ok(refresh(columns, &hms.PrivilegeBag{}))
	h.lists(h.allPrivileges(), "ALTER on table d.t to user bo")
}

func TestEventsHaveWhatHivesDeserializersNeed(t *testing.T) {
	h := newHive(t)
	h.create("t", withColumns("price:decimal"), withParam("note", "\u2028"))
	h.ok(h.CreateFunction(h.ctx, &hms.Function{DbName: "d", FunctionName: "f", ClassName: "F", FunctionType: hms.FunctionType_JAVA}))
	price := &hms.ColumnStatisticsObj{ColName: "price", ColType: "decimal", StatsData: &hms.ColumnStatisticsData{
		DecimalStats: &hms.DecimalColumnStatsData{LowValue: &hms.Decimal{Unscaled: []byte{0xfe, 0x0c}}, BitVectors: []byte{0xff, 0}},
	}}
	_, messages := h.newEvents(func() {
		h.ok(h.measure("t", "", price))
		h.ok(h.DropFunction(h.ctx, "d", "f"))
		got(h.FireListenerEvent(h.ctx, &hms.FireEventRequest{DbName: new("d"), TableName: new("t"), Data: &hms.FireEventRequestData{
			InsertData: &hms.InsertEventRequestData{FilesAdded: []string{"a", "b"}, FilesAddedChecksum: []string{"sum"}},
		}}))
	})
	same(h, fromJSON(h, messages[0]["colStatsJson"].(string), &hms.ColumnStatistics{}).StatsObj, columnsOf(price))
	same(h, messages[1]["functionName"], "f")
	same(h, fmt.Sprint(messages[2]["files"], messages[2]["partKeyVals"]), "[a#sum b] map[]")
	same(h, strings.Contains(messages[2]["tableObjJson"].(string), "\u2028"), true)
}
