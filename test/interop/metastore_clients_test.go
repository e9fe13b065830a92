//go:build interop

package interop

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/skep-lake/skep/test/peers"
)

// TestUnknownMethodsAreCounted keeps watch able to fail.
func TestUnknownMethodsAreCounted(t *testing.T) {
	server := peers.StartSkep(t)
	client := hms.NewThriftHiveMetastoreClient(dialThrift(t, server.ThriftAddr))
	_, err := client.GetSerde(t.Context(), &hms.GetSerdeRequest{SerdeName: "any"})
	if refusal, ok := errors.AsType[thrift.TApplicationException](err); !ok || refusal.TypeId() != thrift.UNKNOWN_METHOD {
		t.Errorf("get_serde: %v, want Thrift's unknown method", err)
	}
	if _, err := client.GetDatabase(t.Context(), "default"); err != nil {
		t.Errorf("the next call on the connection: %v", err)
	}
	if got, want := server.Metrics(t, unknownMethods), unknownMethods+`{method="get_serde"} 1`; !slices.Equal(got, []string{want}) {
		t.Errorf("metrics: %q, want %q", got, want)
	}
}

func TestHiveJavaClients(t *testing.T) {
	skipIfShort(t)
	for _, version := range hiveVersions {
		t.Run(string(version), func(t *testing.T) {
			report := peers.Java(t, version.ClassPath(t), "testdata/HiveClientTour.java", watchedSkep(t).URI, string(version[0]))
			if !strings.HasSuffix(report, "all passed\n") {
				t.Error(report)
			}
		})
	}
}

func TestPyIcebergRacingCommits(t *testing.T) {
	skipIfShort(t)
	program, err := os.ReadFile("testdata/racing_commits.py")
	if err != nil {
		t.Fatal(err)
	}
	const want = "rows 0..23 once each; snapshots 24; tables left 0\n"
	if got := peers.Python(t, string(program), watchedSkep(t).URI); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
