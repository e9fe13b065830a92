//go:build interop

package interop

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/test/peers"
)

var hiveVersions = []peers.HiveVersion{peers.Hive2, peers.Hive3, peers.Hive4}

// TestSerializedExpressions has the query engine of each Hive serialize expressions, and its client list
// and drop by them. With -remake it saves them for the tests that need no JVM.
func TestSerializedExpressions(t *testing.T) {
	skipIfShort(t)
	const refused = "refused"
	want := map[string]string{
		"s = 'eu'": "ab", "s = ''": "", "s = quotes": "d", "s <> 'eu'": "cde", "2 < n": "c", "n >= -3L and n <= 2S": "abd",
		"n = 1Y or s = 'us' or s = 'none'": "ac", "not (s = 'eu' or n > 5)": "d", "n in (1, 10)": "ac", "not n in (1, 10)": "bd",
		"n between 1 and 2": "ab", "n not between 1 and 2": "cd", "s between 'f' and 'p'": "d", "day between": "ab", "s like 'u%'": "c",
		"s is null": "e", "s is not null": "abcd", "n is null": "e", "n is not null": "abcd", "day > date '2024-01-31'": "bc",
		"v = varchar": "bc", "b = true": "ac", "shared": "ab", "a long chain": "c", "drop s = 'eu' and n = 2": "b",
		"c = char": refused, "upper(s) = 'EU'": refused, "price = decimal": refused, "s = v": refused, "s = 1": refused,
		"s like 'e.'": refused, "drop upper(s) = 'EU'": refused,
	}
	for _, version := range hiveVersions {
		t.Run(string(version), func(t *testing.T) {
			server, major := watchedSkep(t), string(version[0])
			table := createExpressionTable(t, server.URI, "expressions"+major)
			got, saved := map[string]string{}, ""
			for line := range strings.Lines(peers.Java8(t, version.EngineClassPath(t), "testdata/HiveExpressions.java", server.URI, major, table.Database)) {
				if fields := strings.Split(line, "\t"); len(fields) == 3 {
					got[fields[0]], saved = fields[1], saved+fields[0]+"\t"+fields[2]
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if left := server.Run(t, "ls", table.String()); strings.Count(left, "\n") != 4 || strings.Contains(left, "s=eu/n=2/") {
				t.Errorf("the drops left:\n%s", left)
			}
			if *remake {
				if err := os.WriteFile("../../catalog/filter/testdata/hive"+major+".tsv", []byte(saved), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func createExpressionTable(t *testing.T, uri, database string) catalog.TableName {
	client, err := metastore.Dial(t.Context(), uri)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	table := &catalog.Table{Database: database, Name: "t", Storage: &catalog.StorageDescriptor{}}
	for key := range strings.FieldsSeq("s:string n:int day:date v:varchar(10) b:boolean price:decimal(5,2) c:char(3)") {
		name, typ, _ := strings.Cut(key, ":")
		table.PartitionKeys = append(table.PartitionKeys, catalog.Column{Name: name, Type: typ})
	}
	var partitions []*catalog.Partition
	for id, values := range map[string]string{
		"a": "eu,1,2024-01-31,one,true,", "b": "eu,2,2024-02-01,two,false,", "c": "us,10,2024-02-02,two,true,",
		"d": `o'k "é€😀",-3,2023-12-31,one,false,`, "e": strings.Repeat(catalog.DefaultPartition+",", 5),
	} {
		p := table.NewPartition(strings.Split(values+"1.5,x", ","), "")
		p.Parameters, partitions = map[string]string{"id": id}, append(partitions, p)
	}
	for _, err := range []error{
		client.CreateDatabase(t.Context(), &catalog.Database{Name: database}),
		client.CreateTable(t.Context(), table),
		client.AddPartitions(t.Context(), table.TableName(), partitions, false),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return table.TableName()
}
